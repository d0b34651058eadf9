// Copies tiles of a product's operands into shared memory. A convolution's left operand is never
// built: each element is fetched from the image, or is zero in the padding.
#pragma once

#include "matrices.cuh"

namespace tenon::cuda {

/// Each of eight rows has its quads in another order, to avoid bank conflicts. It is the order that
/// Hopper calls the 128-byte swizzle.
__device__ inline unsigned tile_offset(unsigned row, unsigned k) {
  return row * tile_depth + (k ^ row % 8 * 4);
}

struct Element {
  Pointer place;
  bool exists;  ///< If not, it is zero.

  __device__ float value() const { return exists ? *place : 0.0F; }
};

struct MatrixRows {
  Matrix matrix;
  int rows;
  int depth;

  __device__ MatrixRows from(int row) const {
    MatrixRows rest = *this;
    rest.matrix.data += row * matrix.row_stride;
    rest.rows -= row;
    return rest;
  }
  __device__ Element column(int k) const { return {matrix.at(0, k), k < depth}; }
  __device__ Element at(int row, const Element& top) const {
    return {top.place + row * matrix.row_stride, top.exists && row < rows};
  }
  __device__ float value(int row, int k) const { return at(row, column(k)).value(); }
};

/// The position of a window's first tap, or another tap's offset from the first.
template <int rank>
struct alignas(16) Tap {
  long long offset;
  int position[rank];
};

/// The windows of consecutive output pixels, as rows.
template <int rank>
struct WindowRows {
  const ProductArguments& in;
  Matrix images;
  Tap<rank>* corners;  ///< In shared memory, one for each row.

  /// A position so far outside the image that all of its window's taps are outside too.
  static constexpr int nowhere = 1 << 30;

  __device__ void locate(int row, int pixel) const {
    const bool exists = pixel < in.shape.rows;
    Tap<rank> corner = {};
#pragma unroll
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Slide& slide = in.slides[axis];
      corner.position[axis] = take_digit(pixel, slide.outputs) * slide.stride - slide.padding;
      corner.offset += corner.position[axis] * slide.input_stride;
    }
    corner.offset += pixel * images.row_stride;
    if (!exists) corner.position[0] = nowhere;
    corners[row] = corner;
  }

  __device__ WindowRows from(int row) const { return {in, images, corners + row}; }

  __device__ Tap<rank> column(int k) const {
    const bool exists = k < in.depth;
    Tap<rank> tap = {take_digit(k, in.channels) * images.column_stride, {}};
#pragma unroll
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Slide& slide = in.slides[axis];
      tap.position[axis] = (axis > 0 ? take_digit(k, slide.taps) : k) * slide.dilation;
      tap.offset += tap.position[axis] * slide.input_stride;
    }
    if (!exists) tap.position[0] = nowhere;
    return tap;
  }

  __device__ Element at(int row, const Tap<rank>& tap) const {
    const Tap<rank> corner = corners[row];
    bool is_inside = true;
#pragma unroll
    for (int axis = 0; axis < rank; ++axis) {
      is_inside &= static_cast<unsigned>(corner.position[axis]) + tap.position[axis] <
                   static_cast<unsigned>(in.slides[axis].inputs);
    }
    return {images.data + (tap.offset + corner.offset), is_inside};
  }
};

/// A sum over depths [begin, end) in plain float32, of the terms that `counts`. Where groups were
/// merged, the zeros between them must not turn another group's infinity into NaN.
template <bool merges_groups, class Source, class Columns, class Counts>
__device__ inline float plain_sum(const ProductArguments& in, const Source& a, int row,
                                  const Columns& b, int first_column, int column, int begin,
                                  int end, Counts counts) {
  int group = first_column + column;
  if (merges_groups) take_digit(group, in.group_filters);
  float sum = 0;
#pragma unroll 1
  for (int k = begin; k < end && !is_nan(sum); ++k) {
    if (merges_groups) {
      int tap = k;
      int own_group = take_digit(tap, in.channels);
      take_digit(own_group, in.group_channels);
      if (own_group != group) continue;
    }
    if (counts(k)) sum = fmaf(a.at(row, a.column(k)).value(), b.value(column, k), sum);
  }
  return sum;
}

/// Starts to copy depths from `first_k` on into tiles[count][rows][tile_depth]. With quads, a warp
/// copies whole rows. Without, it copies four depths of eight rows at once, which suits a source
/// that runs either way.
template <int count, int rows, int threads, bool has_quads, class Source>
__device__ inline void start_tiles(float* tiles, const Source& source, int first_k) {
  constexpr int depth = count * tile_depth;
  constexpr int row_step = has_quads ? threads * 4 / depth : 8;
  constexpr int k_step = has_quads ? depth : threads / 8;
  constexpr int copies = (rows + row_step - 1) / row_step;
  static_assert(row_step % 8 == 0 && depth % k_step == 0);
  const unsigned thread = threadIdx.x;
  const unsigned own_row = has_quads ? thread / (depth / 4) : thread % 32 / 4;
  const unsigned own_k = has_quads ? thread % (depth / 4) * 4 : thread / 32 * 4 + thread % 4;
  const Source own = source.from(own_row);
#pragma unroll 1
  for (int pass = 0; pass < depth / k_step; ++pass) {
    const unsigned k = own_k + pass * k_step;
    const auto column = own.column(first_k + k);
    float* place =
        tiles + k / tile_depth * rows * tile_depth + tile_offset(own_row, k % tile_depth);
    const auto is_in_tile = [&](int i) {
      return (i + 1) * row_step <= rows || own_row + i * row_step < rows;
    };
    Element elements[copies];
#pragma unroll
    for (int i = 0; i < copies; ++i) {
      if (is_in_tile(i)) elements[i] = own.at(i * row_step, column);
    }
#pragma unroll
    for (int i = 0; i < copies; ++i) {
      if (!is_in_tile(i)) break;
      start_copy<has_quads ? 4 : 1>(place + i * row_step * tile_depth, elements[i].place.address,
                                    elements[i].exists);
    }
  }
}

}  // namespace tenon::cuda
