// Running totals. Each of a line's `lanes` threads totals one stretch, and then goes over it again,
// starting from the total of the stretches before.
//
// Given: `Element`, and `identity` and `combine` over `Total`, which may be wider.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_scan(TENON_ARGUMENTS(ScanArguments) a) {
  start_kernel();
  __shared__ Value<Total> totals[threads_a_block];
  const int lane = threadIdx.x % a.lanes;
  const int64_t stretch = (a.length + a.lanes - 1) / a.lanes;
  for (int64_t item = first_item(); item - threadIdx.x < a.lines.count * a.lanes;
       item += item_step()) {
    const int64_t line = item / a.lanes;
    const int64_t begin = lane * stretch;
    const int64_t end = line < a.lines.count ? integers::minimum(begin + stretch, a.length) : 0;
    const Offsets<2> at(a.lines, line);
    const Element* x = static_cast<const Element*>(a.x) + at[1];
    Value<Total> total = identity();
    if (a.lanes > 1) {
      for (int64_t i = begin; i < end; ++i) total = combine(total, value_of(x[i * a.x_step]));
      __syncthreads();
      totals[threadIdx.x] = total;
      __syncthreads();
      total = identity();
      for (int before = lane; before > 0; --before)
        total = combine(total, totals[threadIdx.x - before]);
    }
    for (int64_t i = begin; i < end; ++i) {
      total = combine(total, value_of(x[i * a.x_step]));
      static_cast<Element*>(a.result)[at[0] + i * a.result_step] = stored_as<Element>(total);
    }
  }
}

}  // namespace tenon::cuda
