// Finding, reading and writing the elements of a stack of matrices, four at a time.
//
// Given: `halves`, and their type `Half`.
#pragma once

#include "elements.cuh"
#include "product_arguments.cuh"
#include "product_instructions.cuh"
#include "threads.cuh"

namespace tenon::cuda {

struct alignas(16) Quad {
  float at[4];
};

__device__ inline Quad& quad_at(void* address) { return *static_cast<Quad*>(address); }
__device__ inline const Quad& quad_at(const void* address) {
  return *static_cast<const Quad*>(address);
}

/// For the position of an operand, or `result_tensor`.
__device__ constexpr bool is_half(int tensor) { return (halves >> tensor & 1) != 0; }

__device__ inline void operator+=(Quad& sum, const Quad& term) {
#pragma unroll
  for (int i = 0; i < 4; ++i) sum.at[i] += term.at[i];
}

constexpr bool is_bfloat = std::is_same_v<Half, element::bfloat16>;

/// sums[8] += a b over a warp, for 16 rows, 16 columns and 16 depths of halves.
__device__ inline void mma_16_columns(float* sums, const unsigned (&a)[4], const unsigned (&b)[4]) {
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if constexpr (is_bfloat) {
      mma_bf16(sums + 4 * i, a, {b[2 * i], b[2 * i + 1]});
    } else {
      mma_fp16(sums + 4 * i, a, {b[2 * i], b[2 * i + 1]});
    }
  }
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

/// Points to floats, or to halves that it gives as floats. The compiler always knows which.
struct Pointer {
  void* address;
  bool is_half;

  __device__ void operator+=(long long count) {
    if (is_half) {
      address = static_cast<Half*>(address) + count;
    } else {
      address = static_cast<float*>(address) + count;
    }
  }
  __device__ Pointer operator+(long long count) const {
    Pointer moved{address, is_half};
    moved += count;
    return moved;
  }

  __device__ float operator*() const {
    return is_half ? value_of(*static_cast<Half*>(address)) : *static_cast<float*>(address);
  }
  __device__ void set(float x) const {
    if (is_half) {
      *static_cast<Half*>(address) = stored_as<Half>(x);
    } else {
      *static_cast<float*>(address) = x;
    }
  }

  /// A quad in two steps, so that its load need not be waited for at once. Zero bits give zeros.
  __device__ Vector<unsigned, 4> quad_bits() const {
    const auto* words = static_cast<const unsigned*>(address);
    if (!is_half) return vector_at<4>(words);
    const auto pairs = vector_at<2>(words);
    return {{pairs.at[0], pairs.at[1]}};
  }
  __device__ static Quad quad_of(const Vector<unsigned, 4>& bits, bool are_halves) {
    Quad quad;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      quad.at[i] = are_halves ? of_pair<Half>(bits.at[i / 2], i % 2) : __uint_as_float(bits.at[i]);
    return quad;
  }
  __device__ Quad quad() const { return quad_of(quad_bits(), is_half); }
  __device__ void set(const Quad& x) const {
    // Cards before sm_80 have no halves, and refuse `pair_of` even where it is never reached.
    if (halves != 0 && is_half) {
      vector_at<2>(static_cast<unsigned*>(address)) = {
          {pair_of<Half>(x.at[0], x.at[1]), pair_of<Half>(x.at[2], x.at[3])}};
    } else {
      quad_at(address) = x;
    }
  }
};

struct Matrix {
  Pointer data;
  long long row_stride;
  long long column_stride;
  bool has_quads;

  /// Fixes `has_quads`, for a kernel that knows it at compile time.
  __device__ Matrix with_quads(bool answer) const {
    return {data, row_stride, column_stride, answer};
  }

  __device__ Pointer at(int row, int column) const {
    return data + (row * row_stride + column * column_stride);
  }

  /// From a column that is a multiple of four. It has zeros from column `end` on.
  __device__ Quad read(int row, int column, int end) const {
    Quad quad = {};
    const Pointer line = data + row * row_stride;
    if (has_quads && data.is_half) {
      Vector<unsigned, 4> bits = {};
      if (column < end) bits = (line + column).quad_bits();
      quad = Pointer::quad_of(bits, true);
    } else if (has_quads) {
      // Through bits, a move would follow each load, and no two loads would be in flight at once.
      if (column < end) quad = quad_at((line + column).address);
    } else {
      Pointer element = line + column * column_stride;
#pragma unroll
      for (int i = 0; i < 4; ++i, element += column_stride) {
        if (column + i < end) quad.at[i] = *element;
      }
    }
    return quad;
  }

  /// For a matrix whose columns are adjacent. It leaves out those from `end` on.
  __device__ void write(int row, int column, int end, const Quad& quad) const {
    const Pointer first = data + (row * row_stride + column);
    if (has_quads) {
      if (column < end) first.set(quad);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (column + i < end) (first + i).set(quad.at[i]);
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

  __device__ Matrix of(const Matrices& stack, bool has_halves = false) const {
    Pointer data{stack.data, has_halves};
#pragma unroll
    for (int axis = 0; axis < stack_rank; ++axis) data += index_[axis] * stack.stack_strides[axis];
    return {data, stack.row_stride, stack.column_stride, stack.has_quads};
  }

 private:
  int index_[most_stack_axes];
};

}  // namespace tenon::cuda
