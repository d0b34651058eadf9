// A thread folds one window, for `width` neighbouring channels.
//
// Given: `Element`, `Result`, `identity` and `combine`.
// Settings: width, is_long_sum, patch_rows, patch_columns (the taps of a small window, or else 0).
#include "elements.cuh"
#include "summation.hpp"
#include "threads.cuh"

namespace tenon::cuda {

struct PlainTotal {
  float value = identity();

  __device__ void add(float x) { value = combine(value, x); }
  __device__ float total() const { return value; }
};
using Total = std::conditional_t<is_long_sum != 0, embed::LongSum<float>, PlainTotal>;

/// Folds the taps along `axis` and those after it. `starts` are the positions of the first taps.
template <int axis>
__device__ void fold(const PoolArguments& a, const int64_t* starts, const Element* x,
                     Total (&totals)[width]) {
  if constexpr (axis == PoolArguments::axes) {
    const auto next = vector_at<width>(x);
#pragma unroll
    for (int i = 0; i < width; ++i) totals[i].add(value_of(next.at[i]));
  } else {
    const WindowAxis& window = a.windows[axis];
    for (int tap = 0; tap < window.taps; ++tap) {
      const int64_t position = starts[axis] + tap * window.dilation;
      if (position >= 0 && position < window.inputs)
        fold<axis + 1>(a, starts, x + position * window.x_stride, totals);
    }
  }
}

/// The same for a small window over the last two axes. All its loads are in flight at once.
__device__ inline void fold_patch(const PoolArguments& a, const int64_t* starts, const Element* x,
                                  Total (&totals)[width]) {
  constexpr int count = patch_rows * patch_columns;
  const WindowAxis& down = a.windows[1];
  const WindowAxis& along = a.windows[2];
  Vector<Element, width> taps[count > 0 ? count : 1];
  bool is_inside[count > 0 ? count : 1];
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const int64_t row = starts[1] + i / max(patch_columns, 1) * down.dilation;
    const int64_t column = starts[2] + i % max(patch_columns, 1) * along.dilation;
    is_inside[i] = row >= 0 && row < down.inputs && column >= 0 && column < along.inputs;
    if (is_inside[i]) taps[i] = vector_at<width>(x + row * down.x_stride + column * along.x_stride);
  }
#pragma unroll
  for (int i = 0; i < count * width; ++i) {
    if (is_inside[i / width]) totals[i % width].add(value_of(taps[i / width].at[i % width]));
  }
}

extern "C" __global__ void tenon_pool(TENON_ARGUMENTS(PoolArguments) a) {
  start_kernel();
  for (int64_t item = first_item(); item < a.count; item += item_step()) {
    int64_t image = item;
    const int64_t channel = width * take_index(image, a.channels);
    int64_t starts[PoolArguments::axes];
    Result* result = static_cast<Result*>(a.result) + channel;
#pragma unroll
    for (int axis = PoolArguments::axes - 1; axis >= 0; --axis) {
      const WindowAxis& window = a.windows[axis];
      const int64_t output = take_index(image, window.outputs);
      starts[axis] = output * window.stride - window.padding;
      result += output * window.result_stride;
    }
    Total totals[width];
    const Element* x = static_cast<const Element*>(a.x) + image * a.x_image + channel;
    if (patch_rows > 0) {
      fold_patch(a, starts, x, totals);
    } else {
      fold<0>(a, starts, x, totals);
    }
    Vector<Result, width> total;
#pragma unroll
    for (int i = 0; i < width; ++i) total.at[i] = stored_as<Result>(totals[i].total());
    vector_at<width>(result + image * a.result_image) = total;
  }
}

}  // namespace tenon::cuda
