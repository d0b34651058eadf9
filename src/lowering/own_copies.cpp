#include "lowering/own_copies.hpp"

#include <algorithm>
#include <deque>

#include "base/deadline.hpp"
#include "lowering/limit_checks.hpp"
#include "onnx/scope.hpp"

namespace tenon::lowering {
namespace {

bool holds_within(const onnx::Graph& graph, FunctionRef<bool(const onnx::Graph&)> test) {
  for (const onnx::Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute);
      if (body != nullptr && holds_within(**body, test)) return true;
    }
  }
  return test(graph);
}

void copy_callees(const onnx::Model& model, onnx::Graph& graph,
                  std::deque<onnx::Function>& copies) {
  check_deadline();
  for (onnx::Node& node : graph.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      if (onnx::Graph* body = own_subgraph(attribute)) copy_callees(model, *body, copies);
    }
    if (const onnx::Function* function = find_function(model, node)) {
      onnx::Function& copy = copies.emplace_back(*function);
      node.overload = copy.overload = std::to_string(copies.size());
      copy_callees(model, copy.body, copies);
    }
  }
}

}  // namespace

bool any_graph(const onnx::Model& model, FunctionRef<bool(const onnx::Graph&)> test) {
  const auto in_function = [&](const onnx::Function& function) {
    return holds_within(function.body, test);
  };
  return holds_within(model.graph, test) || std::ranges::any_of(model.functions, in_function);
}

void separate_calls(onnx::Model& model) {
  if (model.functions.empty()) return;
  check_declarations(model);
  std::deque<onnx::Function> copies;
  copy_callees(model, model.graph, copies);
  model.functions.assign(std::move_iterator(copies.begin()), std::move_iterator(copies.end()));
  std::ranges::sort(model.functions, {}, &onnx::Function::key);
}

onnx::Function* callee_of(onnx::Model& model, const onnx::Node& node) {
  const onnx::Function* found = find_function(model, node);
  return found == nullptr ? nullptr : &model.functions[found - model.functions.data()];
}

onnx::Graph* own_subgraph(onnx::Attribute& attribute) {
  auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute);
  if (body == nullptr) return nullptr;
  const auto copy = std::make_shared<onnx::Graph>(**body);
  *body = copy;
  return copy.get();
}

}  // namespace tenon::lowering
