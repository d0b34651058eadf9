// A thread folds one window, for `width` neighbouring channels.
//
// Given: `identity` and `combine`.
// Settings: width, is_long_sum.
#include "elements.cuh"
#include "summation.hpp"
#include "threads.cuh"

namespace tenon::cuda {

using Channels = Vector<float, width>;

struct PlainTotal {
  float value = identity();

  __device__ void add(float x) { value = combine(value, x); }
  __device__ float total() const { return value; }
};
using Total = std::conditional_t<is_long_sum != 0, embed::LongSum<float>, PlainTotal>;

/// Folds the taps along `axis` and those after it. `starts` are the positions of the first taps.
template <int axis>
__device__ void fold(const PoolArguments& a, const int64_t* starts, const float* x,
                     Total (&totals)[width]) {
  if constexpr (axis == PoolArguments::axes) {
    const Channels next = vector_at<width>(x);
#pragma unroll
    for (int i = 0; i < width; ++i) totals[i].add(next.at[i]);
  } else {
    const WindowAxis& window = a.windows[axis];
    for (int tap = 0; tap < window.taps; ++tap) {
      const int64_t position = starts[axis] + tap * window.dilation;
      if (position >= 0 && position < window.inputs)
        fold<axis + 1>(a, starts, x + position * window.x_stride, totals);
    }
  }
}

extern "C" __global__ void tenon_pool(TENON_ARGUMENTS(PoolArguments) a) {
  start_kernel();
  for (int64_t item = first_item(); item < a.count; item += item_step()) {
    int64_t image = item;
    const int64_t channel = width * take_index(image, a.channels);
    int64_t starts[PoolArguments::axes];
    float* result = a.result + channel;
#pragma unroll
    for (int axis = PoolArguments::axes - 1; axis >= 0; --axis) {
      const WindowAxis& window = a.windows[axis];
      const int64_t output = take_index(image, window.outputs);
      starts[axis] = output * window.stride - window.padding;
      result += output * window.result_stride;
    }
    Total totals[width];
    fold<0>(a, starts, a.x + image * a.x_image + channel, totals);
    Channels total;
#pragma unroll
    for (int i = 0; i < width; ++i) total.at[i] = totals[i].total();
    vector_at<width>(result + image * a.result_image) = total;
  }
}

}  // namespace tenon::cuda
