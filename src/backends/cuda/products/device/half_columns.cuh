// Weights that were rounded to 16 bits, and packed as tiles.
#pragma once

#include "codes.cuh"

namespace tenon::cuda {

/// The columns of one matrix, from some column on.
struct HalfColumns {
  const Half* tiles;
  long long tile_stride;
  int first;
  int count;
  int depth;

  /// The tile with depth k, from the first column on. That must be a multiple of their unit.
  __device__ const Half* tile(int k) const {
    return tiles + k / half_tile_depth * tile_stride + 1LL * first * half_tile_depth;
  }
  __device__ const Half* address(int column, int k) const {
    const int place = tile_column(first + column);
    return tile(k) + 1LL * (place - place % 8 - first) * half_tile_depth +
           half_tile_offset(place % 8, k % half_tile_depth);
  }
  __device__ float value(int column, int k) const {
    return column < count && k < depth ? value_of(*address(column, k)) : 0;
  }
};

/// `right_columns`, for a kernel that may have such tiles.
template <bool are_tiles>
__device__ inline auto columns_of(const ProductArguments& in, int matrix, int first_column) {
  if constexpr (are_tiles) {
    const Half* tiles = static_cast<const Half*>(in.b.data) + matrix * in.b.stack_strides[0];
    return HalfColumns{tiles, in.b.row_stride, first_column, in.shape.columns - first_column,
                       in.depth};
  } else {
    return right_columns(in, matrix, first_column);
  }
}

}  // namespace tenon::cuda
