// Each lane folds every `lanes`-th term, and a tree then combines the lanes.
//
// Given: `Element`, `Result`, `identity` and `combine`. With `finds_position` the result is the
// position of the first extreme. Otherwise a thread may take `width` adjacent results.
// Settings: finds_position, width.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

struct Total {
  Value<Element> values[width];
  int64_t position;

  __device__ static Total of_nothing(int64_t position) {
    Total total{{}, position};
#pragma unroll
    for (auto& value : total.values) value = identity();
    return total;
  }

  __device__ static Total of(const Element* terms, int64_t position) {
    const Vector<Element, width> loaded = vector_at<width>(terms);
    Total total{{}, position};
#pragma unroll
    for (int i = 0; i < width; ++i) total.values[i] = value_of(loaded.at[i]);
    return total;
  }

  __device__ void take(const Total& other) {
#pragma unroll
    for (int i = 0; i < width; ++i) {
      const Value<Element> both = combine(values[i], other.values[i]);
      const auto is_both = [&](auto x) { return !precedes(x, both) && !precedes(both, x); };
      if (finds_position && is_both(other.values[i]) &&
          (!is_both(values[i]) || other.position < position))
        position = other.position;
      values[i] = both;
    }
  }
};

extern "C" __global__ void tenon_reduce(TENON_ARGUMENTS(ReduceArguments) a) {
  start_kernel();
  __shared__ Total totals[threads_a_block];
  const int results = threads_a_block / a.lanes;
  const int lane = a.are_lanes_adjacent ? threadIdx.x % a.lanes : threadIdx.x / results;
  const int slot = a.are_lanes_adjacent ? threadIdx.x / a.lanes : threadIdx.x % results;
  const int64_t begin = blockIdx.y * a.part;
  const int64_t end = integers::minimum(begin + a.part, a.reduced.count);

  for (int64_t first = blockIdx.x * int64_t{results}; first < a.kept.count;
       first += gridDim.x * int64_t{results}) {
    const bool exists = first + slot < a.kept.count;
    const Offsets<2> at(a.kept, exists ? first + slot : 0);
    const Element* x = static_cast<const Element*>(a.x) + at[1];
    Total total = Total::of_nothing(a.reduced.count);
    if (exists && a.reduced.rank == 1) {
#pragma unroll 8
      for (int64_t i = begin + lane; i < end; i += a.lanes)
        total.take(Total::of(x + i * a.reduced.strides[0][0], i));
    } else if (exists) {
      for (int64_t i = begin + lane; i < end; i += a.lanes)
        total.take(Total::of(x + Offsets<1>(a.reduced, i)[0], i));
    }
    for (int half = a.lanes / 2; half > 0; half /= 2) {
      totals[threadIdx.x] = total;
      __syncthreads();
      if (lane < half)
        total.take(totals[threadIdx.x + half * (a.are_lanes_adjacent ? 1 : results)]);
      __syncthreads();
    }
    if (!exists || lane > 0) continue;
    if constexpr (finds_position) {
      static_cast<int64_t*>(a.result)[at[0]] = total.position;
    } else {
      Result* result = static_cast<Result*>(a.result) + (at[0] + blockIdx.y * a.part_stride);
#pragma unroll
      for (int i = 0; i < width; ++i)
        result[i * a.result_step] = stored_as<Result>(total.values[i]);
    }
  }
}

}  // namespace tenon::cuda
