#include "ops/node.hpp"

#include <algorithm>

namespace tenon::ops {
namespace {

const onnx::ValueInfo& stated_at(const std::vector<onnx::ValueInfo>& all, int position) {
  static const onnx::ValueInfo numbers{.kind = "tensor"};
  return position < std::ssize(all) ? all[position] : numbers;
}

}  // namespace

bool Node::has_input(int position) const {
  if (position >= input_count()) return false;
  const auto* tensor = std::get_if<Value>(&inputs_[position]);
  return tensor == nullptr || *tensor;
}

Value Node::input(int position) const {
  if (!has_input(position)) fail_invalid("it lacks input {}", position);
  const auto* tensor = std::get_if<Value>(&inputs_[position]);
  if (tensor == nullptr) fail_invalid("input {} is a sequence, and not a tensor", position);
  return *tensor;
}

const SequenceOperand* Node::items(int position) const {
  return has_input(position) ? std::get_if<SequenceOperand>(&inputs_[position]) : nullptr;
}

const onnx::ValueInfo& Node::stated_input(int position) const {
  return stated_at(node_.stated_inputs, position);
}

const onnx::ValueInfo& Node::stated_output(int position) const {
  return stated_at(node_.stated_outputs, position);
}

Values Node::key_inputs() const {
  if (node_.key_position == 0) fail_unsupported("random numbers are unsupported in this subgraph");
  Values all;
  for (size_t i = input_count(); i < inputs_.size(); ++i)
    all.push_back(std::get<Value>(inputs_[i]));
  return all;
}

Values Node::inputs() const {
  Values all{input(0)};
  for (int position = 1; position < input_count(); ++position) all.push_back(input(position));
  return all;
}

ElementType Node::declared_type(int position) const {
  if (!has_output(position)) return ElementType::undefined;
  const std::vector<onnx::ValueInfo>& outputs = scope_.graph().outputs;
  const auto found = std::ranges::find(outputs, node_.outputs[position], &onnx::ValueInfo::name);
  return found == outputs.end() ? ElementType::undefined : found->type;
}

std::vector<Size> Node::sizes(int position) const {
  const Value value = input(position);
  if (is_float(value.type()))
    fail_invalid("input {} holds {}, not integers", position, value.type());
  return driver_.sizes_of(value);
}

Size Node::size(int position) const {
  const std::vector<Size> values = sizes(position);
  if (values.size() != 1) fail_invalid("input {} has {} values, not one", position, values.size());
  return values[0];
}

std::vector<int64_t> Node::integers(int position) const {
  std::vector<int64_t> numbers;
  for (const Size& size : sizes(position)) numbers.push_back(facts().specialise(size));
  return numbers;
}

int64_t Node::integer(int position) const { return facts().specialise(size(position)); }

std::vector<double> Node::reals(int position) const {
  return to_doubles(driver_.contents_of(input(position)));
}

double Node::real(int position) const {
  const std::vector<double> values = reals(position);
  if (values.size() != 1) fail_invalid("input {} has {} values, not one", position, values.size());
  return values[0];
}

std::optional<std::vector<Size>> Node::sizes(int position, int since, std::string_view name) const {
  if (opset_ >= since) return has_input(position) ? std::optional(sizes(position)) : std::nullopt;
  if (!has_attribute(name)) return std::nullopt;
  const auto numbers = attribute<std::vector<int64_t>>(name);
  return std::vector<Size>(numbers.begin(), numbers.end());
}

std::optional<std::vector<int64_t>> Node::integers(int position, int since,
                                                   std::string_view name) const {
  if (opset_ >= since)
    return has_input(position) ? std::optional(integers(position)) : std::nullopt;
  return has_attribute(name) ? std::optional(attribute<std::vector<int64_t>>(name)) : std::nullopt;
}

const onnx::Attribute* Node::find(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : scope_.resolve(found->second);
}

int Node::position_among(std::string_view name, std::initializer_list<const char*> options) const {
  const std::string given = attribute(name, *options.begin());
  const auto* found = std::ranges::find(options, given);
  if (found == options.end())
    fail_invalid("{} is {}, and not one of {}", name, in_quotes(given), joined(options));
  return static_cast<int>(found - options.begin());
}

ElementType Node::element_type(std::string_view name, ElementType fallback) const {
  const int64_t code = attribute(name, 0);
  if (code < 0 || code > UINT8_MAX) fail_invalid("{} is {}, not an element type", name, code);
  const ElementType type = code == 0 ? fallback : static_cast<ElementType>(code);
  if (type == ElementType::undefined) fail_invalid("it lacks the attribute \"{}\"", name);
  if (!is_supported(type)) fail_unsupported("the element type {} is unsupported", type);
  return type;
}

Axes normalise_axes(const std::vector<int64_t>& axes, int rank) {
  Axes result;
  for (const int64_t given : axes) {
    const int axis = normalise_axis(given, rank);
    if (std::ranges::count(result, axis) > 0) fail_invalid("axis {} is given twice", given);
    result.push_back(axis);
  }
  return result;
}

}  // namespace tenon::ops
