// Recognises the statements that multiply a sample's values by stored weights.
#pragma once

#include "sample/program.hpp"

namespace tenon::sample {

/// One loop that has been taken out of a statement: its trips, and each access's stride in it.
struct TakenLoop {
  int64_t extent = 1;
  int64_t target = 1;
  Dims sources{1, 1, 1};
};
TakenLoop take_loop(Statement& statement, size_t loop);

/// target[n] = the sum over k of features[k] * weights[k][n], plus bias[n].
struct DenseLayer {
  /// The loops around the layer, such as a convolution's pixels and taps. Its accesses are where
  /// the layer's operands start.
  Statement outer;
  TakenLoop depth;    ///< k
  TakenLoop neurons;  ///< n
  size_t features;    ///< This and the next two are positions among the sources.
  size_t weights;
  static constexpr size_t bias = 2;
};

/// For a Contract of floats of which just one factor is stored. The layer has the innermost sum,
/// and the innermost other loop along which the features stay the same.
std::optional<DenseLayer> as_dense_layer(const Program& program, const Statement& statement);

}  // namespace tenon::sample
