// The tensors of a kernel, and the types and functions that are printed for it.
#pragma once

#include "ir/graph.hpp"

namespace tenon::webgpu {

struct Preamble {
  struct Tensor {
    std::string name;
    ElementType type;
    bool is_written = false;
    bool is_listed = true;    ///< In the shader's row of the table.
    bool is_decoded = false;  ///< If set, it has no memory, and `text` says how to load it.
  };

  Preamble& result(ElementType type);
  Preamble& operand(const char* name, ElementType type);
  /// `Element`, and `precedes(a, b)`, for which NaN comes after every number.
  Preamble& element(ElementType type);
  /// `name(a, b)`. With no function, it gives b.
  Preamble& binary(const char* name, std::optional<ir::Function> function, ElementType type);
  /// `identity()` and `combine(a, b)`.
  Preamble& reduction(ir::Reduction kind, ElementType type);
  /// `evaluate(at)`, and a tensor for each of the expression's operands, which have these types.
  Preamble& map(const ir::Expression& expression, const std::vector<ElementType>& operands);
  /// The result, x, the weights and the bias, and then `evaluate(at, total)`, which is the
  /// epilogue.
  Preamble& product(const ir::Node& node);
  Preamble& append(const std::string& declarations);

  std::vector<Tensor> tensors;
  std::string text;

 private:
  Preamble& evaluate(const ir::Expression& expression, const std::vector<ElementType>& operands,
                     size_t given);
};

/// "f32" or "i32"
const char* value_type(ElementType type);

}  // namespace tenon::webgpu
