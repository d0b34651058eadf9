// A warp's product of a 16 x 16 and a 16 x 8 fragment on the tensor cores.
// Setting: arithmetic.
//
// Lane 4 g + t holds depths 4 t to 4 t + 3 of rows g and g + 8 of the left fragment and of column g
// of the right one. The hardware numbers depths differently, but a sum does not mind as long as
// both sides agree, and this way a lane reads whole quads. It gets the sums at (g, 2 t),
// (g, 2 t + 1), (g + 8, 2 t) and (g + 8, 2 t + 1).
//
// A sum is not finite if an operand was not, or overflowed when it was narrowed, but it may be NaN
// where it should be infinite. Callers work such sums out again, plainly.
#pragma once

#include "matrices.cuh"

namespace tenon::cuda {

constexpr auto method = static_cast<Arithmetic>(arithmetic);
constexpr bool is_16_bit = method == Arithmetic::fp16 || method == Arithmetic::bf16;

/// The nearest number with 11 significant bits, by Veltkamp's splitting.
__device__ inline float nearest_tf32(float x) {
  constexpr float shift = 1 << 13;
  return fmaf(x, -shift, fmaf(x, shift, x));
}

/// Gives back what rounding towards zero took from a sum on average, which is the share `loss`.
/// Over many layers that would outgrow the other errors. A whole number or a short fraction is left
/// alone, as it may be exact.
__device__ inline float lifted(float sum, float loss) {
  const bool is_exact = floorf(sum) == sum || (__float_as_uint(sum) & 0xFF) == 0;
  return is_exact ? sum : fmaf(sum, loss, sum);
}

/// A lane's four depths of one row or column, as the tensor cores take them.
struct Narrowed {
  unsigned high[4];
  unsigned low[4];

  Narrowed() = default;
  __device__ explicit Narrowed(const Quad& x) {
#pragma unroll
    for (int i = 0; i < (is_16_bit ? 2 : 4); ++i) {
      if constexpr (method == Arithmetic::fp16) {
        high[i] = pack_fp16(x.at[2 * i], x.at[2 * i + 1]);
      } else if constexpr (method == Arithmetic::bf16) {
        high[i] = pack_bf16(x.at[2 * i], x.at[2 * i + 1]);
      } else {
        const float rounded = nearest_tf32(x.at[i]);
        high[i] = __float_as_uint(rounded);
        low[i] = __float_as_uint(x.at[i] - rounded);
      }
    }
  }
};

__device__ inline void add_tf32_products(float* sums, const unsigned (&upper)[4],
                                         const unsigned (&lower)[4], const unsigned (&column)[4]) {
  mma_tf32(sums, {upper[0], lower[0], upper[1], lower[1]}, {column[0], column[1]});
  mma_tf32(sums, {upper[2], lower[2], upper[3], lower[3]}, {column[2], column[3]});
}

/// `upper` is row g, and `lower` is row g + 8.
__device__ inline void add_products(float* sums, const Narrowed& upper, const Narrowed& lower,
                                    const Narrowed& column) {
  if constexpr (method == Arithmetic::split_tf32) {
    // Tensor cores round each sum towards zero, which adds up over a long depth. So they start from
    // zero and take the small terms first, and the running sum is kept outside them.
    float part[4] = {};
    add_tf32_products(part, upper.low, lower.low, column.high);
    add_tf32_products(part, upper.high, lower.high, column.low);
    add_tf32_products(part, upper.high, lower.high, column.high);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += part[i];
  } else if constexpr (method == Arithmetic::tf32) {
    add_tf32_products(sums, upper.high, lower.high, column.high);
  } else if constexpr (method == Arithmetic::fp16) {
    mma_fp16(sums, {upper.high[0], lower.high[0], upper.high[1], lower.high[1]},
             {column.high[0], column.high[1]});
  } else if constexpr (method == Arithmetic::bf16) {
    mma_bf16(sums, {upper.high[0], lower.high[0], upper.high[1], lower.high[1]},
             {column.high[0], column.high[1]});
  }
}

}  // namespace tenon::cuda
