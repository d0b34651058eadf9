// Activations. Their formulas are in tenon/embed/formulas.inc.
#include "ops/activations.hpp"

#include <cmath>
#include <limits>

#include "ops/table.hpp"

namespace tenon::ops {
namespace {

template <Function function>
Results activation(Node& node) {
  return call(function, {node.input(0)});
}

Results leaky_relu(Node& node) {
  return call(Function::leaky_relu, {node.input(0), node.attribute("alpha", 0.01F)});
}

Results prelu(Node& node) {
  const Value x = node.input(0);
  Value slope = node.input(1);
  // Before opset 7 a vector has a slope for each channel.
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 1) slope = along_axis(slope, 1, x.rank());
  slope = broadcast_operand(slope, x.shape());
  return is_float(x.type()) ? call(Function::leaky_relu, {x, slope}) : select(x < 0, x * slope, x);
}

Results thresholded_relu(Node& node) {
  const Value x = node.input(0);
  return select(x > node.attribute("alpha", 1.0F), x, 0);
}

Results elu(Node& node) {
  return call(Function::elu, {node.input(0), node.attribute("alpha", 1.0F)});
}

Results selu(Node& node) {
  const float alpha =
      node.attribute("alpha", node.opset() < 6 ? 1.6732F : 1.67326319217681884765625F);
  const float gamma =
      node.attribute("gamma", node.opset() < 6 ? 1.0507F : 1.05070102214813232421875F);
  return gamma * call(Function::elu, {node.input(0), alpha});
}

Results celu(Node& node) {
  const float alpha = node.attribute("alpha", 1.0F);
  const Value x = node.input(0);
  if (alpha == 1) return call(Function::elu, {x, 1});
  if (alpha > 0) return select(x < 0, call(Function::elu, {x / alpha, alpha}), x);
  return maximum(x, 0) + minimum(alpha * (exp(x / alpha) - 1), 0);
}

Results hard_sigmoid(Node& node) {
  return call(Function::hard_sigmoid,
              {node.input(0), node.attribute("alpha", 0.2F), node.attribute("beta", 0.5F)});
}

Results gelu(Node& node) {
  const std::string form = node.attribute("approximate", "none");
  if (form != "none" && form != "tanh")
    fail_invalid("approximate is {}, not none or tanh", in_quotes(form));
  return call(form == "tanh" ? Function::gelu_tanh : Function::gelu, {node.input(0)});
}

Results swish(Node& node) {
  const float alpha = node.attribute("alpha", 1.0F);
  const Value x = node.input(0);
  return alpha == 1 ? call(Function::silu, {x}) : x * call(Function::sigmoid, {alpha * x});
}

template <Function function>
Results after_bias(Node& node) {
  const Value x = node.input(0);
  return call(function, {node.has_input(1) ? x + with_shape(node.input(1), {x.size(-1)}) : x});
}

Results quick_gelu(Node& node) {
  const Value x = node.input(0);
  const float alpha = node.attribute("alpha", 1.702F);
  return alpha == 1 ? call(Function::silu, {x}) : x * call(Function::sigmoid, {alpha * x});
}

Results bias_split_gelu(Node& node) {
  const Value x = node.input(0) + with_shape(node.input(1), {node.input(0).size(-1)});
  const Size half = floor_divide(x.size(-1), Size(2));
  const Values parts = split(x, -1, {half, half});
  return parts[0] * call(Function::gelu, {parts[1]});
}

Results bias_add(Node& node) { return node.input(0) + node.input(1) + node.input(2); }

/// The activation of the first input, times the second.
template <Results (*activation)(Node&)>
Results gated(Node& node) {
  return std::get<Values>(activation(node))[0] * with_shape(node.input(1), node.input(0).shape());
}

Results shrink(Node& node) {
  const Value x = node.input(0);
  const Value real = is_float(x.type()) ? x : cast(x, ElementType::float64);
  const float bias = node.attribute("bias", 0.0F);
  const float limit = node.attribute("lambd", 0.5F);
  // With a whole bias an integer stays in its own type, since float64 would round a large int64.
  const Value base = bias == std::trunc(bias) ? x : real;
  return cast(select(real < -limit, base + bias, select(real > limit, base - bias, 0)), x.type());
}

Results clip_operator(Node& node) {
  const Value x = node.input(0);
  const auto limit = [&](int position, const char* name, Scalar none) {
    if (node.opset() >= 11 && node.has_input(position)) return reshape(node.input(position), {});
    if (node.has_attribute(name))
      return node.builder().literal(node.attribute<float>(name), x.type());
    if (node.opset() >= 11 || !is_float(x.type())) return node.builder().literal(none, x.type());
    // Before opset 11 the limits default to the largest finite float32, not to infinity.
    constexpr double largest = std::numeric_limits<float>::max();
    return node.builder().literal(std::copysign(largest, none.real()), x.type());
  };
  return clip(x, limit(1, "min", lowest_of(x.type())), limit(2, "max", highest_of(x.type())));
}

Value hardmax(const Value& x, int axis) {
  const Value positions = along_axis(x.builder().iota(x.size(axis)), axis, x.rank());
  return cast(equal(positions, reduce(Reduction::arg_maximum, x, {axis})), x.type());
}

/// Before opset 13 these work on all axes from `axis` on, taken as one.
template <Value (*along)(const Value&, int)>
Results over_axis(Node& node) {
  const Value x = node.input(0);
  if (node.opset() >= 13) return along(x, node.axis(-1, x.rank()));
  const int axis = node.axis(x.rank() > 1 ? 1 : 0, x.rank());
  return reshape(along(flatten(x, axis, x.rank()), axis), x.shape());
}

}  // namespace

Value fused_activation(const Node& node, const Value& x, std::vector<float> settings) {
  const std::string name = node.attribute("activation", "");
  settings.resize(2);
  const auto [a, b] = std::pair(settings[0], settings[1]);
  if (name.empty()) return x;
  if (name == "LeakyRelu") return call(Function::leaky_relu, {x, a});
  if (name == "Elu") return call(Function::elu, {x, a});
  if (name == "Clip") return clip(x, a, b);
  if (name == "HardSigmoid") return call(Function::hard_sigmoid, {x, a, b});
  static const std::map<std::string, Function> plain{
      {"Relu", Function::relu},         {"Tanh", Function::tanh},
      {"Sigmoid", Function::sigmoid},   {"HardSwish", Function::hard_swish},
      {"Softplus", Function::softplus}, {"Softsign", Function::softsign}};
  if (!plain.contains(name)) fail_unsupported("the activation {} is unsupported", in_quotes(name));
  return call(plain.at(name), {x});
}

Operators activation_operators() {
  return {
      {"Celu", 12, celu},
      {"Clip", 1, clip_operator},
      {"Elu", 1, elu},
      {"GeGLU", 29, gated<gelu>},
      {"Gelu", 20, gelu},
      {"HardSigmoid", 1, hard_sigmoid},
      {"HardSwish", 14, activation<Function::hard_swish>},
      {"Hardmax", 1, over_axis<hardmax>},
      {"LeakyRelu", 1, leaky_relu},
      {"LogSoftmax", 1, over_axis<log_softmax>},
      {"Mish", 18, activation<Function::mish>},
      {"PRelu", 1, prelu},
      {"Relu", 1, activation<Function::relu>},
      {"Selu", 1, selu},
      {"Shrink", 9, shrink},
      {"Sigmoid", 1, activation<Function::sigmoid>},
      {"Softmax", 1, over_axis<softmax>},
      {"Softplus", 1, activation<Function::softplus>},
      {"Softsign", 1, activation<Function::softsign>},
      {"SwiGLU", 28, gated<swish>},
      {"Swish", 24, swish},
      {"Tanh", 1, activation<Function::tanh>},
      {"ThresholdedRelu", 10, thresholded_relu},
      of_microsoft("BiasAdd", bias_add),
      of_microsoft("BiasGelu", after_bias<Function::gelu>),
      of_microsoft("BiasSplitGelu", bias_split_gelu),
      of_microsoft("FastGelu", after_bias<Function::gelu_tanh>),
      of_microsoft("Gelu", activation<Function::gelu>),
      of_microsoft("QuickGelu", quick_gelu),
  };
}

}  // namespace tenon::ops
