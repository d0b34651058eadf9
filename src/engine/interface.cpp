#include "engine/interface.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenon {

std::string to_string(const TensorInfo& info) {
  if (!info.shape) return to_string(info.type) + "[...]";
  std::vector<std::string> sizes;
  for (const auto& [size, name] : *info.shape) {
    sizes.push_back(size ? std::to_string(*size) : name.empty() ? "?" : printable(name));
  }
  return formatted("{}[{}]", info.type, joined(sizes));
}

namespace engine {
namespace {

TensorInfo info_of(const onnx::ValueInfo& value, const Options& options) {
  const bool has_strings = !value.classes.empty() && value.key_type == ElementType::undefined;
  TensorInfo info{.name = value.name,
                  .type = has_strings ? ElementType::text : value.type,
                  .classes = value.classes,
                  .key_type = value.key_type};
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
  for (const auto& input : model.graph.inputs) {
    input_positions.emplace(input.name, inputs.size());
    inputs.push_back(info_of(input, options));
  }
  for (const auto& [declared, position] : model.graph.optional_inputs) {
    input_positions.emplace(declared.name, inputs.size() + optional_inputs.size());
    optional_inputs.push_back(info_of(declared, options));
  }
  for (const auto& output : results) {
    const bool has_strings =
        outputs.emplace_back(info_of(output, options)).type == ElementType::text;
    string_classes.push_back(
        has_strings ? std::make_shared<std::vector<std::string>>(output.classes) : nullptr);
  }
  count_operators(model.graph, metadata.operators);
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

void Interface::check_inputs(std::span<const TensorView> tensors) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& expected = inputs[i];
    const TensorView& given = tensors[i];
    const bool has_type = expected.type == ElementType::undefined ? is_supported(given.type)
                                                                  : given.type == expected.type;
    if (!has_type)
      fail_input("input {} has the type {}, but the model takes {}", in_quotes(expected.name),
                 given.type, expected);
    const auto fits = [](std::int64_t size, const Dimension& axis) {
      return size == axis.size.value_or(size);
    };
    if ((expected.shape && !std::ranges::equal(given.shape, *expected.shape, fits)) ||
        std::ranges::any_of(given.shape, [](std::int64_t size) { return size < 0; })) {
      fail_input("input {} has the shape {}, but the model takes {}", in_quotes(expected.name),
                 given.shape, expected);
    }
  }
}

}  // namespace engine
}  // namespace tenon
