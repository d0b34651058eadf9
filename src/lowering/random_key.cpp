#include "lowering/random_key.hpp"

#include <set>

#include "lowering/own_copies.hpp"
#include "ops/random.hpp"
#include "ops/table.hpp"

namespace tenon::lowering {
namespace {

bool draws(const onnx::Node& node, const onnx::Graph& graph) {
  const ops::Operator* row = ops::find_operator(node);
  return row != nullptr && row->draws != nullptr && row->draws(node, graph);
}

class KeyThreading {
 public:
  explicit KeyThreading(onnx::Model& model) : model_(model) {
    any_graph(model, [&](const onnx::Graph& graph) {
      for (const auto& input : graph.inputs) taken_.insert(input.name);
      for (const auto& stored : graph.initializers) taken_.insert(stored.name);
      for (const auto& node : graph.nodes) taken_.insert(node.outputs.begin(), node.outputs.end());
      return false;
    });
  }

  /// Returns the name of the key.
  std::string run() {
    std::string key = unused_name("random");
    walk(model_.graph, {key});
    return key;
  }

 private:
  std::string unused_name(std::string name) const {
    while (taken_.contains(name)) name += '_';
    return name;
  }

  /// `keys` are the key and the trip numbers. Returns whether anything in the graph draws.
  bool walk(onnx::Graph& graph, const ops::Strings& keys) {
    const int64_t before = count_;
    for (onnx::Node& node : graph.nodes) {
      if (onnx::Function* function = callee_of(model_, node)) {
        if (node.inputs.size() > function->body.inputs.size() || !walk(function->body, keys))
          continue;
        node.inputs.resize(function->body.inputs.size());
        node.inputs.insert(node.inputs.end(), keys.begin(), keys.end());
        for (const std::string& key : keys) function->body.inputs.push_back({key});
      } else if (draws(node, graph)) {
        node.draw_number = ++count_;
        node.key_position = node.inputs.size() + 1;
        node.inputs.insert(node.inputs.end(), keys.begin(), keys.end());
      } else if (const ops::Operator* row = ops::find_operator(node)) {
        for (auto& [name, attribute] : node.attributes) {
          if (onnx::Graph* body = own_subgraph(attribute)) walk_body(node, *row, *body, keys);
        }
      }
    }
    return count_ > before;
  }

  void walk_body(onnx::Node& node, const ops::Operator& row, onnx::Graph& body, ops::Strings keys) {
    if (row.numbers_trips) keys.push_back(unused_name(formatted("trip {}", keys.size())));
    if (!walk(body, keys) || !row.numbers_trips || body.inputs.empty()) return;
    if (*row.numbers_trips) {
      // An inner loop may hide the trip's own name.
      body.nodes.push_back(
          {.op_type = "Identity", .inputs = {body.inputs[0].name}, .outputs = {keys.back()}});
    } else {
      node.draw_number = ++count_;
      body.inputs.push_back({keys.back()});
    }
  }

  onnx::Model& model_;
  std::set<std::string> taken_;
  int64_t count_ = 0;
};

/// The first axis of the first input, if that is free.
onnx::Dimension batch_of(const onnx::Graph& graph) {
  if (graph.inputs.empty()) return {1};
  const onnx::ValueInfo& first = graph.inputs[0];
  if (!first.shape || first.shape->empty() || first.shape->front().size) return {1};
  return {std::nullopt, dimension_name(first.shape->front().name, first.name, 0)};
}

}  // namespace

void add_random_key(onnx::Model& model, KeyFor use) {
  const auto has_draws = [](const onnx::Graph& graph) {
    return std::ranges::any_of(graph.nodes, [&](const auto& node) { return draws(node, graph); });
  };
  if (!any_graph(model, has_draws)) return;
  separate_calls(model);
  using Shape = std::vector<onnx::Dimension>;
  const Shape shape = use == KeyFor::run ? Shape{{1}, {ops::run_key_size}}
                                         : Shape{batch_of(model.graph), {ops::sample_key_size}};
  const std::string name = KeyThreading(model).run();
  model.graph.inputs.push_back({name, "tensor", ElementType::float32, shape});
  model.graph.has_hidden_key = use == KeyFor::run;
}

}  // namespace tenon::lowering
