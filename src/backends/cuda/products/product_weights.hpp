// The constant right operand of a product or a convolution, in the form that its kernels read.
#pragma once

#include "backends/cuda/kernels.hpp"
#include "backends/cuda/products/operands.hpp"
#include "plan/narrow_matrices.hpp"

namespace tenon::cuda {

/// Whether the weights, which are operand 1, can be packed once.
bool has_constant_weights(const Request& request);

/// Shows contiguous weights as matrices[..., depth, columns].
using AsMatrices = TensorView (*)(const TensorView&);

/// So many groups of a convolution, with so many channels each, are multiplied as one. Their
/// weights lie along the diagonal of its matrices.
struct MergedGroups {
  int64_t count = 1;
  int64_t channels = 1;

  /// What becomes of matrices[group, depth, filter].
  Dims shape_of(const Dims& matrices) const {
    if (count == 1) return matrices;
    return {matrices[0] / count, matrices[1] * count, matrices[2] * count};
  }
};

/// They are floats, or the model's own codes, or tiles of halves, or nothing if they are not
/// constant.
class ProductWeights {
 public:
  /// `half` is the type to which the product rounds its operands, if it does.
  ProductWeights(const Request& request, AsMatrices as_matrices, MergedGroups merged,
                 Arithmetic arithmetic, ElementType half);

  bool are_packed() const { return packed_ != nullptr; }
  bool are_half_tiles() const { return are_half_tiles_; }
  int code_bits() const { return narrow_ ? narrow_->format().bits : 0; }
  int decoding() const { return narrow_ ? static_cast<int>(narrow_->format().decoding) : 0; }
  bool has_zeros() const { return narrow_ && !narrow_->zero; }
  /// Whether each tile's depth of a column is small whole numbers with one scale.
  bool have_whole_tiles() const;

  /// The transpose of `b`, or the packed weights that stand for it.
  TensorView right_operand(const TensorView& b) const;
  /// Corrects arguments that describe `right_operand` as floats.
  void describe(ProductArguments& arguments) const;

 private:
  std::optional<plan::NarrowMatrices> narrow_;
  bool are_half_tiles_ = false;
  prepare::Object packed_;
};

}  // namespace tenon::cuda
