// The SIMD routines of one instruction set, as a table of plain functions. Kernels cut their work
// into calls of these, and are themselves compiled only once. Strides count elements.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "ir/primitives.hpp"

namespace tenon::cpu {

/// Rows of adjacent elements.
template <class T>
struct Rows {
  T* data;
  int64_t stride;

  T* operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t row, int64_t column) const {
    return {data ? data + row * stride + column : data, stride};
  }
  operator Rows<const T>() const { return {data, stride}; }
};

/// For runs too short to be worth a call of memcpy. The two ranges do not overlap.
template <class T>
inline void copy_few(const T* from, T* to, int64_t count) {
  if (count >= 4) {
    for (int64_t i = 0; i < count - 4; i += 4) std::memcpy(to + i, from + i, 4 * sizeof(T));
    std::memcpy(to + count - 4, from + count - 4, 4 * sizeof(T));
  } else if (count > 0) {
    to[0] = from[0];
    to[count / 2] = from[count / 2];
    to[count - 1] = from[count - 1];
  }
}

/// Steps by `block` through [0, count), and ends with a block that overlaps the one before.
inline int64_t next_block(int64_t position, int64_t block, int64_t count) {
  return position + block >= count ? count : std::min(position + block, count - block);
}

/// What is done to a sum while it is still in a register: add the residual, then clamp.
template <class T>
struct Finish {
  enum class Clamp { none, below, both };

  Rows<const T> residual{};
  Clamp clamp = Clamp::none;
  T low = 0;
  T high = 0;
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

/// c = finish(start + a b), each element in one accumulator with k ascending.
template <class T>
struct ProductCall {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Rows<const T> a{};
  /// If set, row i of a is in pieces: `depth` elements at pieces[p][i], for each p < piece_count.
  Rows<const T* const> pieces{};
  int piece_count = 1;
  /// panels[n / panel_width][k * panel_width + n % panel_width] = b[k][n], zero-filled.
  Rows<const T> panels{};
  Rows<const T> start{};  ///< Null for zeros.
  Rows<T> c{};
  Finish<T> finish;
};

/// Memory that is wanted soon. A layer fetches it a little at a time, advancing by `step` bytes
/// for each two inputs of each block of neurons: a burst would stall until most of it had come.
struct Lookahead {
  std::uintptr_t next = 0;
  std::uintptr_t step = 0;
};

/// y[n][s] = finish(bias[n] + the sum of weights[n][k] x[k][s]), with a sample s in each lane. It
/// rounds exactly as a ProductCall does.
template <class T>
struct LayerCall {
  int64_t inputs;
  int64_t outputs;
  int64_t samples;  ///< A multiple of `sample_group`.
  /// packed[n / neuron_block][1 + k][n % neuron_block] = weights[n][k], after a row of biases.
  const T* packed;
  Rows<const T> x;
  Rows<T> y;
  const Finish<T>& finish;  ///< It has no residual.
  std::array<Lookahead, 2>& ahead;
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
  /// target[j] = the reduction of source[i][j], with i ascending in blocks of 256.
  void (*fold)(ir::Reduction, Rows<const T> source, T* target, int64_t rows,
               int64_t columns) = nullptr;
};

/// Rows of a product go through the registers this many at a time.
inline constexpr int product_rows = 6;

/// One output row of a window that slides over each channel by itself.
struct SlideCall {
  Rows<const float> image;  ///< The input rows under the window that are inside the image.
  int64_t image_rows;
  int64_t width;
  int64_t pixel_stride;
  int64_t channels;
  int64_t taps;  ///< This and the next three are along the row.
  int64_t stride;
  int64_t dilation;
  int64_t padding;
  const float* weights;  ///< [row][tap][channel]; pools have no weights and no bias.
  const float* bias;
  Rows<float> target;  ///< A pixel a row.
  int64_t outputs;
  Finish<float> finish;
};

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
  void (*depthwise)(const SlideCall&) = nullptr;
  void (*maximum_pool)(const SlideCall&) = nullptr;
  void (*sum_pool)(const SlideCall&) = nullptr;
  /// From a 6x6 patch to 36 rows of channels, and from 36 rows to a 4x4 patch. `channels` is at
  /// least the vector length. The residual's rows are the patch's, with the given pixel stride.
  void (*winograd_input)(const Patch<const float>&, Rows<float> target, int64_t channels) = nullptr;
  void (*winograd_output)(Rows<const float> source, const float* bias, const Patch<float>&,
                          int64_t channels, const Finish<float>&,
                          int64_t residual_pixel_stride) = nullptr;

  void (*softmax)(Rows<const float> x, Rows<float> y, int64_t rows, int64_t columns) = nullptr;
  void (*layer_norm)(const float* x, float* y, int64_t count, const float* scale, const float* bias,
                     float epsilon, bool centred) = nullptr;
  float (*reduce)(ir::Reduction, const float* x, int64_t count) = nullptr;
  /// y[i] = weight * x[i], added to y[i] if `accumulates`.
  void (*scale_into)(float weight, const float* x, float* y, int64_t count,
                     bool accumulates) = nullptr;
  /// Does nothing but multiply-adds, and returns how many operations that was.
  double (*saturate)(int64_t rounds) = nullptr;
};

struct Isa {
  std::string name;
  DenseRoutines<float> f32;
  DenseRoutines<double> f64;
  GraphRoutines graph;

  template <class T>
  const DenseRoutines<T>& dense() const {
    if constexpr (std::is_same_v<T, float>) {
      return f32;
    } else {
      return f64;
    }
  }
};

/// Those that this processor can run, best first.
const std::vector<Isa>& usable_isas();

}  // namespace tenon::cpu
