// What matrix products and convolutions share: the epilogue, the weights and the choice of kernel.
#pragma once

#include "backends/cuda/kernels.hpp"
#include "backends/cuda/products/operands.hpp"
#include "plan/narrow_matrices.hpp"

namespace tenon::cuda {

Arithmetic arithmetic_of(const Device& device);

/// A node's epilogue, as finish.cuh takes it.
struct Epilogue {
  explicit Epilogue(const ir::Node& node);

  int extra_count;
  std::string preamble;
  std::string text;  ///< For people.
};

/// Whether the weights, which are operand 1, can be packed once.
bool has_constant_weights(const Request& request);

/// The layouts of a, b and the bias, followed by those of the epilogue's operands.
std::vector<Layout> product_layouts(const Request& request, Layout a, Layout b);

/// Launches the kernels that make one node's product.
class Multiplier {
 public:
  /// If the weights are constant, `as_matrices` shows their value as matrices[..., depth, columns].
  Multiplier(const Request& request, TensorView (*as_matrices)(const TensorView&));

  const Epilogue& epilogue() const { return epilogue_; }
  bool has_packed_weights() const { return weights_ != nullptr; }
  /// The transpose of `b`, or the packed weights that stand for it.
  TensorView right_operand(const TensorView& b) const;

  /// Chooses the kernel and its tiling, and launches it. With a spatial rank of zero, `a` is a
  /// plain matrix.
  void launch(const Launch& launch, const Stack& stack, int spatial_rank,
              ProductArguments arguments) const;

 private:
  Codes codes() const;
  int code_bits() const { return narrow_ ? narrow_->format().bits : 0; }
  int decoding() const { return narrow_ ? static_cast<int>(narrow_->format().decoding) : 0; }
  bool has_zeros() const { return narrow_ && !narrow_->zero; }
  void launch_few_rows(const Launch& launch, const Stack& stack, ProductArguments& arguments) const;
  void launch_sum(const Launch& launch, const Stack& stack, ProductArguments& arguments) const;

  Architecture architecture_;
  Arithmetic arithmetic_;
  Epilogue epilogue_;
  std::optional<plan::NarrowMatrices> narrow_;
  prepare::Object weights_;
  Routine whole_;
  Routine parts_;  // It has no epilogue, so that more nodes share its machine code.
  Routine sum_parts_;
  Routine few_rows_;
};

}  // namespace tenon::cuda
