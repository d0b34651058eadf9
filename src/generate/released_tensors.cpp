// A tensor of a weights file is named after the model's tensor that it comes from: "W", "W_2" and
// so on. Such a family is taken as it is if its members have today's shapes. A ConvTranspose's is
// taken apart. Any other must still have the model's values, which then stay.
#include "generate/released_tensors.hpp"

#include <cmath>
#include <set>

#include "emit/source.hpp"
#include "ir/interpreter.hpp"
#include "tenon/embed/weights.hpp"
#include "tensor/strided.hpp"

namespace tenon::generate {
namespace {

using FileTensor = embed::Safetensors::Tensor;

std::vector<double> numbers_in(const FileTensor& tensor) {
  std::vector<double> values;
  if (tensor.type == "F32") embed::append_values<float>(tensor.bytes, values);
  if (tensor.type == "F64") embed::append_values<double>(tensor.bytes, values);
  if (tensor.type == "I32") embed::append_values<std::int32_t>(tensor.bytes, values);
  return values;
}

std::string stem_of(std::string_view name) { return emit::Identifiers().add(name); }

struct Family {
  std::vector<const Parameter*> today;
  std::map<std::string, const FileTensor*> in_file;
};

int64_t attribute_at(const onnx::Node& node, const char* name, size_t position) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return 1;
  if (const auto* number = std::get_if<int64_t>(&found->second)) return *number;
  const auto* list = std::get_if<std::vector<int64_t>>(&found->second);
  return list != nullptr && position < list->size() ? (*list)[position] : 1;
}

/// For each element of the tensor that 0.1.0 made of a ConvTranspose's weights or bias, its
/// position in the model's tensor, or -1 for a zero of padding. The weights were [groups, taps...,
/// channels / groups, phases..., filters / groups], and the bias [groups, phases..., filters /
/// groups].
std::vector<int64_t> released_positions(const onnx::Node& node, const Dims& kernel, bool is_bias) {
  const size_t rank = kernel.size() - 2;
  const int64_t groups = attribute_at(node, "group", 0);
  const int64_t channels = kernel[0] / groups;
  const auto stride = [&](size_t axis) { return attribute_at(node, "strides", axis); };
  const auto spacing = [&](size_t axis) {
    return stride(axis) > 1 ? attribute_at(node, "dilations", axis) : 1;
  };
  std::vector<int64_t> shape{groups};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t extent = (kernel[2 + axis] - 1) * spacing(axis) + 1;
    shape.push_back(is_bias ? 1 : ceil_divide(extent, stride(axis)));
  }
  shape.push_back(is_bias ? 1 : channels);
  for (size_t axis = 0; axis < rank; ++axis) shape.push_back(stride(axis));
  shape.push_back(kernel[1]);

  std::vector<int64_t> positions;
  for (std::vector<int64_t> at(shape.size()); at[0] < groups;) {
    int64_t position = (is_bias ? at[0] : at[0] * channels + at[1 + rank]) * kernel[1] + at.back();
    for (size_t axis = 0; axis < rank && !is_bias && position >= 0; ++axis) {
      const int64_t place =
          (shape[1 + axis] - 1 - at[1 + axis]) * stride(axis) + at[2 + rank + axis];
      const int64_t tap = place / spacing(axis);
      const bool is_tap = place % spacing(axis) == 0 && tap < kernel[2 + axis];
      position = is_tap ? position * kernel[2 + axis] + tap : -1;
    }
    positions.push_back(position);
    for (size_t axis = at.size() - 1; ++at[axis] == shape[axis] && axis > 0; --axis) at[axis] = 0;
  }
  return positions;
}

class Taking {
 public:
  explicit Taking(Compilation& compilation) : compilation_(compilation) {}

  void take(const std::string& stem, const Family& family) {
    if (family.today.empty()) {
      if (!is_name_in_model(stem)) fail_input("it has tensors that the model does not take");
      return;
    }
    const auto fits = [&](const Parameter* wanted) {
      const auto found = family.in_file.find(wanted->name);
      return found != family.in_file.end() &&
             embed::kind_of(found->second->type) == embed::kind_of(wanted->type) &&
             embed::list_text(found->second->shape) == wanted->shape;
    };
    if (family.today.size() == family.in_file.size() && std::ranges::all_of(family.today, fits)) {
      for (const Parameter* each : family.today)
        set(*each, numbers_in(*family.in_file.at(each->name)));
    } else if (!take_transposed_convolution(family)) {
      check_unchanged(family);
    }
  }

 private:
  const sample::Buffer& buffer_of(const Parameter& parameter) const {
    return compilation_.program.buffers[parameter.buffer];
  }

  void set(const Parameter& parameter, const std::vector<double>& values) {
    std::ranges::copy(values, compilation_.values.begin() + buffer_of(parameter).offset);
  }

  bool is_name_in_model(const std::string& stem) const {
    const onnx::Graph& graph = compilation_.model->graph;
    return std::ranges::any_of(graph.initializers,
                               [&](const auto& stored) { return stem_of(stored.name) == stem; }) ||
           std::ranges::any_of(graph.nodes,
                               [&](const auto& node) { return stem_of(label_of(node)) == stem; });
  }

  /// The tensors of the model's file that a parameter is made from.
  std::vector<ir::NodeId> learned_under(const Parameter& parameter) const {
    const sample::Buffer& buffer = buffer_of(parameter);
    std::vector<ir::NodeId> found = ancestors(*buffer.graph, {&buffer.source, 1});
    std::erase_if(found, [&](ir::NodeId id) {
      const auto* stored = (*buffer.graph)[id].as<ir::Stored>();
      return stored == nullptr || !stored->tensor->is_of_model();
    });
    return found;
  }

  bool take_transposed_convolution(const Family& family) {
    const onnx::Graph& graph = compilation_.model->graph;
    const std::string& name = buffer_of(*family.today[0]).name;
    const auto node = std::ranges::find_if(graph.nodes, [&](const onnx::Node& each) {
      return each.op_type == "ConvTranspose" && std::ranges::count(each.inputs, name) > 0;
    });
    if (node == graph.nodes.end() || family.in_file.size() != 1) return false;
    const auto kernel =
        std::ranges::find(graph.initializers, node->inputs[1], &onnx::Initializer::name);
    if (kernel == graph.initializers.end()) return false;
    const std::vector<int64_t> positions =
        released_positions(*node, kernel->tensor->shape(), name != kernel->name);
    const std::vector<double> given = numbers_in(*family.in_file.begin()->second);
    if (given.size() != positions.size()) return false;

    std::vector<double> values(std::ranges::max(positions) + 1);
    for (size_t i = 0; i < given.size(); ++i) {
      if (positions[i] >= 0) values[positions[i]] = given[i];
    }
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i] != (positions[i] < 0 ? 0 : values[positions[i]]) && !std::isnan(given[i]))
        fail_input("no ConvTranspose has the values of its tensor {}", in_quotes(name));
    }
    for (const Parameter* each : family.today) {
      const sample::Buffer& buffer = buffer_of(*each);
      const ir::NodeId stored = learned_under(*each).at(0);
      const auto& [type, shape] = (*buffer.graph)[stored].type;
      const ir::KnownValues known{{stored, tensor_of_reals(type, ir::evaluate(shape), values)}};
      set(*each, to_doubles(evaluate_constant(*buffer.graph, buffer.source, {}, known)));
    }
    return true;
  }

  /// Tables that an operator works out for itself, and its masks, were never trained.
  void check_unchanged(const Family& family) const {
    std::set<float> known{0};
    bool is_learned = false;
    for (const Parameter* each : family.today) {
      for (const ir::NodeId id : learned_under(*each)) {
        is_learned = true;
        for (const double value : to_doubles(evaluate_constant(*buffer_of(*each).graph, id))) {
          if (!std::isnan(value)) known.insert(static_cast<float>(value));
        }
      }
    }
    if (!is_learned) return;
    const Parameter& first = *family.today[0];
    if (family.in_file.empty()) fail_input("it lacks the tensor {}", in_quotes(first.name));
    for (const auto& [name, tensor] : family.in_file) {
      const auto is_known = [&](double value) {
        return std::isnan(value) || known.contains(static_cast<float>(value));
      };
      if (tensor->type == "I32" || std::ranges::all_of(numbers_in(*tensor), is_known)) continue;
      fail_input(
          "tensor {} is {}{} with other values than the model's, and the model takes {}{}; compile "
          "the model that it was made from",
          in_quotes(name), tensor->type, embed::list_text(tensor->shape), first.type, first.shape);
    }
  }

  Compilation& compilation_;
};

}  // namespace

void take_released_tensors(const embed::Safetensors& file, Compilation& compilation) {
  std::map<std::string, Family> families;
  std::map<std::string, std::string> stems;
  for (const Parameter& parameter : compilation.parameters) {
    stems[parameter.name] = stem_of(compilation.program.buffers[parameter.buffer].name);
    families[stems[parameter.name]].today.push_back(&parameter);
  }
  for (const auto& [name, tensor] : file.tensors) {
    const size_t last = name.find_last_not_of("0123456789");
    const bool is_numbered = last != std::string::npos && name[last] == '_';
    const std::string start = is_numbered ? name.substr(0, last) : name;
    const std::string stem = stems.contains(name)       ? stems[name]
                             : families.contains(start) ? start
                                                        : name;
    families[stem].in_file[name] = &tensor;
  }
  // What the model needs comes first, since lacking that says more than having something else.
  Taking taking(compilation);
  for (const bool is_needed : {true, false}) {
    for (const auto& [stem, family] : families) {
      if (family.today.empty() != is_needed) taking.take(stem, family);
    }
  }
}

}  // namespace tenon::generate
