// Operators that make a tensor from attributes and sizes.
#include <cmath>

#include "ops/narrow_types.hpp"
#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

using TensorAttribute = std::shared_ptr<StoredTensor>;

template <class Number>
Value constant_of(Node& node, const std::vector<Number>& values, const Dims& shape) {
  Tensor tensor = Tensor::copy_of({values.data(), shape});
  return node.builder().stored(std::make_shared<StoredTensor>(std::move(tensor)));
}

/// A narrow tensor becomes codes only if its readers know that it is one.
Value tensor_attribute(const Node& node, const char* name) {
  const auto tensor = node.attribute<TensorAttribute>(name);
  return is_narrow(node.stated_output(0).type) ? stored_value(node.builder(), tensor)
                                               : node.builder().stored(tensor);
}

Results constant(Node& node) {
  for (const char* name : {"value", "sparse_value"}) {
    if (node.has_attribute(name)) return tensor_attribute(node, name);
  }
  if (node.has_attribute("value_float"))
    return constant_of<float>(node, {node.attribute<float>("value_float")}, {});
  if (node.has_attribute("value_int"))
    return constant_of<int64_t>(node, {node.attribute<int64_t>("value_int")}, {});
  if (node.has_attribute("value_floats")) {
    const auto values = node.attribute<std::vector<float>>("value_floats");
    return constant_of(node, values, {std::ssize(values)});
  }
  if (node.has_attribute("value_string") || node.has_attribute("value_strings")) {
    fail_unsupported("the element type string is unsupported");
  }
  const auto values = node.attribute<std::vector<int64_t>>("value_ints");
  return constant_of(node, values, {std::ssize(values)});
}

Results constant_of_shape(Node& node) {
  Builder& builder = node.builder();
  if (!node.has_attribute("value"))
    return broadcast_to(builder.literal(0, ElementType::float32), node.sizes(0));
  return broadcast_to(reshape(tensor_attribute(node, "value"), {}), node.sizes(0));
}

Results range(Node& node) {
  Builder& builder = node.builder();
  const ElementType type = node.input(0).type();
  if (is_float(type)) {
    const double steps = std::ceil((node.real(1) - node.real(0)) / node.real(2));
    if (!(std::abs(steps) < 1e15)) fail_invalid("its range has no end");
    const Value positions =
        builder.iota(std::max<int64_t>(std::llround(steps), 0), working_type(type));
    const auto number = [&](int position) {
      return cast(reshape(node.input(position), {}), positions.type());
    };
    return cast(number(0) + positions * number(2), type);
  }
  const Size start = node.size(0);
  const int64_t delta = node.integer(2);
  if (delta == 0) fail_invalid("its delta is 0");
  const Size distance = delta > 0 ? node.size(1) - start : start - node.size(1);
  const bool is_empty = node.facts().decide(less(distance, 0), false);
  const Size count = is_empty ? 0 : ceil_divide(distance, delta > 0 ? Size(delta) : -Size(delta));
  const Value steps = delta == 1 ? builder.iota(count) : builder.iota(count) * builder.size(delta);
  return cast(start == 0 ? steps : builder.size(start) + steps, type);
}

Results eye_like(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  if (x.rank() != 2) fail_invalid("its input has {} axes, not 2", x.rank());
  const Value diagonal = builder.iota(x.size(1)) - unsqueeze(builder.iota(x.size(0)), 1);
  return cast(equal(diagonal, builder.size(node.attribute("k", 0))),
              node.element_type("dtype", x.type()));
}

ContentsList constant_rule(RuleSite& site) {
  onnx::Node& node = site.node();
  const auto* tensor = attribute_of<TensorAttribute>(node, "value");
  if (tensor != nullptr && (*tensor)->type() != ElementType::text)
    return {site.make_tensor((*tensor)->type())};
  Dims shape = tensor != nullptr ? (*tensor)->shape() : Dims();
  std::optional<Strings> names = take_strings(node, "value");
  if (!names) names = take_strings(node, "value_string");
  if (!names) {
    names = take_strings(node, "value_strings");
    if (!names) return {};
    shape = {std::ssize(*names)};
  }
  const Contents* strings = site.make_strings(*names);
  site.when_numbered([list = strings->classes, shape, names, &node] {
    node.attributes["value"] = numbered_tensor(*list, *names, shape);
  });
  return {strings};
}

}  // namespace

Operators constant_operators() {
  return {
      with_rule(constant_rule, {"Constant", 1, constant}),
      with_rule(constant_rule, {"ConstantOfShape", 9, constant_of_shape}),
      {"EyeLike", 9, eye_like},
      {"Range", 11, range},
  };
}

}  // namespace tenon::ops
