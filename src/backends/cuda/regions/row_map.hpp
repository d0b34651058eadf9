// Regions that are one expression at each element. Neighbouring threads take one row's elements.
#pragma once

#include "backends/cuda/device/arguments.cuh"
#include "backends/cuda/kernels.hpp"

namespace tenon::cuda {

/// An expression over the elements of one row.
struct RowExpression {
  struct Operand {
    ir::NodeId source;  ///< An input or a constant of the region's body.
    int64_t offset;
    Dims strides;  ///< For each axis of the body's output. The first is 0.
  };

  ir::Expression expression;
  std::vector<Operand> operands;
};

/// Nothing unless the body has only Maps and Views.
std::optional<RowExpression> as_row_expression(const ir::Graph& body);

class RowMapper {
 public:
  RowMapper(const RowExpression& row, ElementType type);
  /// Sums rows of `width` elements as they are.
  RowMapper(int64_t width, ElementType type);

  /// `a` has the operands' rows and, for sums, their order. The result is contiguous.
  void launch(const Launch& launch, RowMapArguments a, const TensorView& result) const;

 private:
  Routine routine_;
  std::vector<RowExpression::Operand> operands_;
};

PickedRows rows_of_entry(const ir::Region::Entry& entry, const Launch& launch);

std::unique_ptr<plan::Kernel> make_row_map(const Request& request, const RowExpression& row);

}  // namespace tenon::cuda
