// The elementwise part of ir/operations.hpp.
#include <algorithm>

#include "ir/operations.hpp"
#include "ir/scalar_evaluation.hpp"

namespace tenon::ir {
namespace {

ElementType result_type(Function function, const Values& operands) {
  const auto& [name, arity, family] = info(function);
  const ElementType type = operands.back().type();
  for (size_t i = 0; i < operands.size(); ++i) {
    const ElementType expected =
        function == Function::select && i == 0 ? ElementType::boolean : type;
    if (operands[i].type() != expected) {
      fail_invalid("{} got {} where it needs {}", name, operands[i].type(), expected);
    }
  }
  if ((family == Family::real && !is_float(type)) ||
      (family == Family::bitwise && is_float(type))) {
    fail_invalid("{} is not defined for {}", name, type);
  }
  return family == Family::comparison ? ElementType::boolean : type;
}

/// Evaluates an expression of literals at once, so that such expressions do not grow. Arithmetic on
/// 16-bit floats is done in float32, as everywhere: only a cast rounds to 16 bits.
Scalar value_of(Expression expression) {
  for (Instruction& instruction : expression.instructions) {
    if (is_float(instruction.type) && bit_width(instruction.type) < 32 &&
        instruction.function != Function::cast)
      instruction.type = ElementType::float32;
  }
  const Tensor result(expression.result().type, {});
  evaluate(expression, {}, result.view());
  return load(result.view(), 0);
}

Value add_map(Function function, ElementType type, const Values& arguments) {
  std::vector<Shape> shapes;
  for (const Value& argument : arguments) shapes.push_back(argument.shape());
  const Shape shape = broadcast_shapes(shapes, arguments[0].facts());

  Expression expression;
  Instruction last{function, type};
  Values operands;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Node& node = arguments[i].node();
    if (node.is<Map>() && node.operands.empty() && node.type.shape.empty()) {
      last.arguments[i] = expression.append(node.as<Map>()->expression, {});
      continue;
    }
    const Value operand = broadcast_operand(arguments[i], shape);
    const auto known = std::ranges::find(operands, operand.id(), &Value::id);
    last.arguments[i] =
        expression.append_operand(static_cast<int>(known - operands.begin()), operand.type());
    if (known == operands.end()) operands.push_back(operand);
  }
  expression.instructions.push_back(last);
  Builder& builder = arguments[0].builder();
  if (operands.empty()) return builder.literal(value_of(std::move(expression)), type);
  return builder.add(Map{std::move(expression)}, operands, {type, shape});
}

}  // namespace

Shape broadcast_shapes(const std::vector<Shape>& shapes, Facts& facts) {
  Shape result;
  for (const Shape& shape : shapes) {
    const Shape before = result;
    if (shape.size() > result.size())
      result.insert(result.begin(), shape.size() - result.size(), 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Size& size = result[result.size() - shape.size() + axis];
      const Size& other = shape[axis];
      if (other == 1 || other == size) continue;
      if (size != 1 && facts.decide(equal(size, other), true)) {
        if (other.is_constant()) size = other;
      } else if (facts.decide(equal(size, 1), false)) {
        size = other;
      } else if (!facts.require(equal(other, 1))) {
        fail_invalid("the shapes {} and {} do not broadcast together", facts.describe(before),
                     facts.describe(shape));
      }
    }
  }
  return result;
}

Value broadcast_operand(const Value& x, const Shape& shape) {
  const auto fits = [](const Size& own, const Size& wanted) { return own == 1 || own == wanted; };
  if (std::ranges::equal(x.node().type.shape, shape, fits)) return x;
  Facts& facts = x.facts();
  const auto refuse = [&] {
    fail_invalid("the shape {} does not broadcast to {}", facts.describe(x.shape()),
                 facts.describe(shape));
  };
  if (x.rank() > std::ssize(shape)) refuse();
  const Value operand = with_rank(x, static_cast<int>(shape.size()));
  Shape fitted = operand.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Size& size = fitted[axis];
    if (size == 1) continue;
    const bool is_whole = facts.decide(equal(shape[axis], size), true);
    if (!is_whole && !facts.require(equal(size, 1))) refuse();
    size = is_whole ? shape[axis] : 1;
  }
  return with_shape(operand, fitted);
}

Value apply_function(Function function, const Values& operands) {
  return add_map(function, result_type(function, operands), operands);
}

Value cast(const Value& x, ElementType type) {
  if (!is_supported(type)) fail_unsupported("the element type {} is unsupported", type);
  return x.type() == type ? x : add_map(Function::cast, type, {x});
}

Value call(Function function, std::initializer_list<Operand> operands) {
  const Value& model =
      std::ranges::find_if(operands, [](const Operand& x) { return bool(x.value()); })->value();
  Values values;
  for (const Operand& operand : operands) values.push_back(operand.like(model));
  return apply_function(function, values);
}

Value select(const Value& condition, Operand yes, Operand no) {
  const Value& model = yes.value() ? yes.value() : no.value();
  return apply_function(Function::select, {condition, yes.like(model), no.like(model)});
}

}  // namespace tenon::ir
