#include "lowering/liveness.hpp"

#include <unordered_map>

#include "base/text.hpp"
#include "onnx/scope.hpp"

namespace tenon::lowering {
namespace {

class Walk {
 public:
  Walk(const onnx::Model& model, const std::set<const onnx::Graph*>& skipped)
      : model_(model), skipped_(skipped) {}

  TensorSet run() {
    visit(model_.graph);
    while (!unvisited_.empty()) {
      const onnx::Function& function = *unvisited_.back();
      unvisited_.pop_back();
      visit(function.body);
      Names ignored;
      visit(function.defaults, ignored);
    }
    return tensors_;
  }

 private:
  using Names = std::vector<std::string_view>;

  /// Returns the names that the graph captures from enclosing scopes.
  Names visit(const onnx::Graph& graph) {
    std::unordered_map<std::string_view, const onnx::Node*> producers;
    std::unordered_map<std::string_view, const StoredTensor*> stored;
    std::set<std::string_view> seen{""};
    for (const onnx::Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) producers[name] = &node;
    }
    for (const auto& [name, tensor] : graph.initializers) stored[name] = tensor.get();
    for (const auto& input : graph.inputs) seen.insert(input.name);

    Names pending;
    Names captured;
    for (const auto& output : graph.outputs) pending.emplace_back(output.name);
    while (!pending.empty()) {
      const std::string_view name = pending.back();
      pending.pop_back();
      if (!seen.insert(name).second) continue;
      if (const auto producer = producers.find(name); producer != producers.end()) {
        const onnx::Node& node = *producer->second;
        seen.insert(node.outputs.begin(), node.outputs.end());
        pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
        visit(node.attributes, pending);
        const onnx::Function* function = find_function(model_, node);
        if (function != nullptr && called_.insert(function).second) unvisited_.push_back(function);
      } else if (const auto tensor = stored.find(name); tensor != stored.end()) {
        tensors_.insert(tensor->second);
      } else {
        captured.push_back(name);
      }
    }
    return captured;
  }

  void visit(const onnx::Attributes& attributes, Names& pending) {
    for (const auto& [name, attribute] : attributes) {
      if (const auto* tensor = std::get_if<std::shared_ptr<StoredTensor>>(&attribute)) {
        tensors_.insert(tensor->get());
      }
      const auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute);
      if (graph == nullptr || skipped_.contains(graph->get())) continue;
      const Names captured = visit(**graph);
      pending.insert(pending.end(), captured.begin(), captured.end());
    }
  }

  const onnx::Model& model_;
  const std::set<const onnx::Graph*>& skipped_;
  std::set<const onnx::Function*> called_;
  std::vector<const onnx::Function*> unvisited_;
  TensorSet tensors_;
};

}  // namespace

TensorSet reachable_tensors(const onnx::Model& model, const std::set<const onnx::Graph*>& skipped) {
  return Walk(model, skipped).run();
}

std::vector<onnx::ValueInfo> outputs_named(const std::vector<onnx::ValueInfo>& all,
                                           const std::vector<std::string>& names) {
  std::vector<onnx::ValueInfo> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &onnx::ValueInfo::name);
    if (found == all.end()) {
      std::vector<std::string> given;
      given.reserve(all.size());
      for (const auto& output : all) given.push_back(in_quotes(output.name));
      fail_input("the model has no output {}; it gives {}", in_quotes(name), joined(given));
    }
    if (std::ranges::count(names, name) > 1)
      fail_input("the output {} is asked for twice", in_quotes(name));
    chosen.push_back(*found);
  }
  return chosen;
}

void select_outputs(onnx::Model& model, const std::vector<std::string>& names) {
  model.graph.outputs = outputs_named(model.graph.outputs, names);
  onnx::Key keys = 0;
  const onnx::Scope scope(model.graph, nullptr, {}, {}, keys);
  std::vector<onnx::Node> needed;
  for (const onnx::Node* node : scope.nodes()) needed.push_back(*node);
  model.graph.nodes = std::move(needed);
}

}  // namespace tenon::lowering
