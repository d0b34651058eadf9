// The constant weights of a product or a convolution. Floats are packed as panels. Narrow weights
// stay narrow, and each worker decodes the panels that it is about to use.
#pragma once

#include "backends/cpu/panels.hpp"
#include "backends/cpu/quantised/strips.hpp"

namespace tenon::cpu {

template <class T>
class WeightPanels {
 public:
  /// The node's operand 1 is `matrices` matrices of this depth.
  WeightPanels(const Request& request, int64_t matrices, int64_t depth);

  bool is_narrow() const { return strips_.has_value(); }
  /// The elements that a worker needs, for blocks of this width.
  int64_t work_size(int64_t width) const;
  /// Readies each worker's memory for a launch.
  void start(const PerWorker<T>& work, int workers) const;
  /// Runs a call that has all but its panels, for the block's matrix and columns.
  void multiply(ProductCall<T> call, const Blocking::Block& block, T* work) const;

 private:
  void multiply_narrow(ProductCall<T>& call, const Blocking::Block& block, T* work) const;

  const DenseRoutines<T>& routines_;
  int64_t depth_;
  prepare::Object panels_;
  std::optional<PackedStrips> strips_;
  NarrowRoutines::Decoder decoder_{};
};

/// Gives a call whose sums are known its bias and its finish.
template <class T>
void finish_sums(const DenseRoutines<T>& routines, ProductCall<T> call, Rows<const T> sums) {
  call.depth = 0;
  call.a = call.earlier = sums;
  call.panels = {sums.data, 0};
  routines.product(call);
}

}  // namespace tenon::cpu
