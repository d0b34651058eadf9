// Softmax, or with `normalises` a layer norm that is `centred` or not, along rows. So many `lanes`
// share a row, and each takes `width` neighbours at a time.
//
// Given: `Element` and `Result`.
// Settings: normalises, centred, width, lanes, held.
#include "elements.cuh"
#include "summation.hpp"
#include "threads.cuh"

namespace tenon::cuda {

using Number = Value<Element>;

/// One thread's part of a row. Its first `count` vectors stay in registers, and any others are read
/// again.
template <class T, int count = held>
class RowPart {
 public:
  __device__ RowPart(const void* row, int64_t length)
      : row_(static_cast<const T*>(row)), length_(length) {
#pragma unroll
    for (int k = 0; k < count; ++k) {
      if (start_of(k) < length) first_[k] = vector_at<width>(row_ + start_of(k));
    }
  }

  /// `visit(start, vector, others...)`, with the vectors of other parts of the same length.
  template <class Visit, class... Others>
  __device__ void each_vector(Visit visit, const Others&... others) const {
#pragma unroll
    for (int k = 0; k < held; ++k) {
      if (start_of(k) < length_) visit(start_of(k), first_[k], others.vector(k)...);
    }
    if (lanes < threads_a_block) return;
#pragma unroll 2
    for (int64_t i = start_of(held); i < length_; i += lanes * width)
      visit(i, vector_at<width>(row_ + i), vector_at<width>(others.row_ + i)...);
  }

  template <class Visit>
  __device__ void each(Visit visit) const {
    each_vector([&](int64_t, const Vector<T, width>& x) {
#pragma unroll
      for (const T element : x.at) visit(value_of(element));
    });
  }

  /// result[i] = function(row[i], others[i]...)
  template <class Function, class... Others>
  __device__ void write(Result* result, Function function, const Others&... others) const {
    const auto write_vector = [&](int64_t start, const auto&... x) {
      Vector<Result, width> y;
#pragma unroll
      for (int i = 0; i < width; ++i) y.at[i] = stored_as<Result>(function(value_of(x.at[i])...));
      vector_at<width>(result + start) = y;
    };
    each_vector(write_vector, others...);
  }

  template <class Term>
  __device__ Number sum(Term term) const {
    Number total = 0;
    if (lanes < threads_a_block || length_ <= int64_t{embed::block_terms} * lanes) {
      each([&](Number x) { total += term(x); });
    } else {
      embed::LongSum<Number> sum;
      each([&](Number x) { sum.add(term(x)); });
      total = sum.total();
    }
    return across_lanes(total, lanes, [](Number a, Number b) { return a + b; });
  }

  __device__ Number maximum() const {
    const auto greater = [](Number a, Number b) { return math::maximum(a, b); };
    Number most = -INFINITY;
    each([&](Number x) { most = greater(most, x); });
    return across_lanes(most, lanes, greater);
  }

 private:
  template <class, int>
  friend class RowPart;

  __device__ static int start_of(int k) { return (threadIdx.x % lanes + k * lanes) * width; }
  __device__ Vector<T, width> vector(int k) const {
    return k < count ? first_[k % count] : vector_at<width>(row_ + start_of(k));
  }

  const T* row_;
  int64_t length_;
  Vector<T, width> first_[count];
};

__device__ inline void normalise(const RowArguments& a, const RowPart<Element>& part,
                                 Result* result) {
  const RowPart<Number, 1> scales(a.scale, a.length);
  const RowPart<Number, 1> biases(a.bias, a.length);
  const Number epsilon = *static_cast<const Number*>(a.epsilon);
  const Number mean = centred ? part.sum([](Number x) { return x; }) / a.length : 0;
  const Number variance = part.sum([&](Number x) { return (x - mean) * (x - mean); }) / a.length;
  const Number spread = math::square_root(variance + epsilon);
  const Number factor = 1 / spread;
  const auto normalised = [&](Number x, Number scale, Number bias) {
    // The quicker form differs by less than a 16-bit result shows.
    if (sizeof(Result) == 2) return math::mul_add((x - mean) * factor, scale, bias);
    return (x - mean) / spread * scale + bias;
  };
  part.write(result, normalised, scales, biases);
}

extern "C" __global__ void __launch_bounds__(threads_a_block,
                                             held* width * sizeof(Number) > 96 ? 2 : 4)
    tenon_rows(TENON_ARGUMENTS(RowArguments) a) {
  let_next_kernel_start();
  // A decoder reads a norm's weights once for each token, and they have left the cache by then.
  for (int64_t i = threadIdx.x * 8; normalises && blockIdx.x == 0 && i < a.length;
       i += threads_a_block * 8) {
    prefetch(static_cast<const Number*>(a.scale) + i);
    prefetch(static_cast<const Number*>(a.bias) + i);
  }
  wait_for_earlier_kernels();
  for (int64_t item = first_item(); item - threadIdx.x < a.rows * lanes; item += item_step()) {
    const int64_t row = item / lanes;
    const RowPart<Element> part(static_cast<const Element*>(a.x) + row * a.x_stride,
                                row < a.rows ? a.length : 0);
    Result* result = static_cast<Result*>(a.result) + row * a.result_stride;
    if constexpr (normalises) {
      normalise(a, part, result);
    } else {
      const Number most = part.maximum();
      const Number factor = 1 / part.sum([&](Number x) { return math::exp(x - most); });
      part.write(result, [&](Number x) { return math::exp(x - most) * factor; });
    }
  }
}

}  // namespace tenon::cuda
