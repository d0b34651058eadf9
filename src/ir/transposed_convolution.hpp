// The transpose of a convolution, as ordinary convolutions.
#pragma once

#include "ir/operations.hpp"

namespace tenon::ir {

/// The part of the full result that is kept, along one axis.
struct Crop {
  int64_t start;
  Size length;
};

/// For x[n, spatial..., channels], weights[groups, channels / groups, filters / groups, taps...]
/// and bias[groups, filters / groups], which may be left empty. The windows' padding is not read.
Value convolve_transposed(const Value& x, const Value& weights, const Value& bias,
                          const std::vector<Window>& windows, const std::vector<Crop>& crops);

}  // namespace tenon::ir
