// A matrix product of any type, with a thread for each element of the result.
//
// Given: `Element`.
#include "elements.cuh"
#include "summation.hpp"
#include "threads.cuh"

namespace tenon::cuda {

/// Integers wrap, so their order does not matter.
struct IntegerSum {
  integers::Bits bits = 0;

  __device__ void add_product(integers::Bits a, integers::Bits b) { bits += a * b; }
  __device__ integers::Bits total() const { return bits; }
};

extern "C" __global__ void tenon_plain_product(TENON_ARGUMENTS(PlainProductArguments) a) {
  start_kernel();
  for (int64_t item = first_item(); item < a.loops.count; item += item_step()) {
    const Offsets<4> at(a.loops, item);
    const Element* row = static_cast<const Element*>(a.a) + at[1];
    const Element* column = static_cast<const Element*>(a.b) + at[2];
    using Number = Value<Element>;
    std::conditional_t<is_real<Element>, embed::LongSum<Number>, IntegerSum> sum;
#pragma unroll 8
    for (int64_t k = 0; k < a.depth; ++k)
      sum.add_product(value_of(row[k * a.a_step]), value_of(column[k * a.b_step]));
    const Number bias = value_of(static_cast<const Element*>(a.bias)[at[3]]);
    static_cast<Element*>(a.result)[at[0]] = stored_as<Element>(sum.total() + bias);
  }
}

}  // namespace tenon::cuda
