#include "engine/interface.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenon {

std::string to_string(const TensorInfo& info) {
  std::vector<std::string> sizes;
  for (const auto& [size, name] : info.shape.value_or(std::vector<Dimension>{{{}, "..."}})) {
    sizes.push_back(size ? std::to_string(*size) : name.empty() ? "?" : printable(name));
  }
  std::string text = formatted("{}[{}]", info.type, joined(sizes));
  if (info.container == Container::sequence) text = "sequence of " + text;
  if (info.container == Container::map)
    text = formatted("map from {} to {}", info.key_type, info.type);
  return info.is_optional ? "optional " + text : text;
}

namespace engine {
namespace {

TensorInfo info_of(const onnx::ValueInfo& value, const Options& options) {
  if (value.stated) return info_of(*value.stated, options);
  const bool has_strings = !value.classes.empty() && value.key_type == ElementType::undefined;
  TensorInfo info{.name = value.name,
                  .type = has_strings ? ElementType::text : value.type,
                  .classes = value.classes,
                  .key_type = value.key_type,
                  .container = value.kind == "sequence" ? Container::sequence
                               : value.kind == "map"    ? Container::map
                                                        : Container::tensor,
                  .is_optional = value.is_optional};
  if (!value.shape) return info;
  info.shape.emplace();
  for (auto [size, name] : *value.shape) {
    const auto fixed = options.dims.find(dimension_name(name, value.name, info.shape->size()));
    if (!size && fixed != options.dims.end()) size = fixed->second;
    info.shape->push_back({size, name});
  }
  return info;
}

void count_operators(const onnx::Graph& graph, std::map<std::string, std::int64_t>& counts) {
  for (const onnx::Node& node : graph.nodes) {
    ++counts[node.op_type];
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute))
        count_operators(**body, counts);
    }
  }
}

std::string names_of(const std::vector<TensorInfo>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) names.push_back(in_quotes(tensor.name));
  return names.empty() ? "none" : joined(names);
}

}  // namespace

Interface::Interface(const onnx::Model& model, const std::vector<onnx::ValueInfo>& results,
                     const Options& options)
    : metadata{model.ir_version,       model.model_version, model.producer_name,
               model.producer_version, model.graph.name,    model.domain,
               model.description,      model.opsets,        model.properties} {
  const std::span all(model.graph.inputs);
  for (const auto& input : all.first(all.size() - (model.graph.has_hidden_key ? 1 : 0))) {
    input_positions.emplace(input.name, inputs.size());
    inputs.push_back(info_of(input, options));
  }
  for (const auto& [declared, position] : model.graph.optional_inputs) {
    input_positions.emplace(declared.name, inputs.size() + optional_inputs.size());
    optional_inputs.push_back(info_of(declared, options));
  }
  for (const auto& output : results) {
    const TensorInfo& info = outputs.emplace_back(info_of(output, options));
    const bool has_strings = info.type == ElementType::text && !info.needs_values();
    string_classes.push_back(
        has_strings ? std::make_shared<std::vector<std::string>>(output.classes) : nullptr);
  }
  count_operators(model.graph, metadata.operators);
  needs_values = std::ranges::any_of(inputs, &TensorInfo::needs_values) ||
                 std::ranges::any_of(outputs, &TensorInfo::needs_values);
}

void Interface::require_numbers() const {
  if (!needs_values) return;
  for (const auto* ports : {&inputs, &outputs}) {
    const auto port = std::ranges::find_if(*ports, &TensorInfo::needs_values);
    if (port == ports->end()) continue;
    fail_unsupported(
        "{} {} is {}, which is unsupported in this call; use `run` in Python without "
        "output arrays, or `run_values` in C++",
        ports == &inputs ? "input" : "output", in_quotes(port->name), *port);
  }
}

std::size_t Interface::input_index(std::string_view name) const {
  const auto found = input_positions.find(name);
  if (found == input_positions.end())
    fail_input("the model has no input {}; it takes {}", in_quotes(name), names_of(inputs));
  return found->second;
}

std::size_t Interface::output_index(std::string_view name) const {
  const auto found = std::ranges::find(outputs, name, &TensorInfo::name);
  if (found == outputs.end())
    fail_input("the model has no output {}; it gives {}", in_quotes(name), names_of(outputs));
  return found - outputs.begin();
}

void Interface::check_input_count(std::size_t count) const {
  if (count < inputs.size() || count > inputs.size() + optional_inputs.size())
    fail_input("got {} inputs, but the model takes {}: {}", count, inputs.size(), names_of(inputs));
}

void check_input(const TensorInfo& expected, ElementType type, const Dims& shape) {
  if (expected.type == ElementType::undefined ? !is_supported(type) : type != expected.type) {
    fail_input("input {} has the type {}, but the model takes {}", in_quotes(expected.name), type,
               expected);
  }
  // The items of a sequence may have any shapes.
  if (expected.container != Container::tensor) return;
  const auto fits = [](std::int64_t size, const Dimension& axis) {
    return size == axis.size.value_or(size);
  };
  if ((expected.shape && !std::ranges::equal(shape, *expected.shape, fits)) ||
      std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) {
    fail_input("input {} has the shape {}, but the model takes {}", in_quotes(expected.name), shape,
               expected);
  }
}

void Interface::check_inputs(std::span<const TensorView> tensors) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // Any other was checked when numbers were made of it.
    if (!inputs[i].needs_values()) check_input(inputs[i], tensors[i].type, tensors[i].shape);
  }
}

}  // namespace engine
}  // namespace tenon
