// Softmax, or with `normalises` a layer norm that is `centred` or not, along rows.
//
// Given: `Element`, a float or a double.
// Settings: normalises, centred.
#include "elements.cuh"
#include "summation.hpp"
#include "threads.cuh"

namespace tenon::cuda {

/// One thread's part of a row. Its first elements stay in registers, and any others are read again.
class RowPart {
 public:
  __device__ RowPart(const Element* row, int64_t length, int lanes)
      : row_(row), length_(length), lanes_(lanes), lane_(threadIdx.x % lanes) {
#pragma unroll
    for (int k = 0; k < held; ++k)
      first_[k] = lane_ + k * lanes < length ? row[lane_ + k * lanes] : 0;
  }

  template <class Visit>
  __device__ void each(Visit visit) const {
#pragma unroll
    for (int k = 0; k < held; ++k) {
      if (lane_ + k * lanes_ < length_) visit(lane_ + k * lanes_, first_[k]);
    }
#pragma unroll 4
    for (int64_t i = lane_ + held * lanes_; i < length_; i += lanes_) visit(i, row_[i]);
  }

  template <class Term>
  __device__ Element sum(Term term) const {
    Element total = 0;
    if (length_ <= int64_t{embed::block_terms} * lanes_) {
      each([&](int64_t, Element x) { total += term(x); });
    } else {
      embed::LongSum<Element> sum;
      each([&](int64_t, Element x) { sum.add(term(x)); });
      total = sum.total();
    }
    return across_lanes(total, lanes_, [](Element a, Element b) { return a + b; });
  }

  /// `visit(i, x, a, b)`, with the elements of two parts of the same length.
  template <class Visit>
  __device__ void each_with(const RowPart& a, const RowPart& b, Visit visit) const {
#pragma unroll
    for (int k = 0; k < held; ++k) {
      if (lane_ + k * lanes_ < length_)
        visit(lane_ + k * lanes_, first_[k], a.first_[k], b.first_[k]);
    }
#pragma unroll 4
    for (int64_t i = lane_ + held * lanes_; i < length_; i += lanes_)
      visit(i, row_[i], a.row_[i], b.row_[i]);
  }

  __device__ Element maximum() const {
    const auto greater = [](Element a, Element b) { return math::maximum(a, b); };
    Element most = -INFINITY;
    each([&](int64_t, Element x) { most = greater(most, x); });
    return across_lanes(most, lanes_, greater);
  }

 private:
  static constexpr int held = 8;

  const Element* row_;
  int64_t length_;
  int lanes_;
  int lane_;
  Element first_[held];
};

extern "C" __global__ void __launch_bounds__(threads_a_block, 16 / sizeof(Element))
    tenon_rows(TENON_ARGUMENTS(RowArguments) a) {
  let_next_kernel_start();
  // A decoder reads a norm's weights once for each token, and they have left the cache by then.
  for (int64_t i = threadIdx.x * 8; normalises && blockIdx.x == 0 && i < a.length;
       i += threads_a_block * 8) {
    prefetch(static_cast<const Element*>(a.scale) + i);
    prefetch(static_cast<const Element*>(a.bias) + i);
  }
  wait_for_earlier_kernels();
  for (int64_t item = first_item(); item - threadIdx.x < a.rows * a.lanes; item += item_step()) {
    const int64_t row = item >> (__ffs(a.lanes) - 1);
    const RowPart part(static_cast<const Element*>(a.x) + row * a.x_stride,
                       row < a.rows ? a.length : 0, a.lanes);
    Element* result = static_cast<Element*>(a.result) + row * a.result_stride;
    if constexpr (normalises) {
      const RowPart scales(static_cast<const Element*>(a.scale), a.length, a.lanes);
      const RowPart biases(static_cast<const Element*>(a.bias), a.length, a.lanes);
      const Element epsilon = *static_cast<const Element*>(a.epsilon);
      const Element mean = centred ? part.sum([](Element x) { return x; }) / a.length : 0;
      const Element variance =
          part.sum([&](Element x) { return (x - mean) * (x - mean); }) / a.length;
      const Element spread = math::square_root(variance + epsilon);
      part.each_with(scales, biases, [&](int64_t i, Element x, Element scale, Element bias) {
        result[i] = (x - mean) / spread * scale + bias;
      });
    } else {
      const Element most = part.maximum();
      const Element factor = 1 / part.sum([&](Element x) { return math::exp(x - most); });
      part.each([&](int64_t i, Element x) { result[i] = math::exp(x - most) * factor; });
    }
  }
}

}  // namespace tenon::cuda
