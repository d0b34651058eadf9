// Operators that make a tensor from attributes and sizes.
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

using TensorAttribute = std::shared_ptr<StoredTensor>;

template <class Number>
Value constant_of(Node& node, const std::vector<Number>& values, const Dims& shape) {
  Tensor tensor = Tensor::copy_of({values.data(), shape});
  return node.builder().stored(std::make_shared<StoredTensor>(std::move(tensor)));
}

Results constant(Node& node) {
  for (const char* name : {"value", "sparse_value"}) {
    if (node.has_attribute(name))
      return node.builder().stored(node.attribute<TensorAttribute>(name));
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
  return broadcast_to(reshape(builder.stored(node.attribute<TensorAttribute>("value")), {}),
                      node.sizes(0));
}

}  // namespace

Operators constant_operators() {
  return {
      {"Constant", 1, constant},
      {"ConstantOfShape", 9, constant_of_shape},
  };
}

}  // namespace tenon::ops
