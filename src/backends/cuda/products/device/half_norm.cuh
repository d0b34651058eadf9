// The layer norm of a finished tile of half_product.cu, which has whole rows of whole octets. Four
// adjacent lanes hold each row.
#pragma once

#include "half_finish.cuh"

namespace tenon::cuda {

__device__ inline void prefetch_norm(const NormArguments& weights, int columns) {
  const int column = 32 * team_thread();
  if (column >= columns) return;
  prefetch(weights.scale + column);
  prefetch(weights.bias + column);
  prefetch(weights.epsilon);
}

template <class Term>
__device__ inline float mean_of_row(HalfSums& x, int own_row, int columns, Term term) {
  float total = 0;
#pragma unroll
  for (int octet = 0; octet < HalfSums::octets; ++octet) {
    float part = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) part += term(x.at(own_row, octet, i));
    if (HalfSums::column(octet) < columns) total += part;
  }
  total += __shfl_xor_sync(~0U, total, 1);
  total += __shfl_xor_sync(~0U, total, 2);
  return total / columns;
}

__device__ inline void normalise_tile(const HalfProductArguments& arguments, const Job& job,
                                      HalfSums& x) {
  const NormArguments& in = arguments.norm;
  const StackShape& shape = arguments.product.shape;
  const float epsilon = *in.epsilon;
  float means[HalfSums::rows] = {};
  float factors[HalfSums::rows];
#pragma unroll
  for (int own_row = 0; own_row < HalfSums::rows; ++own_row) {
    float& mean = means[own_row];
    if (static_cast<Norm>(following_norm) == Norm::centred)
      mean = mean_of_row(x, own_row, shape.columns, [](float y) { return y; });
    const float variance =
        mean_of_row(x, own_row, shape.columns, [&](float y) { return (y - mean) * (y - mean); });
    factors[own_row] = 1 / math::square_root(variance + epsilon);
  }
  const Matrix result{{in.result.data, is_half(norm_tensor)}, in.result.row_stride, 1, true};
#pragma unroll
  for (int octet = 0; octet < HalfSums::octets; ++octet) {
    const int column = HalfSums::column(octet);
    const int first = min(column, shape.columns - 8);
    const Quad scales[] = {quad_at(in.scale + first), quad_at(in.scale + first + 4)};
    const Quad biases[] = {quad_at(in.bias + first), quad_at(in.bias + first + 4)};
#pragma unroll
    for (int own_row = 0; own_row < HalfSums::rows; ++own_row) {
      float y[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const float standard = (x.at(own_row, octet, i) - means[own_row]) * factors[own_row];
        y[i] = fmaf(standard, scales[i / 4].at[i % 4], biases[i / 4].at[i % 4]);
      }
      const int row = job.first_row + HalfSums::row(own_row);
      Octet<norm_tensor>::write(result, row, column, row < shape.rows ? shape.columns : 0, y);
    }
  }
}

}  // namespace tenon::cuda
