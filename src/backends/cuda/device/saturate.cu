// Multiply-adds that wait for nothing, to measure the peak rate. The argument is where to write.
//
// Settings: chains, trips.
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_saturate(float* result) {
  start_kernel();
  float totals[chains];
  for (int i = 0; i < chains; ++i) totals[i] = threadIdx.x + i;
#pragma unroll 16
  for (int trip = 0; trip < trips; ++trip) {
    for (float& total : totals) total = fmaf(total, 0.5F, 1);
  }
  float sum = 0;
  for (const float total : totals) sum += total;
  result[first_item()] = sum;
}

}  // namespace tenon::cuda
