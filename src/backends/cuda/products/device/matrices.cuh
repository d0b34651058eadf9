// Finding, reading and writing the elements of a stack of matrices, four at a time.
#pragma once

#include "instructions.cuh"
#include "product_arguments.cuh"
#include "product_instructions.cuh"
#include "threads.cuh"

namespace tenon::cuda {

struct alignas(16) Quad {
  float at[4];
};

__device__ inline Quad& quad_at(float* address) { return *reinterpret_cast<Quad*>(address); }
__device__ inline const Quad& quad_at(const float* address) {
  return *reinterpret_cast<const Quad*>(address);
}

__device__ inline void operator+=(Quad& sum, const Quad& term) {
#pragma unroll
  for (int i = 0; i < 4; ++i) sum.at[i] += term.at[i];
}

__device__ inline bool is_nan(float x) { return x != x; }
__device__ inline bool is_finite(float x) { return !is_nan(x * 0.0F); }

/// Divides `n`, and returns the remainder.
__device__ inline int take_digit(int& n, const Divisor& base) {
  const unsigned whole = n;
  const auto high = static_cast<unsigned>(1ULL * whole * base.multiplier >> 32);
  n = static_cast<int>((whole + high) >> base.shift);
  return static_cast<int>(whole) - n * base.value;
}

struct Matrix {
  float* data;
  long long row_stride;
  long long column_stride;
  bool has_quads;

  /// Fixes `has_quads`, for a kernel that knows it at compile time.
  __device__ Matrix with_quads(bool answer) const {
    return {data, row_stride, column_stride, answer};
  }

  __device__ float* address(int row, int column) const {
    return data + row * row_stride + column * column_stride;
  }

  /// From a column that is a multiple of four. It has zeros from column `end` on.
  __device__ Quad read(int row, int column, int end) const {
    Quad quad = {};
    const float* line = data + row * row_stride;
    if (has_quads) {
      if (column < end) quad = quad_at(line + column);
    } else {
      const float* element = line + column * column_stride;
#pragma unroll
      for (int i = 0; i < 4; ++i, element += column_stride) {
        if (column + i < end) quad.at[i] = *element;
      }
    }
    return quad;
  }

  /// For a matrix whose columns are adjacent. It leaves out those from `end` on.
  __device__ void write(int row, int column, int end, const Quad& quad) const {
    float* first = data + row * row_stride + column;
    if (has_quads) {
      if (column < end) quad_at(first) = quad;
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (column + i < end) first[i] = quad.at[i];
      }
    }
  }
};

/// One position in a stack, which picks a matrix from each operand.
class StackIndex {
 public:
  __device__ StackIndex(const StackShape& shape, int matrix) {
#pragma unroll
    for (int axis = 0; axis < stack_rank; ++axis)
      index_[axis] = take_digit(matrix, shape.stack[axis]);
  }

  __device__ Matrix of(const Matrices& stack) const {
    float* data = stack.data;
#pragma unroll
    for (int axis = 0; axis < stack_rank; ++axis) data += index_[axis] * stack.stack_strides[axis];
    return {data, stack.row_stride, stack.column_stride, stack.has_quads};
  }

 private:
  int index_[most_stack_axes];
};

}  // namespace tenon::cuda
