// result = evaluate(operands...) at each element.
//
// Given: `Result`, `Operands` and `evaluate`. A thread takes `width` neighbours, and an operand
// whose bit is set in `repeated` has one element for them all.
// Settings: width, repeated.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

template <class T, bool is_repeated>
struct Neighbours {
  __device__ Neighbours(const void* data, int64_t offset)
      : elements(vector_at < is_repeated ? 1 : width > (static_cast<const T*>(data) + offset)) {}
  __device__ auto operator[](int i) const { return value_of(elements.at[is_repeated ? 0 : i]); }

  Vector<T, is_repeated ? 1 : width> elements;
};

/// Loads the operands that are still in the list, and then computes.
template <int count, class... Loaded>
__device__ void apply(const MapArguments& a, const Offsets<count>& at, Types<>,
                      const Loaded&... operands) {
  Vector<Result, width> results;
#pragma unroll
  for (int i = 0; i < width; ++i)
    results.at[i] = stored_as<Result>(evaluate(a.alarm, operands[i]...));
  vector_at<width>(static_cast<Result*>(a.data[0]) + at[0]) = results;
}

template <int count, class Next, class... Rest, class... Loaded>
__device__ void apply(const MapArguments& a, const Offsets<count>& at, Types<Next, Rest...>,
                      const Loaded&... operands) {
  constexpr int tensor = 1 + sizeof...(Loaded);
  apply(a, at, Types<Rest...>(), operands...,
        Neighbours<Next, (repeated >> tensor & 1) != 0>(a.data[tensor], at[tensor]));
}

template <class... T>
__device__ void map(const MapArguments& a, Types<T...> types) {
  for (int64_t item = first_item(); item < a.loops.count; item += item_step())
    apply(a, Offsets<1 + sizeof...(T)>(a.loops, item), types);
}

extern "C" __global__ void tenon_map(TENON_ARGUMENTS(MapArguments) a) {
  start_kernel();
  map(a, Operands());
}

}  // namespace tenon::cuda
