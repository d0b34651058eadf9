#include "lowering/ports.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "lowering/content_analysis.hpp"
#include "lowering/own_copies.hpp"
#include "lowering/support.hpp"

namespace tenon::lowering {
namespace {

/// ONNX Runtime's optimiser may add its own operators to a model, and not their domain.
void import_known_domains(onnx::Model& model) {
  const auto uses_microsoft = [](const onnx::Graph& graph) {
    return std::ranges::count(graph.nodes, "com.microsoft", &onnx::Node::domain) > 0;
  };
  if (any_graph(model, uses_microsoft)) model.opsets.try_emplace("com.microsoft", 1);
}

}  // namespace

void override_initializers(onnx::Model& model, const std::vector<std::string>& names) {
  onnx::Graph& graph = model.graph;
  const auto name_of = [](const onnx::OptionalInput& input) { return input.declared.name; };
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      fail_input("the input {} is overridden twice", in_quotes(name));
    const auto found = std::ranges::find(graph.optional_inputs, name, name_of);
    if (found == graph.optional_inputs.end()) {
      std::vector<std::string> known;
      for (const auto& input : graph.optional_inputs) known.push_back(in_quotes(name_of(input)));
      fail_input("{} cannot be overridden; the inputs that have an initializer are [{}]",
                 in_quotes(name), joined(known));
    }
    graph.add_input(found->declared);
    graph.optional_inputs.erase(found);
    std::erase_if(graph.initializers, [&](const auto& stored) { return stored.name == name; });
  }
}

std::vector<std::string> adapt_ports(onnx::Model& model,
                                     const std::vector<std::string>& overrides) {
  override_initializers(model, overrides);
  import_known_domains(model);
  const std::vector<std::string> from_contents = number_contents(model);
  std::vector<std::string> obstacles = list_unsupported(model);
  obstacles.insert(obstacles.end(), from_contents.begin(), from_contents.end());
  return obstacles;
}

}  // namespace tenon::lowering
