// The scalar functions for a result that is rounded to 16 bits. The activations here have a
// relative error below 1e-4, and take about half the instructions. The rest are those of `math`.
#pragma once

#include "math.hpp"
#include "quick.hpp"

namespace tenon::brief {

using namespace math;
using Number = Quick<Care::full>;

// clang-format off
__device__ inline float relu(float x) { return math::relu(Number(x)).value; }
__device__ inline float erf(float x) { return math::erf(Number(x)).value; }
__device__ inline float tanh(float x) { return math::tanh(Number(x)).value; }
__device__ inline float sigmoid(float x) { return math::sigmoid(Number(x)).value; }
__device__ inline float silu(float x) { return math::silu(Number(x)).value; }
__device__ inline float gelu_tanh(float x) { return math::gelu_tanh(Number(x)).value; }
// clang-format on

/// The polynomial is the binary logarithm of the normal distribution's tail, fitted up to 6. Beyond
/// that it keeps falling.
__device__ inline float gelu(float x) {
  const float tail =
      ptx::exp2(polynomial(fabsf(x), -1, -1.15115678, -0.458809972, -0.0534988493, 0.0082276687,
                           -0.000846925424, 4.96857065e-5, -1.18742514e-6));
  return x * (x > 0 ? 1 - tail : tail);
}

}  // namespace tenon::brief
