// The SIMD routines for quantised models: those on bytes, and those that read narrow weights.
#pragma once

#include <span>

#include "backends/cpu/simd/rows.hpp"
#include "ir/primitives.hpp"

namespace tenon::cpu {

/// What becomes of the integer sums of an ir::IntegerConv. The arrays have a number for each
/// filter.
struct Requantisation {
  struct Stage {
    ir::IntegerConv::Stage settings;
    const float* scales;
    const float* shifts;
    Rows<const std::uint8_t> residual;
  };

  /// A sum starts as sum + bias - x_zero * weight_sums.
  const std::int32_t* bias;
  const std::int32_t* weight_sums;
  std::int32_t x_zero;
  std::span<const Stage> stages{};
  int zero = 0;
  void* result;  ///< Bytes, floats or the int32 sums, as the stages say.
  int64_t result_stride;
};

/// Integer kernels multiply *words*: 32 bits that hold `ByteRoutines::word_terms` terms of x.
struct ByteProduct {
  const std::byte* x;
  /// Row i is in pieces. Piece p has `piece_words` words, from x + starts[i] + pieces[p] on.
  std::span<const int64_t> starts;
  std::span<const int64_t> pieces;
  int64_t piece_words;
  /// int8 [panel][word][column][term]. The last panel has only the vectors that it needs.
  Rows<const std::byte> panels;
  int64_t columns;
  /// Where the first result is.
  int64_t row;
  int64_t filter;
  /// If set, row_sums[i] * weight_zeros[filter] is taken off each sum.
  const std::int32_t* row_sums = nullptr;
  const std::int32_t* weight_zeros = nullptr;
};

/// A rectangle of a depthwise convolution's outputs, for one vector of channels.
struct DepthwiseTile {
  static constexpr int group = 8;  ///< The outputs that go through the registers together.

  /// Where one axis of the rectangle reads. Positions are the image's, and may be outside it.
  struct Axis {
    int64_t outputs;
    int64_t stride;
    int64_t first;
    int64_t count;
    int64_t size;  ///< Of the image.
    int64_t image_stride;
  };

  const std::uint8_t* image;
  Axis down;
  Axis along;
  int64_t dilation;  ///< Along a row.
  int channels;
  std::uint8_t x_zero;
  /// Room for words[row][position][lane], each of which holds the taps from that position on.
  Rows<std::int32_t> words;
  /// Where an output's words are, from its first one, and the int8 [word][lane][term] that they
  /// meet.
  std::span<const int64_t> taps;
  const std::byte* weights;
  const std::byte* weight_zeros;  ///< Null, or like the weights.
  int64_t row;
  int64_t rows_a_line;
  int64_t filter;
};

/// The pixels of one window that are inside the image.
struct ByteWindow {
  Rows<const std::uint8_t> rows;
  int64_t height;
  int64_t width;
  int64_t pixel_stride;
  int64_t channels;
};

/// A real number is (a byte - zero) * scale.
struct ByteScale {
  float scale = 1;
  float zero = 0;
};

struct ByteRoutines {
  static constexpr int square = 16;  ///< The fewest rows and columns that `transpose` takes.

  int lanes = 0;
  int panel_width = 0;
  /// 4 for bytes, where the processor has dot products, and otherwise 2 for int16.
  int word_terms = 0;
  /// A term is a byte of x less this, because Arm's dot products take signed bytes.
  int term_offset = 0;

  void (*make_terms)(const std::uint8_t* x, std::byte* terms, int64_t count) = nullptr;
  void (*product)(const ByteProduct&, const Requantisation&) = nullptr;
  void (*depthwise)(const DepthwiseTile&, const Requantisation&) = nullptr;
  void (*transpose)(Rows<const std::uint8_t> source, Rows<std::uint8_t> target, int64_t rows,
                    int64_t columns) = nullptr;
  /// The target may be x.
  void (*translate)(const std::uint8_t* x, std::uint8_t* target, int64_t count,
                    const std::uint8_t* table) = nullptr;
  void (*maximum_pool)(const ByteWindow&, std::uint8_t* target) = nullptr;
  void (*sum_pool)(const ByteWindow&, int zero, float* target) = nullptr;
  void (*dequantise)(Rows<const std::uint8_t> x, Rows<float> target, int64_t rows, int64_t columns,
                     ByteScale) = nullptr;
  /// It rounds and saturates, and NaN gives 0.
  void (*quantise)(Rows<const float> x, Rows<std::uint8_t> target, int64_t rows, int64_t columns,
                   ByteScale) = nullptr;
};

/// Narrow weights, in strips of one vector of columns. A strip is a list of blocks. A block has a
/// vector of scales, perhaps one of zero points, and then codes[word][lane], with as many terms in
/// a word as fit 32 bits. 16-bit floats are codes[term][lane], in one block with no scales.
struct Strips {
  /// Blocks are padded to a multiple of this many terms.
  static constexpr int term_unit = 16;

  Rows<const std::byte> strips;
  int64_t columns;
  int64_t depth;
  int64_t block;
  bool has_zeros;
  float zero;           ///< For all blocks, unless `has_zeros`.
  const float* values;  ///< Of each code, for a format that is decoded by a table.
};

/// A block of a row of activations: `block` int8, in the order in which a word's codes are used,
/// and then this.
struct RoundedBlockEnd {
  float scale;
  /// The sum of the int8, times minus the weights' zero point if they have only one.
  std::int32_t sum;
};

struct NarrowRoutines {
  struct Decoder {
    /// Fills float panels, as ProductCall has them, of the depth padded to `term_unit`.
    void (*decode)(const Strips&, Rows<float> panels, int panel_width);
    /// The sums of one row, in the order of a ProductCall. They fill whole vectors, and the depth
    /// is a multiple of `term_unit`.
    void (*multiply_row)(const float* x, const Strips&, float* sums);
  };
  Decoder (*decoder_of)(const ir::WeightFormat&) = nullptr;

  // For 4-bit integers and activations that are rounded to 8 bits. Null if that is no quicker.
  void (*round_row)(const float* x, const Strips&, std::byte* blocks) = nullptr;
  /// A row of the sums has room for a multiple of four vectors.
  void (*multiply_rounded)(Rows<const std::byte> x, int64_t rows, const Strips&,
                           Rows<float> sums) = nullptr;
};

}  // namespace tenon::cpu
