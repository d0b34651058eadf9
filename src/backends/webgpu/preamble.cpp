#include "backends/webgpu/preamble.hpp"

#include "backends/webgpu/runtime/words.hpp"
#include "emit/wgsl.hpp"

namespace tenon::webgpu {

using emit::typed_wgsl_dialect;

const char* value_type(ElementType type) { return is_float(type) ? "f32" : "i32"; }

Preamble& Preamble::result(ElementType type) {
  tensors.push_back({"result", type, true});
  return *this;
}

Preamble& Preamble::operand(const char* name, ElementType type) {
  tensors.push_back({name, type});
  return *this;
}

Preamble& Preamble::append(const std::string& declarations) {
  text += declarations;
  return *this;
}

Preamble& Preamble::element(ElementType type) {
  return append(formatted(
      "alias Element = {};\nfn precedes(a: Element, b: Element) -> bool {{ return {}; }}\n",
      value_type(type),
      is_float(type) ? "!is_nan(a) && (a < b || is_nan(b))"
                     : formatted("is_less(a, b, {})", type_text(type, typed_wgsl_dialect))));
}

Preamble& Preamble::binary(const char* name, std::optional<ir::Function> function,
                           ElementType type) {
  ir::Expression expression;
  const int a = expression.append_operand(0, type);
  const int b = expression.append_operand(1, type);
  if (function) expression.append({*function, type, {a, b}});
  return append(formatted("fn {0}(x0: {1}, x1: {1}) -> {1} {{\n{2}}}\n", name, value_type(type),
                          print_typed(expression, typed_wgsl_dialect)));
}

Preamble& Preamble::reduction(ir::Reduction kind, ElementType type) {
  // A 64-bit integer is held in a 32-bit word, so it gets the identity of an int32.
  const bool is_narrowed = bit_width(type) == 64;
  Scalar identity = identity_of(kind, is_narrowed ? ElementType::int32 : type);
  if (type == ElementType::uint64 && identity.integer() < 0) identity = Scalar::from_integer(0);
  append(formatted("fn identity() -> {} {{ return {}; }}\n", value_type(type),
                   literal_text(identity, type, typed_wgsl_dialect)));
  return binary("combine", combiner(kind), type);
}

Preamble& Preamble::map(const ir::Expression& expression,
                        const std::vector<ElementType>& operands) {
  return evaluate(expression, operands, 0);
}

Preamble& Preamble::product(const ir::Node& node) {
  const ElementType type = node.type.element;
  ir::Expression epilogue = node.epilogue() != nullptr ? *node.epilogue() : ir::Expression();
  if (epilogue.empty()) epilogue.append_operand(0, type);
  result(type).operand("x", type).operand("weights", type).operand("bias", type);
  return evaluate(epilogue, std::vector(node.operands.size() - ir::product_operands + 1, type), 1);
}

/// The first `given` operands are parameters, and it loads the others.
Preamble& Preamble::evaluate(const ir::Expression& expression,
                             const std::vector<ElementType>& operands, size_t given) {
  for (const ir::Instruction& instruction : expression.instructions) {
    if (instruction.function == ir::Function::literal)
      check_fits(instruction.literal, instruction.type);
  }
  std::string parameters;
  std::string loads;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i < given) {
      parameters += formatted(", x{}: {}", i, value_type(operands[i]));
    } else {
      tensors.push_back({formatted("operand{}", i), operands[i], false, false});
      loads += formatted("  let x{0} = load_operand{0}(at.operand{0});\n", i);
    }
  }
  return append(formatted("fn evaluate(at: Places{}) -> {} {{\n{}{}}}\n", parameters,
                          value_type(expression.result().type), loads,
                          print_typed(expression, typed_wgsl_dialect)));
}

}  // namespace tenon::webgpu
