// Whether two strided arrays share memory, so that writing one would change the other.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::embed {

/// Element (i, j, ...) is `width * (i * strides[0] + j * strides[1] + ...)` bytes from `data`.
struct StridedMemory {
  const void* data;
  std::int64_t width;
  std::size_t rank;
  const std::int64_t* shape;
  const std::int64_t* strides;
};

/// The addresses from `first` on. They are unsigned so that senseless strides wrap.
struct ByteRange {
  std::uint64_t first;
  std::uint64_t length;
};

inline std::uint64_t step_bytes(const StridedMemory& array, std::size_t axis) {
  const auto stride = static_cast<std::uint64_t>(array.strides[axis]);
  return (array.strides[axis] < 0 ? 0 - stride : stride) * static_cast<std::uint64_t>(array.width);
}

/// What the array spans. With a `period`, the axes that step by whole periods are left out.
inline ByteRange range_of(const StridedMemory& array, std::uint64_t period = 0) {
  ByteRange range{reinterpret_cast<std::uintptr_t>(array.data),
                  static_cast<std::uint64_t>(array.width)};
  for (std::size_t axis = 0; axis < array.rank; ++axis) {
    if (array.shape[axis] <= 0) return {0, 0};
    const std::uint64_t step = step_bytes(array, axis);
    if (period != 0 && step % period == 0) continue;
    const std::uint64_t reach = step * static_cast<std::uint64_t>(array.shape[axis] - 1);
    range.length += reach;
    if (array.strides[axis] < 0) range.first -= reach;
  }
  return range;
}

/// False only if they share no byte. It recognises arrays that lie apart, and arrays that
/// interleave, such as two fields of an array of records.
inline bool may_overlap(const StridedMemory& a, const StridedMemory& b) {
  const ByteRange all_a = range_of(a);
  const ByteRange all_b = range_of(b);
  if (all_a.first >= all_b.first + all_b.length || all_b.first >= all_a.first + all_a.length)
    return false;
  for (std::size_t axis = 0; axis < a.rank; ++axis) {
    const std::uint64_t period = step_bytes(a, axis);
    if (period == 0) continue;
    const ByteRange in_a = range_of(a, period);
    const ByteRange in_b = range_of(b, period);
    const std::uint64_t gap = (in_b.first % period + period - in_a.first % period) % period;
    if (in_a.length <= gap && in_b.length <= period - gap) return false;
  }
  return true;
}

}  // namespace tenon::embed
