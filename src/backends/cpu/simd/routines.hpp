// The SIMD routines of one instruction set, as a table of plain functions. Kernels split their work
// into calls of these, and are themselves compiled only once. Strides count elements.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/cpu/simd/quantised_routines.hpp"
#include "ir/primitives.hpp"
#include "tenon/embed/summation.hpp"

namespace tenon::cpu {

/// Steps by `block` through [0, count), and ends with a block that overlaps the one before.
inline int64_t next_block(int64_t position, int64_t block, int64_t count) {
  return position + block >= count ? count : std::min(position + block, count - block);
}

/// sum = function(sum, operand), for add, subtract, multiply or divide.
template <class T>
struct Adjustment {
  ir::Function function;
  Rows<const T> operand;  ///< Its stride is 0 if all rows share it, as they must except for `add`.
  bool is_uniform;        ///< One number for all columns too.
};

/// Enough for a batch norm and a residual.
inline constexpr int most_adjustments = 4;

/// What is done to a sum and its bias while they are still in a register: adjust, then clamp.
template <class T>
struct Finish {
  enum class Clamp { none, below, both };

  std::span<const Adjustment<T>> adjustments{};
  /// Where the call's first result is in the adjustments' operands.
  int64_t row = 0;
  int64_t column = 0;
  Clamp clamp = Clamp::none;
  T low = 0;
  T high = 0;

  Rows<const T> operand_of(const Adjustment<T>& adjustment) const {
    return adjustment.operand.from(row, adjustment.is_uniform ? 0 : column);
  }
};

/// target = function(sources...), where `columns` is a multiple of the vector length.
template <class T>
struct MapCall {
  struct Source {
    Rows<const T> rows;
    bool is_uniform;  ///< One number for each row.
  };
  int64_t rows;
  int64_t columns;
  Rows<T> target;
  std::array<Source, 3> sources;
};

/// c = finish(a b + bias), in the order of tenon/embed/summation.hpp.
template <class T>
struct ProductCall {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Rows<const T> a{};
  /// If set, row i of a is in pieces: `depth` elements at pieces[p][i], for each p < piece_count.
  Rows<const T* const> pieces{};
  int piece_count = 1;
  /// panels[n / panel_width][k * width + n % panel_width] = b[k][n], zero-filled. `width` is
  /// `panel_width`, but the last panel has only the vectors that it needs, so that it wastes no
  /// cache.
  Rows<const T> panels{};
  int64_t first_term = 0;  ///< The row of b that the first column of a meets.
  /// If set, the total of the earlier blocks of terms, to which this call adds. They must be in the
  /// same span as this call's terms.
  Rows<const T> earlier{};
  Rows<const T> bias{};  ///< Null for none.
  Rows<T> c{};
  Finish<T> finish;
  /// If set, the narrow weights that will be decoded next, to prefetch in place of the next panel.
  const std::byte* upcoming = nullptr;
};

/// Memory to prefetch. A layer advances by `step` bytes for each two inputs of each block of
/// neurons, because a burst of prefetches would stall until most had arrived.
struct Lookahead {
  std::uintptr_t next = 0;
  std::uintptr_t step = 0;
};

/// y[n][s] = finish(the sum of weights[n][k] x[k][s] + bias[n]), with a sample s in each lane. It
/// rounds exactly as a ProductCall does.
template <class T>
struct LayerCall {
  int64_t inputs;  ///< One span of terms at most.
  int64_t outputs;
  int64_t samples;  ///< A multiple of `sample_group`.
  /// packed[n / neuron_block][1 + k][n % neuron_block] = weights[n][k], after a row of biases.
  const T* packed;
  Rows<const T> x;
  Rows<T> y;
  const Finish<T>& finish;  ///< It has no adjustments.
  std::array<Lookahead, 2>& ahead;
};

/// One output row of a window that slides over each channel by itself.
template <class T>
struct SlideCall {
  Rows<const T> image;  ///< The input rows under the window that are inside the image.
  int64_t image_rows;
  int64_t width;
  int64_t pixel_stride;
  int64_t channels;
  int64_t taps;  ///< This and the next three are along the row.
  int64_t stride;
  int64_t dilation;
  int64_t padding;
  const T* weights;  ///< [row][tap][channel]; pools have no weights and no bias.
  const T* bias;
  Rows<T> target;  ///< A pixel a row.
  int64_t outputs;
  Finish<T> finish;
};

/// The elementwise part of one step of an ir::Recurrent, with a row for each sample.
template <class T>
struct CellCall {
  /// A GRU that resets its state before the product takes two calls, with a product before each.
  enum class Kind { rnn, gru_gates, gru_candidate, gru_reset_after, lstm };

  Kind kind;
  int64_t rows;
  int64_t hidden;
  /// The gates' products. They include `projected`, except for `gru_reset_after`.
  Rows<const T> sums;
  Rows<const T> projected;
  Rows<const T> state;
  Rows<T> next;  ///< `gru_gates` leaves the reset state here.
};

/// The elementwise part of one step of an ir::RecurrentSweep. `step` has the layer's own values,
/// and its `next` is not used. The other members are their tangents, or their adjoints.
template <class T>
struct SweepCall {
  CellCall<T> step;
  Rows<T> sums;  ///< The same rows as `projected` going backwards, except for `gru_reset_after`.
  Rows<T> projected;
  Rows<T> state;
  Rows<T> next;
  Rows<T> reset;  ///< A `gru`'s reset state.
  /// Going backwards, the adjoint of the next state is the sum of this and `next`.
  Rows<const T> later;
};

/// The sums of weight = exp(score - largest) over some keys, and that largest score.
template <class T>
struct SoftmaxPart {
  T largest;
  T total;
};

template <class T>
struct DenseRoutines {
  int lanes = 0;
  int panel_width = 0;
  int neuron_block = 0;
  int sample_group = 0;

  std::array<void (*)(const MapCall<T>&), ir::function_count> map{};
  void (*product)(const ProductCall<T>&) = nullptr;
  void (*layer)(const LayerCall<T>&) = nullptr;
  /// target[j][i] = source[i][j]
  void (*transpose)(Rows<const T> source, Rows<T> target, int64_t rows, int64_t columns) = nullptr;
  /// The same for rows that may be anywhere. Their number is a multiple of the vector length.
  /// `source` lists one vector's length of further rows, which are only prefetched.
  void (*transpose_rows)(const T* const* source, Rows<T> target, int64_t rows,
                         int64_t columns) = nullptr;
  /// target[j] = the reduction of source[i][j], with i in the order of a product's terms.
  void (*fold)(ir::Reduction, Rows<const T> source, T* target, int64_t rows,
               int64_t columns) = nullptr;
  T (*reduce)(ir::Reduction, const T* x, int64_t count) = nullptr;
  void (*softmax)(Rows<const T> x, Rows<T> y, int64_t rows, int64_t columns) = nullptr;
  void (*layer_norm)(const T* x, T* y, int64_t count, const T* scale, const T* bias, T epsilon,
                     bool centred) = nullptr;
  /// y[i] = weight * x[i], added to y[i] if `accumulates`.
  void (*scale_into)(T weight, const T* x, T* y, int64_t count, bool accumulates) = nullptr;
  void (*depthwise)(const SlideCall<T>&) = nullptr;
  void (*maximum_pool)(const SlideCall<T>&) = nullptr;
  void (*sum_pool)(const SlideCall<T>&) = nullptr;
  void (*cell)(const CellCall<T>&) = nullptr;
  void (*cell_tangent)(const SweepCall<T>&) = nullptr;
  void (*cell_adjoint)(const SweepCall<T>&) = nullptr;

  // For fused regions.
  /// target[receivers[i]] += source[i], in order.
  void (*add_rows)(Rows<const T> source, const int64_t* receivers, Rows<T> target, int64_t rows,
                   int64_t columns) = nullptr;
  /// target[j] = the sum of chain(x[i][j], y[i][j]), as `fold` orders one span of terms.
  void (*sum_chains)(Rows<const T> x, Rows<const T> y, T* target, int64_t rows,
                     int64_t columns) = nullptr;

  // For a few queries and a long cache. Rows are whole vectors, and those of `scores` are written
  // so. The products prefetch what is read next: `step` bytes for each key.
  /// scores[i][j] = the sum of q[i][k] keys[j][k]
  void (*score_keys)(Rows<const T> q, int64_t rows, Rows<const T> keys, int64_t count,
                     int64_t depth, Rows<T> scores, Lookahead) = nullptr;
  /// The softmax of scale * x, in place. It is all zeros if every x is -infinity.
  SoftmaxPart<T> (*softmax_part)(T* x, int64_t count, T scale) = nullptr;
  /// result[i][k] = the sum of weights[i][j] values[j][k]
  void (*weigh_values)(Rows<const T> weights, int64_t rows, Rows<const T> values, int64_t count,
                       int64_t width, Rows<T> result, Lookahead) = nullptr;

  // Between float32 and 16 bits. Null where the plain conversion is all there is.
  void (*from_float16)(const std::uint16_t* x, T* target, int64_t count) = nullptr;
  void (*from_bfloat16)(const std::uint16_t* x, T* target, int64_t count) = nullptr;
  void (*to_float16)(const T* x, std::uint16_t* target, int64_t count) = nullptr;
};

/// result[i] = function(x[0][i], ...), in 64 bits.
using IntegerRoutine = void (*)(const std::array<const Scalar*, 3>& x, int64_t count,
                                Scalar* result);
using IntegerRoutines = std::array<IntegerRoutine, ir::function_count>;

/// A square of pixels, of which only [top, bottom) x [left, right) exists.
template <class T>
struct Patch {
  T* origin;  ///< Pixel (top, left).
  int64_t row_stride;
  int64_t pixel_stride;
  int top;
  int bottom;
  int left;
  int right;
};

/// The two interpolation points of Winograd's F(4, 3), besides their negatives, 0 and infinity.
/// Points on both sides of 1 round less than the usual 1 and 2.
inline constexpr double winograd_near = 0.7071067811865476;
inline constexpr double winograd_far = 1.4142135623730951;

struct GraphRoutines {
  /// From a 6x6 patch to 36 rows of channels, and from 36 rows to a 4x4 patch. `channels` is at
  /// least the vector length. The finish has a row for each pixel of an image `width` pixels wide.
  void (*winograd_input)(const Patch<const float>&, Rows<float> target, int64_t channels) = nullptr;
  void (*winograd_output)(Rows<const float> source, const float* bias, const Patch<float>&,
                          int64_t channels, const Finish<float>&, int64_t width) = nullptr;
  /// Does nothing but multiply-adds, and returns how many operations that was.
  double (*saturate)(int64_t rounds) = nullptr;
};

struct Isa {
  std::string name;
  bool has_dot_products = false;  ///< Of four bytes: VNNI, or Arm's sdot.
  DenseRoutines<float> f32;
  DenseRoutines<double> f64;
  IntegerRoutines signed_integers{};
  IntegerRoutines unsigned_integers{};
  GraphRoutines graph;
  ByteRoutines bytes;
  NarrowRoutines narrow;

  template <class T>
  const DenseRoutines<T>& dense() const {
    if constexpr (std::is_same_v<T, float>) {
      return f32;
    } else {
      return f64;
    }
  }
};

/// The instruction sets that this processor can run, best first.
const std::vector<Isa>& usable_isas();

}  // namespace tenon::cpu
