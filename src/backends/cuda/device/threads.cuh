// Which items a thread takes, where they are, and how threads combine their results.
#pragma once

#include "arguments.cuh"
#include "instructions.cuh"

// With `__grid_constant__` the arguments stay in constant memory, even when a loop indexes them.
#if __CUDA_ARCH__ >= 700
#define TENON_ARGUMENTS(Type) const __grid_constant__ Type
#else
#define TENON_ARGUMENTS(Type) const Type
#endif

namespace tenon::cuda {

constexpr int threads_a_block = 256;

/// The first call of a kernel that has nothing to do before it reads its operands.
__device__ inline void start_kernel() {
  let_next_kernel_start();
  wait_for_earlier_kernels();
}

__device__ inline int64_t first_item() {
  return blockIdx.x * int64_t{threads_a_block} + threadIdx.x;
}
__device__ inline int64_t item_step() { return gridDim.x * int64_t{threads_a_block}; }

/// Divides `position` by the size, and returns the remainder.
__device__ inline int64_t take_index(int64_t& position, const Extent& extent) {
  // The estimate is the quotient, or one less.
  const int64_t estimate = __umul64hi(position, extent.reciprocal);
  const int64_t rest = position - estimate * extent.size;
  const bool is_short = rest >= extent.size;
  position = estimate + is_short;
  return is_short ? rest - extent.size : rest;
}

/// Where a position of the loops is in each of the first `used` tensors.
template <int used>
struct Offsets {
  template <int tensors>
  __device__ Offsets(const Loops<tensors>& loops, int64_t position) {
#pragma unroll 1
    for (int axis = 0; axis < loops.rank; ++axis) {
      const int64_t index =
          axis + 1 < loops.rank ? take_index(position, loops.extents[axis]) : position;
#pragma unroll
      for (int i = 0; i < used; ++i) at[i] += index * loops.strides[i][axis];
    }
  }
  __device__ int64_t operator[](int tensor) const { return at[tensor]; }

  int64_t at[used] = {};
};

/// Neighbours that one instruction loads or stores.
template <class T, int width>
struct alignas(sizeof(T) * width < 16 ? sizeof(T) * width : 16) Vector {
  T at[width];
};

template <int width, class T>
__device__ Vector<T, width>& vector_at(T* address) {
  return *reinterpret_cast<Vector<T, width>*>(address);
}
template <int width, class T>
__device__ Vector<T, width> vector_at(const T* address) {
  return *reinterpret_cast<const Vector<T, width>*>(address);
}

/// Combines the values of each `lanes` adjacent threads, a power of two, in one fixed order. All
/// the block's threads call it, and each gets its group's result.
template <class T, class Combine>
__device__ T across_lanes(T value, int lanes, Combine combine) {
  for (int distance = 1; distance < lanes && distance < 32; distance *= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  if (lanes <= 32) return value;
  __shared__ T of_warps[threads_a_block / 32];
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  const T* group = of_warps + (threadIdx.x & -lanes) / 32;
  value = group[0];
  for (int warp = 1; warp < lanes / 32; ++warp) value = combine(value, group[warp]);
  return value;
}

}  // namespace tenon::cuda
