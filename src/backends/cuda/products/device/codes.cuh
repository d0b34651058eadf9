// Decodes narrow weights.
//
// Settings: code_bits (0 if the weights are floats), decoding, has_zeros.
#pragma once

#include "tiles.cuh"

namespace tenon::cuda {

constexpr bool has_codes = code_bits != 0;
constexpr bool has_scales = code_bits < 16;

/// The weight whose code is in the lowest bits of `word`.
__device__ inline float weight_of(const Codes& codes, unsigned word, float scale, float zero) {
  constexpr auto method = static_cast<Decoding>(decoding);
  const unsigned code = word & ((1U << code_bits) - 1);
  if (method == Decoding::float16) return from_half_bits(code);
  if (method == Decoding::bfloat16) return __int_as_float(code << 16);
  // These two instructions are quicker than one conversion.
  const float value =
      method == Decoding::table ? codes.table[code] : __int_as_float(0x4B000000 | code) - 0x1p23F;
  return (value - (has_zeros ? zero : codes.zero)) * scale;
}

/// The columns of one matrix, from some column on.
struct CodedColumns {
  const Codes& codes;
  long long first;
  int count;
  int depth;

  __device__ const unsigned* word(int column, int k) const {
    return codes.words + (first + column) * codes.column_words +
           k / (32 / (has_codes ? code_bits : 32));
  }
  __device__ long long block(int column, int k) const {
    take_digit(k, codes.block);
    return (first + column) * codes.blocks + k;
  }
  __device__ bool has(int column, int k) const { return column < count && k < depth; }

  __device__ float value(int column, int k) const {
    if (!has(column, k)) return 0;
    return weight_of(codes, *word(column, k) >> (k % 32 * code_bits % 32),
                     has_scales ? codes.scales[block(column, k)] : 1,
                     has_zeros ? codes.zeros[block(column, k)] : 0);
  }

  /// Starts to copy what the four weights from k on are made of, to where they will be.
  __device__ void start_quad(float* place, int column, int k) const {
    const bool exists = has(column, k);
    const auto* words = reinterpret_cast<const float*>(word(column, k));
    start_copy<1>(place, words, exists);
    start_copy<1>(place + 1, has_scales ? codes.scales + block(column, k) : words + 1, exists);
    if (has_zeros) start_copy<1>(place + 2, codes.zeros + block(column, k), exists);
  }

  __device__ Quad decoded(const Quad& copied, int k) const {
    Quad quad;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const unsigned word = __float_as_int(copied.at[i * code_bits / 32]);
      quad.at[i] = k + i < depth ? weight_of(codes, word >> ((k % 32 + i) * code_bits % 32),
                                             copied.at[1], copied.at[2])
                                 : 0;
    }
    return quad;
  }
};

/// One run of a column, in registers.
struct CodeRun {
  static constexpr int word_count = has_codes ? Codes::run * code_bits / 32 : 1;
  struct alignas(word_count < 4 ? 4 * word_count : 16) Words {
    unsigned at[word_count];
  };

  Words words;
  float scale;
  float zero;

  __device__ static CodeRun read(const CodedColumns& columns, int column, int k) {
    if (k >= columns.depth) return {};
    const long long block = columns.block(column, k);
    return {*reinterpret_cast<const Words*>(columns.word(column, k)),
            has_scales ? columns.codes.scales[block] : 1,
            has_zeros ? columns.codes.zeros[block] : 0};
  }

  /// Weight i, before its scale.
  __device__ float unscaled(const Codes& codes, int i) const {
    const unsigned word = words.at[i * code_bits / 32];
    if (static_cast<Decoding>(decoding) != Decoding::integer)
      return weight_of(codes, word >> (i * code_bits % 32), 1, zero);
    // A code in a float's fraction, under the right exponent, is that power of two plus the code.
    // So a word needs one shift, and a weight a mask and a subtraction.
    const int place = i * code_bits % 16;
    const unsigned power = (127U + 23 - place) << 23;
    const float raised = __int_as_float(
        masked_or(word >> (i * code_bits % 32 - place), ((1U << code_bits) - 1) << place, power));
    return has_zeros ? raised - __int_as_float(power) - zero
                     : raised - (__int_as_float(power) + codes.zero);
  }
};

/// The transpose of a product's right operand, from a column on.
template <bool is_coded = has_codes>
__device__ inline auto right_columns(const ProductArguments& in, int matrix, int first_column) {
  if constexpr (is_coded) {
    return CodedColumns{in.codes, 1LL * matrix * in.codes.matrix_columns + first_column,
                        in.shape.columns - first_column, in.depth};
  } else {
    return MatrixRows{StackIndex(in.shape, matrix).of(in.b), in.shape.columns, in.depth}.from(
        first_column);
  }
}

}  // namespace tenon::cuda
