// A weighted sum of a few positions along one axis, for `width` neighbours at once.
//
// Settings: width.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_resample(TENON_ARGUMENTS(ResampleArguments) a) {
  start_kernel();
  for (int64_t item = first_item(); item < a.loops.count; item += item_step()) {
    const Offsets<3> at(a.loops, item);
    Vector<float, width> total{};
    for (int tap = 0; tap < a.taps; ++tap) {
      const float weight = a.weights[at[2] + tap];
      if (weight == 0) continue;
      const auto x = vector_at<width>(a.x + at[1] + a.positions[at[2] + tap] * a.step);
#pragma unroll
      for (int i = 0; i < width; ++i) total.at[i] = math::mul_add(x.at[i], weight, total.at[i]);
    }
    vector_at<width>(a.result + at[0]) = total;
  }
}

}  // namespace tenon::cuda
