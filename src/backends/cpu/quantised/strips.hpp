// Narrow weights, packed as the Strips that the routines read.
#pragma once

#include "backends/cpu/kernels.hpp"
#include "plan/narrow_matrices.hpp"

namespace tenon::cpu {

class PackedStrips {
 public:
  PackedStrips(const Request& request, const plan::NarrowMatrices& matrices);

  const ir::WeightFormat& format() const { return format_; }
  /// Some columns of a matrix, from a multiple of the vector length on.
  Strips part(int64_t matrix, int64_t column, int64_t columns) const;

 private:
  const ir::WeightFormat& format_;
  int lanes_;
  Strips whole_;  // Of one matrix, with no data.
  std::vector<float> values_;
  prepare::Object packed_;
};

}  // namespace tenon::cpu
