// Products and depthwise convolutions of bytes, with exact sums, and their requantisation.
#include "backends/cpu/simd/targets.hpp"
#include "base/vector_loop.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"
// It needs the one above.
#include "backends/cpu/simd/bytes.inc"

constexpr int panel_vectors = has_32_registers ? 4 : 2;

#define TENON_EACH_ROW TENON_UNROLL for (int i = 0; i < rows; ++i)
#define TENON_EACH_VECTOR TENON_UNROLL for (int j = 0; j < vectors; ++j)

/// The bytes of one row's vectors, each of which is from 0 to 255 once `zero` is added.
template <int vectors>
TENON_INLINE void store_row(const Ints* steps, int zero, std::uint8_t* target, int64_t used) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (vectors == 4) {
    // Packing works within each 128 bits, and the permutation puts that right.
    const __m512i shift = _mm512_set1_epi16(static_cast<short>(zero));
    const __m512i bytes = _mm512_packus_epi16(
        _mm512_add_epi16(_mm512_packs_epi32(steps[0].raw, steps[1].raw), shift),
        _mm512_add_epi16(_mm512_packs_epi32(steps[2].raw, steps[3].raw), shift));
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm512_storeu_si512(target, _mm512_maskz_permutexvar_epi32(0xffff, order, bytes));
  }
#endif
  TENON_UNROLL for (int j = 0; j < vectors; ++j)
      store_bytes(hn::Add(steps[j], hn::Set(IntLanes(), zero)), target + j * width, used);
}

/// Takes a block from its sums to the result. Each vector has `used` filters.
template <int rows, int vectors>
TENON_INLINE void requantise(Ints (&sums)[rows][vectors], const Requantisation& call, int64_t row,
                             int64_t filter, int64_t row_count, int64_t used) {
  const IntLanes ints;
  const FloatLanes floats;
  const int64_t stride = call.result_stride;
  const int64_t first = row * stride + filter;
  TENON_EACH_VECTOR {
    const int64_t own = filter + j * width;
    const Ints start = hn::Sub(
        load_first(ints, call.bias + own, used),
        hn::Mul(hn::Set(ints, call.x_zero), load_first(ints, call.weight_sums + own, used)));
    TENON_EACH_ROW sums[i][j] = hn::Add(sums[i][j], start);
  }
  for (const auto& [settings, scales, shifts, residual] : call.stages) {
    const Floats low = hn::Set(floats, settings.low);
    const Floats high = hn::Set(floats, settings.high);
    Floats v[rows][vectors];
    TENON_EACH_VECTOR {
      const Floats scale = load_first(floats, scales + filter + j * width, used);
      const Floats shift = load_first(floats, shifts + filter + j * width, used);
      TENON_EACH_ROW v[i][j] = hn::MulAdd(hn::ConvertTo(floats, sums[i][j]), scale, shift);
    }
    if (residual.data != nullptr) {
      const Floats factor = hn::Set(floats, settings.residual_scale);
      const Rows<const std::uint8_t> own{residual[row] + filter, residual.stride};
      TENON_EACH_ROW TENON_EACH_VECTOR if (i < row_count) v[i][j] =
          hn::MulAdd(hn::ConvertTo(floats, load_bytes(own[i] + j * width, used)), factor, v[i][j]);
    }
    if (!settings.rounds) {
      auto* result = static_cast<float*>(call.result) + first;
      TENON_EACH_ROW TENON_EACH_VECTOR if (i < row_count)
          store_first(v[i][j], floats, result + i * stride + j * width, used);
      return;
    }
    TENON_EACH_ROW TENON_EACH_VECTOR sums[i][j] = nearest(saturated(v[i][j], low, high));
  }
  if (call.stages.empty()) {
    auto* result = static_cast<std::int32_t*>(call.result) + first;
    TENON_EACH_ROW TENON_EACH_VECTOR if (i < row_count)
        store_first(sums[i][j], ints, result + i * stride + j * width, used);
    return;
  }
  const int zero = call.zero;
  auto* result = static_cast<std::uint8_t*>(call.result) + first;
  TENON_EACH_ROW if (i < row_count) store_row<vectors>(sums[i], zero, result + i * stride, used);
}

/// The same, with a copy of the code for whole vectors in every row.
template <int rows>
TENON_INLINE void finish(Ints (&sums)[rows][1], const Requantisation& call, int64_t row,
                         int64_t filter, int64_t row_count, int64_t used) {
  if (row_count >= rows && used >= width) return requantise(sums, call, row, filter, rows, width);
  requantise(sums, call, row, filter, row_count, used);
}

/// One tile of a product, on its way through the registers.
struct Tile {
  TENON_INLINE Tile() {}  // A defaulted one would not be compiled for the target.

  const int64_t* starts;
  const std::byte* panel;
  const std::byte* ahead;  ///< Memory to bring towards the cache, a little with each word.
  int64_t ahead_step;
  Ints sums[panel_vectors][product_rows];
};

template <class Dots, int rows, int vectors>
HWY_NOINLINE void sum_tile(const ByteProduct& call, Tile& tile) {
  Ints sums[rows * vectors];
  TENON_UNROLL for (Ints& sum : sums) sum = hn::Zero(IntLanes());
  const std::byte* weights = tile.panel;
  const std::byte* ahead = tile.ahead;
  const int64_t ahead_step = tile.ahead_step;
  const int64_t bytes = 4 * call.piece_words;
  for (const int64_t piece : call.pieces) {
    const std::byte* x[rows];
    TENON_EACH_ROW x[i] = call.x + piece + tile.starts[i];
    int64_t k = 0;
    do {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
      Ints w[vectors];
      TENON_UNROLL for (int j = 0; j < vectors; ++j) w[j] =
          Dots::load_weights(weights + j * width * Dots::terms);
      weights += vectors * width * Dots::terms;
      TENON_EACH_ROW {
        const Ints word = broadcast<std::int32_t>(x[i] + k);
        TENON_UNROLL for (int j = 0; j < vectors; ++j) sums[i * vectors + j] =
            Dots::dot(sums[i * vectors + j], word, w[j]);
      }
      k += 4;
    } while (k < bytes);
  }
  tile.ahead = ahead;
  TENON_UNROLL for (int i = 0; i < rows * vectors; ++i) tile.sums[i % vectors][i / vectors] =
      sums[i];
}

/// functions[(rows - 1) * panel_vectors + vectors - 1]
template <class Dots, int... index>
constexpr auto tile_functions(std::integer_sequence<int, index...> /*indices*/) {
  return std::array{sum_tile<Dots, index / panel_vectors + 1, index % panel_vectors + 1>...};
}

HWY_NOINLINE void finish_tile(const ByteProduct& call, const Requantisation& requantisation,
                              const Tile& tile, int64_t top, int64_t row_count, int64_t left,
                              int64_t columns) {
  constexpr int rows = product_rows;
  for (int64_t j = 0; j < columns; j += width) {
    const int64_t filter = call.filter + left + j;
    Ints sums[rows][1];
    TENON_EACH_ROW sums[i][0] = tile.sums[j / width][i];
    if (call.row_sums != nullptr) {
      const Ints zeros = load_first(IntLanes(), call.weight_zeros + filter, columns - j);
      TENON_EACH_ROW if (i < row_count) sums[i][0] =
          hn::Sub(sums[i][0], hn::Mul(zeros, hn::Set(IntLanes(), call.row_sums[top + i])));
    }
    finish(sums, requantisation, call.row + top, filter, row_count, columns - j);
  }
}

/// The same for a whole tile, in which less of the work is done for each vector.
HWY_NOINLINE void finish_whole_tile(const Requantisation& requantisation, const Tile& tile,
                                    int64_t row, int64_t filter) {
  constexpr int rows = product_rows;
  constexpr int vectors = panel_vectors;
  Ints sums[rows][vectors];
  TENON_EACH_ROW TENON_EACH_VECTOR sums[i][j] = tile.sums[j][i];
  requantise(sums, requantisation, row, filter, rows, width);
}

template <class Dots>
void product(const ByteProduct& call, const Requantisation& requantisation) {
  static constexpr auto functions =
      tile_functions<Dots>(std::make_integer_sequence<int, product_rows * panel_vectors>());
  constexpr int panel_width = panel_vectors * width;
  const int64_t row_count = std::ssize(call.starts);
  Tile tile;
  if (row_count < 2 * product_rows) std::memset(static_cast<void*>(tile.sums), 0, sizeof tile.sums);
  // Each tile fetches its share of the next panel.
  tile.ahead_step = std::min<int64_t>(
      64, ceil_divide(panel_width * Dots::terms, ceil_divide(row_count, product_rows)));
  for (int64_t left = 0; left < call.columns; left += panel_width) {
    const int64_t columns = std::min<int64_t>(panel_width, call.columns - left);
    tile.panel = call.panels[left / panel_width];
    tile.ahead = tile.panel + call.panels.stride;
    for (int64_t top = 0; top < row_count;) {
      // The last two tiles divide their rows evenly.
      const int64_t rest = row_count - top;
      const int64_t rows = rest >= 2 * product_rows ? product_rows
                           : rest > product_rows    ? (rest + 1) / 2
                                                    : rest;
      tile.starts = &call.starts[top];
      functions[(rows - 1) * panel_vectors + (columns - 1) / width](call, tile);
      if (rows == product_rows && columns == panel_width && call.row_sums == nullptr) {
        finish_whole_tile(requantisation, tile, call.row + top, call.filter + left);
      } else {
        finish_tile(call, requantisation, tile, top, rows, left, columns);
      }
      top += rows;
    }
  }
}

template <class Dots>
void make_terms(const std::uint8_t* x, std::byte* terms, int64_t count) {
  using Term = std::conditional_t<Dots::terms == 4, std::uint8_t, std::int16_t>;
  if constexpr (Dots::terms == 4 && Dots::offset == 0) {
    std::memcpy(terms, x, count);
  } else {
    vector_loop(count, [x, target = reinterpret_cast<Term*>(terms)](int64_t i)
                           HWY_ATTR { target[i] = static_cast<Term>(x[i] - Dots::offset); });
  }
}

/// Makes the words of one row of the image, or of padding if `line` is null. Each word is the one
/// before it, with a further tap shifted in.
template <class Dots>
TENON_INLINE void spread_taps(const DepthwiseTile& call, const std::uint8_t* line,
                              std::int32_t* words, int64_t used) {
  constexpr int bits = 32 / Dots::terms;
  const DepthwiseTile::Axis along = call.along;
  const int64_t step = call.dilation;
  const int64_t reach = (Dots::terms - 1) * step;
  const std::uint64_t size = line == nullptr ? 0 : along.size;
  const Ints padding = hn::Set(IntLanes(), call.x_zero);
  for (int64_t start = 0; start < std::min(step, along.count); ++start) {
    Ints word = padding;
    for (int64_t position = start - reach; position < along.count; position += step) {
      const int64_t x = along.first + position + reach;
      Ints tap = static_cast<std::uint64_t>(x) < size
                     ? load_bytes(line + x * along.image_stride, used)
                     : padding;
      if constexpr (Dots::offset != 0) tap = hn::Xor(tap, hn::Set(IntLanes(), Dots::offset));
      word = hn::Or(shifted_down(word, bits), hn::ShiftLeft<32 - bits>(tap));
      if (position >= 0) hn::Store(word, IntLanes(), words + position * width);
    }
  }
}

template <class Dots, int rows>
TENON_INLINE void add_taps(Ints (&sums)[rows][1], const std::int32_t* words, int64_t step,
                           std::span<const int64_t> taps, const std::byte* weights) {
  for (const int64_t tap : taps) {
    const Ints w = Dots::load_weights(weights);
    weights += width * Dots::terms;
    TENON_EACH_ROW sums[i][0] =
        Dots::dot(sums[i][0], hn::Load(IntLanes(), words + tap + i * step), w);
  }
}

template <class Dots>
void depthwise(const DepthwiseTile& call, const Requantisation& requantisation) {
  constexpr int rows = DepthwiseTile::group;
  for (int64_t i = 0; i < call.down.count; ++i) {
    const int64_t y = call.down.first + i;
    const std::uint8_t* line =
        y >= 0 && y < call.down.size ? call.image + y * call.down.image_stride : nullptr;
    call.channels == width ? spread_taps<Dots>(call, line, call.words[i], width)
                           : spread_taps<Dots>(call, line, call.words[i], call.channels);
  }
  const int64_t step = call.along.stride * width;
  for (int64_t y = 0; y < call.down.outputs; ++y) {
    for (int64_t x = 0; x < call.along.outputs; x += rows) {
      const std::int32_t* words = call.words[y * call.down.stride] + x * step;
      Ints sums[rows][1];
      TENON_EACH_ROW sums[i][0] = hn::Zero(IntLanes());
      if (call.weight_zeros != nullptr) {
        add_taps<Dots>(sums, words, step, call.taps, call.weight_zeros);
        TENON_EACH_ROW sums[i][0] = hn::Neg(sums[i][0]);
      }
      add_taps<Dots>(sums, words, step, call.taps, call.weights);
      finish(sums, requantisation, call.row + y * call.rows_a_line + x, call.filter,
             call.along.outputs - x, call.channels);
    }
  }
}

#undef TENON_EACH_ROW
#undef TENON_EACH_VECTOR

template <class Dots>
void install(ByteRoutines& routines) {
  routines.lanes = width;
  routines.panel_width = panel_vectors * width;
  routines.word_terms = Dots::terms;
  routines.term_offset = Dots::offset;
  routines.make_terms = make_terms<Dots>;
  routines.product = product<Dots>;
  routines.depthwise = depthwise<Dots>;
}

}  // namespace

void install_byte_products(Isa& isa) {
  if (isa.has_dot_products) return install<Quads>(isa.bytes);
  install<Pairs>(isa.bytes);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_byte_products)
#endif
