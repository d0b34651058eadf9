// The order in which a sum takes its terms. The terms of a block are added in order, from zero; so
// are the blocks of a span, and then the spans. A bias comes last.
//
// One accumulator would round every term at the size of the total, and a mean over a million cells
// would be a percent off. The order depends on the length alone, so all kernels give the same bits.
#pragma once

#include "math.hpp"

namespace tenon::embed {

/// A block of a dense layer's inputs, with 48 samples in the lanes, fits the first-level cache.
inline constexpr int block_terms = 128;
inline constexpr int span_terms = 128 * block_terms;

/// A sum in that order, for a loop that takes one term at a time.
template <class T>
class LongSum {
 public:
  TENON_INLINE void add(const T& term) { advance(block_ + term); }
  TENON_INLINE void add_product(const T& a, const T& b) {
    using math::mul_add;
    advance(mul_add(a, b, block_));
  }

  TENON_INLINE T total() const { return block_ + span_ + spans_; }

 private:
  TENON_INLINE void advance(const T& block) {
    block_ = block;
    if (++count_ % block_terms != 0) return;
    span_ = block_ + span_;
    block_ = T(0);
    if (count_ % span_terms != 0) return;
    spans_ = span_ + spans_;
    span_ = T(0);
  }

  T block_ = T(0);
  T span_ = T(0);
  T spans_ = T(0);
  unsigned count_ = 0;
};

}  // namespace tenon::embed
