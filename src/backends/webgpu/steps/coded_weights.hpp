// Narrow weights, which a shader decodes as it loads them. To the shader they are a tensor like any
// other, but a place in it is only a number: a term in its high bits, and a column in its low ones.
#pragma once

#include "backends/webgpu/kernels.hpp"
#include "plan/narrow_matrices.hpp"

namespace tenon::webgpu {

/// The weights of a product or the table of a gather. If those are ordinary, it changes nothing.
class CodedWeights {
 public:
  explicit CodedWeights(const Request& request);

  Layout layout(Layout otherwise) const { return matrices_ ? Layout::absorbed : otherwise; }
  /// With the function that loads the tensor `name`, and a last tensor for the codes. A load is
  /// also given in two steps, `fetch_NAME` and `decoded`, so that a shader can work while it waits.
  Preamble declared(Preamble preamble, const std::string& name) const;
  /// The operand with the strides of its places.
  TensorView places(TensorView weights) const;
  std::optional<int64_t> term_step() const {
    return matrices_ ? std::optional(int64_t{1} << column_bits_) : std::nullopt;
  }
  void add_codes(Work& work) const;

 private:
  std::optional<plan::NarrowMatrices> matrices_;
  int column_bits_ = 0;
  prepare::Object words_;
};

}  // namespace tenon::webgpu
