// From the shapes and strides of a launch to the loop nests that kernels walk.
#pragma once

#include <bit>

#include "backends/cuda/device/arguments.cuh"
#include "base/function_ref.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {

inline Extent extent_of(int64_t size) {
  return {size, UINT64_MAX / static_cast<uint64_t>(std::max<int64_t>(size, 1))};
}

/// The first `tensors` strides are those of the kernel's tensors.
template <int tensors>
Loops<tensors> loops_over(const Dims& shape, std::span<const Dims> strides) {
  Loops<tensors> loops{element_count(shape), static_cast<int>(shape.size()), {}, {}};
  for (int loop = 0; loop < loops.rank; ++loop) {
    const size_t axis = loops.rank - 1 - loop;
    loops.extents[loop] = extent_of(shape[axis]);
    for (size_t i = 0; i < strides.size(); ++i) loops.strides[i][loop] = strides[i][axis];
  }
  return loops;
}

/// Like `loops_over`, but with loops merged where possible, and in the first tensor's order.
template <int tensors>
Loops<tensors> simplest_loops(Dims shape, std::array<Dims, size_t{tensors}> strides) {
  simplify_loops(shape, strides, 1);
  return loops_over<tensors>(shape, strides);
}

/// How many neighbours a thread takes where it can. Four floats are the widest load.
inline constexpr int vector_width = 4;

/// Whether a tensor's elements along the innermost loop come in aligned vectors.
template <int tensors>
bool has_vectors(const Loops<tensors>& loops, int tensor, const TensorView& view,
                 int width = vector_width) {
  const int64_t* strides = loops.strides[tensor];
  const size_t alignment = std::min<size_t>(16, width * byte_width(view.type));
  return loops.extents[0].size % width == 0 && strides[0] == 1 &&
         reinterpret_cast<std::uintptr_t>(view.data) % alignment == 0 &&
         std::all_of(strides + 1, strides + loops.rank,
                     [width](int64_t stride) { return stride % width == 0; });
}

/// The most neighbours of which `fits`: 16 bytes if they are of 16 bits, or else four, or one.
inline int widest_that(ElementType type, FunctionRef<bool(int width)> fits) {
  if (byte_width(type) == 2 && fits(2 * vector_width)) return 2 * vector_width;
  return fits(vector_width) ? vector_width : 1;
}

/// How many neighbours along the last axis a thread can take of each tensor at once. That is 16
/// bytes of the first where the sizes and the addresses allow it, or else four, or one.
inline int widest_vectors(std::span<const TensorView> tensors) {
  for (const int width : {static_cast<int>(16 / byte_width(tensors[0].type)), vector_width}) {
    const auto fits = [width](const TensorView& x) {
      const Dims strides = broadcast_strides(x.shape, x.strides);
      const size_t alignment = std::min<size_t>(16, width * byte_width(x.type));
      return x.shape.back() % width == 0 && strides.back() == 1 &&
             reinterpret_cast<std::uintptr_t>(x.data) % alignment == 0 &&
             std::all_of(strides.begin(), strides.end() - 1,
                         [&](int64_t stride) { return stride % width == 0; });
    };
    if (std::ranges::all_of(tensors, fits)) return width;
  }
  return 1;
}

/// Makes the innermost loop count vectors.
template <int tensors>
void count_vectors(Loops<tensors>& loops, int width = vector_width) {
  loops.count /= width;
  loops.extents[0] = extent_of(loops.extents[0].size / width);
  for (auto& strides : loops.strides) strides[0] *= width;
}

/// The power of two, up to `most`, that leaves each thread about `each` of `terms`.
inline int lanes_for(int64_t terms, int64_t each, int most) {
  const auto wanted = static_cast<unsigned>(std::min<int64_t>(ceil_divide(terms, each), most));
  return static_cast<int>(std::bit_ceil(wanted));
}

}  // namespace tenon::cuda
