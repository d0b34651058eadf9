// `lanes` threads share the trees of one sample and one target.
//
// Given: `identity` and `combine`.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_forest(TENON_ARGUMENTS(ForestArguments) a) {
  start_kernel();
  const int64_t items = a.samples * a.targets.size * a.lanes;
  for (int64_t item = first_item(); item - threadIdx.x < items; item += item_step()) {
    int64_t sample = item / a.lanes;
    const int64_t target = take_index(sample, a.targets);
    const int lane = threadIdx.x % a.lanes;
    float total = identity();
    for (int64_t tree = lane; item < items && tree < a.trees; tree += a.lanes) {
      int64_t position = a.roots[tree];
      for (int level = 0; level < a.depth; ++level) {
        const int64_t* node = a.nodes + 4 * position;
        const float x = a.x[sample * a.x_stride + node[0]];
        const float threshold = a.thresholds[position];
        const int64_t next = node[x <= threshold ? 1 : x > threshold ? 2 : 3];
        if (next == position) break;
        position = next;
      }
      total = combine(total, a.leaves[position * a.targets.size + target]);
    }
    total = across_lanes(total, a.lanes, [](float x, float y) { return combine(x, y); });
    if (item < items && lane == 0) a.result[sample * a.result_stride + target] = total;
  }
}

}  // namespace tenon::cuda
