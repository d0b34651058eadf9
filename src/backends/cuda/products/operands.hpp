// Describes tensors to the product kernels as stacks of matrices, and packs their weights.
#pragma once

#include <span>

#include "backends/cuda/products/device/product_arguments.cuh"
#include "base/function_ref.hpp"
#include "ir/graph.hpp"
#include "plan/kernel.hpp"

namespace tenon::cuda {

/// A count as the kernels take it. One that is too large for them is an error.
int kernel_count(int64_t count);
Divisor divisor(int64_t value);

/// Whether a result has few enough axes for a `Stack`.
bool fits_a_stack(const ir::Shape& shape);

/// The axes of a result before its last two, without those of size 1.
class Stack {
 public:
  explicit Stack(const Dims& result_shape);

  /// Merges matrices of the stack into one tall matrix, along each axis where the `shared` operands
  /// are broadcast and the rows of all the `others` follow one another.
  void merge_rows(std::span<const TensorView> shared, std::span<const TensorView> others);

  int rank() const { return static_cast<int>(axes_.size()); }
  int64_t count() const;
  StackShape shape() const;

  /// An operand that has the result's rows, or one row for all.
  Matrices rows_of(const TensorView& tensor) const;
  /// An operand whose rows are not the result's, such as the weights.
  Matrices matrices_of(const TensorView& tensor) const;

 private:
  Matrices describe(const TensorView& tensor, size_t row_axis) const;

  Dims shape_;
  Dims axes_;
  int64_t rows_;
  size_t row_axis_;  ///< The axis whose stride leads from row to row.
};

/// Notes that a kernel moves by so many elements, which may rule out quads and octets.
void note_step(Matrices& matrices, int64_t elements);

/// A kernel's `halves`: which of a node's tensors have this type.
unsigned half_tensors(const ir::Graph& graph, const ir::Node& node, ElementType half);

/// The result of a product's launch, its bias and the operands of its epilogue.
Finish finish_of(const plan::Launch& launch, FunctionRef<Matrices(const TensorView&)> describe);

/// With its last two axes exchanged.
TensorView transposed(TensorView tensor);

/// packed[..., n, k] = weights[..., k, n], with zeros after each row up to a multiple of 32 bytes.
/// For `Arithmetic::tf32` they are rounded.
void pack_transposed(const TensorView& weights, Arithmetic arithmetic, const TensorView& packed);
Dims packed_shape(Dims weights);

}  // namespace tenon::cuda
