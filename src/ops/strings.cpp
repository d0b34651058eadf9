#include "ops/strings.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <numeric>

#include "base/deadline.hpp"
#include "base/scalar.hpp"
#include "base/text.hpp"
#include "ops/scope.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

using Strings = std::vector<std::string>;
using Integers = std::vector<int64_t>;
using StoredPointer = std::shared_ptr<StoredTensor>;
using GraphPointer = std::shared_ptr<const onnx::Graph>;

/// These only move the elements of input 0 about.
constexpr auto movers = std::to_array<std::string_view>(
    {"ArrayFeatureExtractor", "Compress", "Expand", "Flatten", "Gather", "GatherElements",
     "GatherND", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose",
     "Unsqueeze"});

/// The strings that some tensors can hold. Tensors that meet, as in a Concat, share one list.
class Classes {
 public:
  const Strings& names() { return root().names_; }

  void add(const Strings& names) {
    Classes& list = root();
    for (const std::string& name : names) {
      if (list.positions_.try_emplace(name, list.names_.size()).second) list.names_.push_back(name);
    }
  }

  /// The longer list, which is usually a classifier's, keeps its positions.
  void join(Classes& other) {
    Classes* kept = &root();
    Classes* dropped = &other.root();
    if (kept == dropped) return;
    if (dropped->names_.size() > kept->names_.size()) std::swap(kept, dropped);
    kept->add(dropped->names_);
    dropped->joined_to_ = kept;
  }

  /// -1 for a string that is not in the list.
  Integers positions_of(const Strings& names) {
    const auto& known = root().positions_;
    Integers positions;
    for (const std::string& name : names)
      positions.push_back(known.contains(name) ? known.at(name) : -1);
    return positions;
  }

 private:
  Classes& root() {
    Classes* list = this;
    while (list->joined_to_ != nullptr) list = list->joined_to_;
    return *list;
  }

  Strings names_;
  std::map<std::string, int64_t> positions_;
  Classes* joined_to_ = nullptr;
};

/// The values of a graph, and of those around it, that hold strings.
using StringValues = std::map<std::string, Classes*>;

template <class T>
const T* attribute_of(const onnx::Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

bool holds_strings(const StoredPointer& tensor) { return tensor->type() == ElementType::text; }

/// Removes an attribute that holds a string, or a list or a tensor of them, and returns them.
std::optional<Strings> take_strings(onnx::Node& node, const std::string& name) {
  std::optional<Strings> found;
  const auto* tensor = attribute_of<StoredPointer>(node, name);
  if (tensor != nullptr && holds_strings(*tensor)) found = (*tensor)->read().strings();
  if (const auto* list = attribute_of<Strings>(node, name)) found = *list;
  if (const auto* single = attribute_of<std::string>(node, name)) found = Strings{*single};
  if (found) node.attributes.erase(name);
  return found;
}

/// Most models have none, and are not walked.
bool may_have_strings(const onnx::Graph& graph) {
  const auto in_attribute = [](const auto& attribute) {
    const auto* tensor = std::get_if<StoredPointer>(&attribute.second);
    const auto* body = std::get_if<GraphPointer>(&attribute.second);
    return attribute.first.starts_with("value_string") || (tensor && holds_strings(*tensor)) ||
           (body && may_have_strings(**body));
  };
  const auto in_node = [&](const onnx::Node& node) {
    return !node.domain.empty() || std::ranges::any_of(node.attributes, in_attribute);
  };
  return std::ranges::any_of(graph.initializers, holds_strings, &onnx::Initializer::tensor) ||
         std::ranges::any_of(graph.nodes, in_node);
}

/// A list is complete only when the whole model has been walked, so positions are written last.
class Numbering {
 public:
  explicit Numbering(onnx::Model& model) : model_(model) {}

  Strings run() {
    const std::vector<Classes*> outputs = walk(model_.graph, {});
    for (const auto& edit : edits_) edit();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != nullptr) model_.graph.outputs[i].classes = outputs[i]->names();
    }
    return obstacles_;
  }

 private:
  /// Returns the list of each output, or null for one of numbers.
  std::vector<Classes*> walk(onnx::Graph& graph, StringValues values) {
    for (const onnx::ValueInfo& input : graph.inputs) values.erase(input.name);
    for (auto& [name, tensor] : graph.initializers) {
      values.erase(name);
      if (holds_strings(tensor))
        values[name] = number_tensor(tensor->read().strings(), tensor->shape(), tensor);
    }
    Key keys = 0;
    const Scope order(graph, nullptr, {}, {}, keys);
    for (const onnx::Node* next : order.nodes()) {
      check_deadline();
      onnx::Node& node = graph.nodes[next - graph.nodes.data()];
      const std::vector<Classes*> results = visit(node, values);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        values.erase(node.outputs[i]);
        if (i < results.size() && results[i] != nullptr && !node.outputs[i].empty())
          values[node.outputs[i]] = results[i];
      }
    }
    std::vector<Classes*> outputs;
    for (onnx::ValueInfo& output : graph.outputs) {
      if (outputs.emplace_back(list_of(values, output.name)) == nullptr) continue;
      if (output.type != ElementType::text && output.type != ElementType::undefined) {
        obstacles_.push_back(
            formatted("invalid output {}: it is declared as {}, but its nodes give strings",
                      in_quotes(output.name), output.type));
      }
      output.type = ElementType::int64;
    }
    return outputs;
  }

  static Classes* list_of(const StringValues& values, const std::string& name) {
    const auto found = values.find(name);
    return found == values.end() ? nullptr : found->second;
  }

  /// Returns the lists of the node's first outputs.
  std::vector<Classes*> visit(onnx::Node& node, const StringValues& values) {
    std::vector<Classes*> inputs;
    for (const std::string& name : node.inputs) inputs.push_back(list_of(values, name));
    const auto* target = attribute_of<int64_t>(node, "to");
    const std::string_view type = find_function(model_, node) ? std::string_view() : node.op_type;
    // Each case takes the operands that may be strings, and any that are left are refused.
    const auto take = [&](size_t first, size_t last) {
      std::vector<Classes*> taken;
      for (size_t i = first; i < std::min(last, inputs.size()); ++i)
        taken.push_back(std::exchange(inputs[i], nullptr));
      return join(node, taken);
    };

    std::vector<Classes*> results;
    if (std::ranges::count(movers, type) > 0) {
      results.assign(node.outputs.size(), take(0, 1));
    } else if (type == "Concat" || type == "Where") {
      results = {take(type == "Where" ? 1 : 0, inputs.size())};
    } else if (type == "Equal" || type == "Shape" || type == "Size") {
      take(0, 2);
    } else if (type == "Cast" && target && *target == static_cast<int>(ElementType::text)) {
      results = {take(0, 1)};
      if (results[0] != nullptr)
        node.attributes["to"] = int64_t{static_cast<int>(ElementType::int64)};
    } else if (type == "Constant") {
      results = {constant(node)};
    } else if (type == "LinearClassifier" || type == "TreeEnsembleClassifier") {
      results = {classifier(node)};
    } else if (type == "LabelEncoder") {
      results = {label_encoder(node, take(0, 1))};
    } else {
      results = subgraphs(node, values);
    }
    const bool is_refused_anyway = !type.empty() && find_operator(node) == nullptr;
    if (std::ranges::any_of(inputs, std::identity()) && !is_refused_anyway)
      obstacles_.push_back(formatted("unsupported type string ({} reads one)", describe(node)));
    return results;
  }

  Classes* join(const onnx::Node& node, const std::vector<Classes*>& lists) {
    if (std::ranges::none_of(lists, std::identity())) return nullptr;
    if (!std::ranges::all_of(lists, std::identity())) {
      obstacles_.push_back(
          formatted("invalid types: {} mixes strings and numbers", describe(node)));
      return nullptr;
    }
    for (Classes* list : lists) lists[0]->join(*list);
    return lists[0];
  }

  Classes* new_list(const Strings& names) {
    lists_.emplace_back().add(names);
    return &lists_.back();
  }

  template <class Target>
  Classes* number_tensor(const Strings& names, const Dims& shape, Target& target) {
    Classes* list = new_list(names);
    edits_.emplace_back([=, &target] {
      target = std::make_shared<StoredTensor>(
          tensor_of_integers(ElementType::int64, shape, list->positions_of(names)));
    });
    return list;
  }

  void number_attribute(onnx::Node& node, const char* name, Classes* list, const Strings& names) {
    edits_.emplace_back([=, &node] { node.attributes[name] = list->positions_of(names); });
  }

  Classes* constant(onnx::Node& node) {
    const auto* tensor = attribute_of<StoredPointer>(node, "value");
    const Dims shape = tensor != nullptr ? (*tensor)->shape() : Dims();
    for (const char* name : {"value", "value_string"}) {
      if (const auto names = take_strings(node, name))
        return number_tensor(*names, shape, node.attributes["value"]);
    }
    const auto names = take_strings(node, "value_strings");
    return names ? number_tensor(*names, {std::ssize(*names)}, node.attributes["value"]) : nullptr;
  }

  Classes* classifier(onnx::Node& node) {
    const auto names = take_strings(node, "classlabels_strings");
    if (!names) return nullptr;
    Classes* list = new_list(*names);
    const bool is_linear = node.op_type == "LinearClassifier";
    number_attribute(node, is_linear ? "classlabels_ints" : "classlabels_int64s", list, *names);
    return list;
  }

  /// `input` is null if the keys are numbers.
  Classes* label_encoder(onnx::Node& node, Classes* input) {
    // Version 1 maps the strings of one list to their positions, or back.
    if (const auto names = take_strings(node, "classes_strings")) {
      Integers positions(names->size());
      std::iota(positions.begin(), positions.end(), 0);
      node.attributes[input != nullptr ? "keys_strings" : "values_strings"] = *names;
      node.attributes[input != nullptr ? "values_int64s" : "keys_int64s"] = positions;
    }
    const auto take = [&](const char* list, const char* tensor) {
      const auto names = take_strings(node, list);
      return names ? names : take_strings(node, tensor);
    };
    if (input != nullptr) {
      const auto keys = take("keys_strings", "keys_tensor");
      if (!keys) obstacles_.push_back(formatted("invalid keys: {} reads strings", describe(node)));
      number_attribute(node, "keys_int64s", input, keys.value_or(Strings()));
    }
    const auto values = take("values_strings", "values_tensor");
    if (!values) return nullptr;
    Strings fallback = take("default_tensor", "default_string").value_or(Strings());
    fallback.resize(1, "_Unused");
    Classes* list = new_list(*values);
    list->add(fallback);
    number_attribute(node, "values_int64s", list, *values);
    edits_.emplace_back(
        [=, &node] { node.attributes["default_int64"] = list->positions_of(fallback)[0]; });
    return list;
  }

  /// A node's outputs are those of its branches, or of its body after a Loop's condition.
  std::vector<Classes*> subgraphs(onnx::Node& node, const StringValues& values) {
    std::vector<Classes*> results;
    for (auto& [name, attribute] : node.attributes) {
      auto* body = std::get_if<GraphPointer>(&attribute);
      if (body == nullptr) continue;
      const auto copy = std::make_shared<onnx::Graph>(**body);
      *body = copy;
      std::vector<Classes*> outputs = walk(*copy, values);
      if (node.op_type == "Loop" && !outputs.empty()) outputs.erase(outputs.begin());
      for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i)
        outputs[i] = join(node, {results[i], outputs[i]});
      results = outputs;
    }
    return results;
  }

  onnx::Model& model_;
  std::deque<Classes> lists_;
  std::vector<std::function<void()>> edits_;
  Strings obstacles_;
};

/// The nodes are free of cycles.
void name_zip_map_columns(onnx::Graph& graph) {
  std::map<std::string_view, const onnx::Node*> producers;
  for (const onnx::Node& node : graph.nodes) {
    if (node.inputs.size() == 1 && node.outputs.size() == 1 && !node.outputs[0].empty())
      producers[node.outputs[0]] = &node;
  }
  for (onnx::ValueInfo& output : graph.outputs) {
    auto found = producers.find(output.name);
    while (found != producers.end() && found->second->op_type == "Identity")
      found = producers.find(found->second->inputs[0]);
    if (found == producers.end() || found->second->op_type != "ZipMap") continue;
    const auto* names = attribute_of<Strings>(*found->second, "classlabels_strings");
    const auto* numbers = attribute_of<Integers>(*found->second, "classlabels_int64s");
    output.key_type = names != nullptr ? ElementType::text : ElementType::int64;
    if (names != nullptr) {
      output.classes = *names;
    } else if (numbers != nullptr) {
      for (const int64_t number : *numbers) output.classes.push_back(std::to_string(number));
    }
  }
}

}  // namespace

Strings number_strings(onnx::Model& model) {
  if (!may_have_strings(model.graph)) return {};
  Strings obstacles = Numbering(model).run();
  name_zip_map_columns(model.graph);
  return obstacles;
}

}  // namespace tenon::ops
