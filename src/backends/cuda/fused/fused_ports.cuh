// Several tensors as one port, in which a sample's features follow one another.
#pragma once

#include "device_batch.hpp"

namespace tenon::cuda {

template <class T, int... extents>
using Array = std::conditional_t<is_contiguous != 0, embed::Contiguous<T, (extents * ...)>,
                                 embed::Strided<T, extents...>>;

template <class First, class... More>
struct Arrays {
  First first;
  Arrays<More...> rest;
};
template <class Last>
struct Arrays<Last> {
  Last first;
};

/// A tile lies within one tensor, but a lane may load or store several at once.
template <int head_size, class Head, class Tail>
struct Ports {
  Head head;
  Tail tail;

  template <int size, int first, class Value>
  __device__ void load(Value* own) const {
    constexpr int here = share(size, first);
    if constexpr (here > 0) head.template load<here, first>(own);
    if constexpr (here < size) tail.template load<size - here, after(first + here)>(own + here);
  }

  template <int size, int first, class Value>
  __device__ void store(const Value* own) const {
    constexpr int here = share(size, first);
    if constexpr (here > 0) head.template store<here, first>(own);
    if constexpr (here < size) tail.template store<size - here, after(first + here)>(own + here);
  }

  template <int size, int first, class Warp>
  __device__ auto read(const Warp& warp) const {
    if constexpr (first < head_size) {
      return head.template read<size, first>(warp);
    } else {
      return tail.template read<size, after(first)>(warp);
    }
  }

  template <int first, class Warp, class Source>
  __device__ void write(const Warp& warp, const Source& source) const {
    if constexpr (first < head_size) {
      head.template write<first>(warp, source);
    } else {
      tail.template write<after(first)>(warp, source);
    }
  }

 private:
  /// How many of these features are in the first tensor.
  __device__ static constexpr int share(int size, int first) {
    return first >= head_size ? 0 : size < head_size - first ? size : head_size - first;
  }
  __device__ static constexpr int after(int feature) { return feature - head_size; }
};

template <class Last>
__device__ auto port_of(const Arrays<Last>& arrays, const embed::Samples& samples) {
  return port_of(arrays.first, samples);
}

template <class First, class Next, class... More>
__device__ auto port_of(const Arrays<First, Next, More...>& arrays, const embed::Samples& samples) {
  using Head = decltype(port_of(arrays.first, samples));
  using Tail = decltype(port_of(arrays.rest, samples));
  return Ports<First::size, Head, Tail>{port_of(arrays.first, samples),
                                        port_of(arrays.rest, samples)};
}

}  // namespace tenon::cuda
