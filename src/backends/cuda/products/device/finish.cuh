// The last step of every product: the bias, the epilogue and the store.
// Settings: extra_count, and the function `epilogue`.
#pragma once

#include "matrices.cuh"

namespace tenon::cuda {

constexpr int first_extra_operand = 3;

/// epilogue(x[0], x[1], ...). It is all in floats, so it never raises the alarm.
template <class... Taken>
__device__ inline float apply_epilogue(const float (&x)[extra_count + 1], Taken... taken) {
  if constexpr (sizeof...(Taken) > extra_count) {
    return epilogue(Alarm{}, taken...);
  } else {
    return apply_epilogue(x, taken..., x[sizeof...(Taken)]);
  }
}

__device__ inline Matrix extra_of(const ProductArguments& in, const StackIndex& matrix, int extra) {
  return matrix.of(in.finish.extras[extra], is_half(first_extra_operand + extra));
}
__device__ inline Matrix result_of(const ProductArguments& in, const StackIndex& matrix) {
  return matrix.of(in.finish.result, is_half(result_tensor));
}

/// Finishes four adjacent elements. Reading is apart from writing, so that a thread can have the
/// reads for several of these in flight.
class PendingQuad {
 public:
  __device__ void read(const ProductArguments& in, const StackIndex& matrix, int row, int column) {
    operands_[0] = matrix.of(in.finish.bias).read(row, column, in.shape.columns);
#pragma unroll
    for (int i = 0; i < extra_count; ++i)
      operands_[i + 1] = extra_of(in, matrix, i).read(row, column, in.shape.columns);
  }

  __device__ void write(const ProductArguments& in, const StackIndex& matrix, int row, int column,
                        Quad sum) const {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      float x[extra_count + 1];
#pragma unroll
      for (int i = 0; i <= extra_count; ++i) x[i] = operands_[i].at[j];
      x[0] += sum.at[j];
      sum.at[j] = apply_epilogue(x);
    }
    result_of(in, matrix).write(row, column, in.shape.columns, sum);
  }

 private:
  Quad operands_[extra_count + 1];
};

/// The same for one element.
class PendingElement {
 public:
  __device__ void read(const ProductArguments& in, const StackIndex& matrix, int row, int column) {
    x_[0] = *matrix.of(in.finish.bias).at(row, column);
#pragma unroll
    for (int i = 0; i < extra_count; ++i) x_[i + 1] = *extra_of(in, matrix, i).at(row, column);
  }

  __device__ void write(const ProductArguments& in, const StackIndex& matrix, int row, int column,
                        float sum) {
    x_[0] += sum;
    result_of(in, matrix).at(row, column).set(apply_epilogue(x_));
  }

 private:
  float x_[extra_count + 1];
};

/// Where one part of each sum waits for sum_parts.cu.
__device__ inline Matrix part_of(const ProductArguments& in, int part, int matrix) {
  const long long width = (in.shape.columns + 3) / 4 * 4;
  float* first = in.parts + part * in.part_stride + matrix * width * in.shape.rows;
  return {{first, false}, width, 1, true};
}

}  // namespace tenon::cuda
