// How the warps of product.cu multiply the tiles of one stage: plainly, a warp at a time on the
// tensor cores, or four warps together on Hopper's. Each way leaves the same sums in the same
// lanes.
#pragma once

#include "fragments.cuh"
#include "tiles.cuh"

namespace tenon::cuda {

constexpr int threads = 32 * row_warps * column_warps * slices;
constexpr int row_fragments = tile_rows / row_warps / 16;
constexpr int column_fragments = tile_columns / column_warps / 8;
/// The block's sums end in shared memory, as sums[slices][tile_rows][sum_stride].
constexpr int sum_stride = tile_columns + sum_padding;
constexpr bool is_split = method == Arithmetic::split_tf32;

/// Warpgroups read `b` straight from shared memory, so it is rounded there, and the low parts of a
/// split go in a second tile. Each thread takes the quads that it copied.
template <int count = tile_columns* tile_depth / 4 / threads>
__device__ inline void narrow_in_place(float* b) {
  float* own = b + tile_offset(threadIdx.x / 8, threadIdx.x % 8 * 4);
  Quad quads[count];
#pragma unroll
  for (int i = 0; i < count; ++i) quads[i] = quad_at(own + i * threads * 4);
#pragma unroll
  for (int i = 0; i < count; ++i) {
    Quad high;
    Quad low;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      high.at[j] = nearest_tf32(quads[i].at[j]);
      low.at[j] = quads[i].at[j] - high.at[j];
    }
    quad_at(own + i * threads * 4) = high;
    if (is_split) quad_at(own + i * threads * 4 + tile_columns * tile_depth) = low;
  }
}

template <bool by_warpgroup>
class LaneSums {
 public:
  /// For a[slices][tile_rows][tile_depth], b[slices][tile_columns][tile_depth] and any
  /// scales[slices][tile_columns].
  __device__ void add(const float* a, const float* b, const float* scales) {
    scales += slice_ * tile_columns;
    a += (slice_ * tile_rows + first_row_) * tile_depth;
    b += (slice_ * tile_columns + first_column_) * tile_depth;
    if constexpr (by_warpgroup) {
      add_by_warpgroup(a, b, scales);
    } else if constexpr (method == Arithmetic::plain) {
#pragma unroll 1
      for (int k = 0; k < tile_depth; k += 4) add_plainly(a, b, k);
    } else if constexpr (scales_sums) {
      add_codes_by_warp(a, b, scales);
    } else {
      add_by_warp(a, b, 8 * t_);
      add_by_warp(a, b, 8 * t_ + 4);
    }
  }

  /// Returns whether all are finite.
  __device__ bool store(float* sums) const {
    float zero = 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      sums[offset(i)] = sums_[i];
      zero = fmaf(sums_[i], 0.0F, zero);
    }
    return zero == 0;
  }

  /// Replaces each stored sum that is not finite by what float32 arithmetic gives.
  template <class Source, class Columns>
  __device__ void repair(float* sums, const ProductArguments& in, const Source& a, const Columns& b,
                         int first_column, int begin, int end) const {
    const auto is_own = [&](int k) { return (k - begin) / tile_depth % slices == slice_; };
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      if (is_finite(sums[offset(i)])) continue;
      sums[offset(i)] =
          plain_sum<merges_groups>(in, a, row(i), b, first_column, column(i), begin, end, is_own);
    }
  }

 private:
  /// They are sums_[row_fragments][column_fragments][4], each four as fragments.cuh says.
  static constexpr int count = row_fragments * column_fragments * 4;

  __device__ static int row_eighth(int i) { return i / 4 / column_fragments * 2 + i % 4 / 2; }
  __device__ static int column_eighth(int i) { return i / 4 % column_fragments; }
  __device__ int row(int i) const { return first_row_ + 8 * row_eighth(i) + g_; }
  __device__ int column(int i) const {
    return first_column_ + 8 * column_eighth(i) + 2 * t_ + i % 2;
  }
  __device__ int offset(int i) const {
    return (slice_ * tile_rows + row(i)) * sum_stride + column(i);
  }

  /// Depth k of row 8 * eighth + row.
  __device__ static const float* element(const float* tile, int eighth, int row, int k) {
    return tile + tile_offset(row, k) + eighth * 8 * tile_depth;
  }

  __device__ void add_plainly(const float* a, const float* b, int k) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const Quad x = quad_at(element(a, row_eighth(i), g_, k));
      const Quad y = quad_at(element(b, column_eighth(i), 2 * t_ + i % 2, k));
#pragma unroll
      for (int d = 0; d < 4; ++d) sums_[i] = fmaf(x.at[d], y.at[d], sums_[i]);
    }
  }

  __device__ void add_by_warp(const float* a, const float* b, int k) {
    Narrowed columns[column_fragments];
#pragma unroll
    for (int j = 0; j < column_fragments; ++j) columns[j] = Narrowed(quad_at(element(b, j, g_, k)));
#pragma unroll
    for (int i = 0; i < row_fragments; ++i) {
      const Narrowed upper(quad_at(element(a, 2 * i, g_, k)));
      const Narrowed lower(quad_at(element(a, 2 * i + 1, g_, k)));
#pragma unroll
      for (int j = 0; j < column_fragments; ++j)
        add_products(sums_ + (i * column_fragments + j) * 4, upper, lower, columns[j]);
    }
  }

  __device__ void add_codes_by_warp(const float* a, const float* b, const float* scales) {
    float parts[count] = {};
#pragma unroll
    for (int k = 8 * t_, pass = 0; pass < 2; ++pass, k += 4) {
#pragma unroll
      for (int i = 0; i < row_fragments; ++i) {
        const Narrowed upper(quad_at(element(a, 2 * i, g_, k)));
        const Narrowed lower(quad_at(element(a, 2 * i + 1, g_, k)));
#pragma unroll
        for (int j = 0; j < column_fragments; ++j) {
          const auto codes = vector_at<4>(reinterpret_cast<const unsigned*>(element(b, j, g_, k)));
          float* part = parts + (i * column_fragments + j) * 4;
          add_tf32_products(part, upper.low, lower.low, codes.at);
          add_tf32_products(part, upper.high, lower.high, codes.at);
        }
      }
    }
    add_scaled(parts, scales);
  }

  __device__ void add_scaled(const float (&parts)[count], const float* scales) {
#pragma unroll
    for (int i = 0; i < count; ++i)
      sums_[i] = fmaf(parts[i], vector_at<2>(scales + column(i - i % 2)).at[i % 2], sums_[i]);
  }

  /// A split is summed as in `add_products`, a whole stage at a time.
  __device__ void add_by_warpgroup(const float* a, const float* b, const float* scales) {
    constexpr int steps = tile_depth / 8;
    Narrowed rows[steps];
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const int k = 8 * step + t_;
      rows[step] = Narrowed(Quad{{*element(a, 0, g_, k), *element(a, 1, g_, k),
                                  *element(a, 0, g_, k + 4), *element(a, 1, g_, k + 4)}});
      hold_in_registers(rows[step].high);
      if (is_split) hold_in_registers(rows[step].low);
    }

    float parts[count];
    float(&target)[count] = is_split ? parts : sums_;
    begin_warpgroup_products();
#pragma unroll
    for (int term = is_split ? 0 : 2; term < 3; ++term) {  // low high, high low, high high
      if (scales_sums && term == 1) continue;
#pragma unroll
      for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int column = 0; column < tile_columns; column += 64) {
          const int offset = ((term == 1 ? tile_columns : 0) + column) * tile_depth + 8 * step;
          warpgroup_mma_tf32(target + column / 2, term == 0 ? rows[step].low : rows[step].high, b,
                             offset, term + step > 0);
        }
      }
    }
    end_warpgroup_products();
    hold_in_registers(target);
    if constexpr (scales_sums) return add_scaled(parts, scales);
#pragma unroll
    for (int i = 0; is_split && i < count; ++i) sums_[i] += parts[i];
  }

  const int g_ = threadIdx.x % 32 / 4;
  const int t_ = threadIdx.x % 4;
  const int first_column_ = threadIdx.x / 32 % column_warps * (tile_columns / column_warps);
  const int first_row_ = threadIdx.x / 32 / column_warps % row_warps * (tile_rows / row_warps);
  const int slice_ = slices == 1 ? 0 : threadIdx.x / 32 / column_warps / row_warps;
  float sums_[count] = {};
};

}  // namespace tenon::cuda
