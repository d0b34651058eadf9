// Streams pairs of dense layers: the first makes a few of its neurons at a time, and the second
// adds them to its totals at once, so the layer between them is never stored. The bits are the
// same.
#pragma once

#include "sample/program.hpp"

namespace tenon::sample {

struct DensePair {
  /// A contraction, the elementwise work after it, and the contraction that is its only reader.
  std::vector<int> statements;
  int64_t hidden;     ///< The neurons between the two.
  int64_t block;      ///< How many of them exist at a time.
  int64_t gain;       ///< How many fewer values are live around the pair; it may be negative.
  int64_t input = 0;  ///< How many local values of the first layer's input die within the pair.
};

/// In the order of their first statements. Neighbours may share a layer.
std::vector<DensePair> find_dense_pairs(const Program& program);

/// No two of the pairs share a statement.
Program stream(const Program& program, const std::vector<DensePair>& pairs);

}  // namespace tenon::sample
