#include "passes/passes.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "ir/verifier.hpp"

namespace tenon::passes {
namespace {

// Constants fold, equal nodes merge, transposes cancel and dead nodes go in every pass, because
// ir::Builder does those things.
constexpr auto passes = std::to_array<Pass>({
    {"widen-halves", "Computes 16-bit floats in float32", widen_halves, true},
    {"recognise-activations", "Finds SiLU, HardSwish and GELU written in pieces",
     recognise_activations},
    {"recognise-composites", "Finds LayerNorm, RMSNorm and attention written in pieces",
     recognise_composites},
    {"sink-permutations", "Keeps a layout through elementwise work, so that transposes cancel",
     sink_permutations},
    {"fold-scale-and-shift", "Folds biases and batch norms into the weights before them",
     fold_scale_and_shift},
    {"expand-composites", "Replaces the composites that the target has no kernel for",
     expand_composites, true},
    {"fuse-maps", "Merges chains of elementwise work", fuse_maps},
    {"fuse-epilogues", "Moves activations and residuals into products and convolutions",
     fuse_epilogues},
});

ir::Graph run_on_bodies_too(const Pass& pass, ir::Graph graph, ir::Facts& facts,
                            const Target& target) {
  for (ir::Node& node : graph.nodes) {
    if (auto* loop = std::get_if<ir::Loop>(&node.primitive)) {
      loop->body = std::make_shared<ir::Graph>(run_on_bodies_too(pass, *loop->body, facts, target));
    }
  }
  return pass.run(graph, facts, target);
}

/// Each constant that a step reads is made from the stored tensors anew. Where many steps read
/// links of one long chain, that takes quadratic time, so its deep links become steps themselves.
void unfold_long_chains(ir::Graph& graph) {
  constexpr int64_t deepest = 64;
  std::vector<int64_t> depths(graph.nodes.size());
  int64_t folding = 0;
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    for (const ir::NodeId operand : graph[id].operands) {
      if (graph[id].is_constant()) depths[id] = std::max(depths[id], depths[operand] + 1);
      if (!graph[id].is_constant()) folding += depths[operand];
    }
  }
  for (ir::NodeId id = 0; folding > deepest * graph.size() && id < graph.size(); ++id) {
    if (depths[id] > deepest) graph.nodes[id].origin = ir::Origin::sizes;
  }
}

}  // namespace

std::span<const Pass> all_passes() { return passes; }

void check_pass_names(const std::vector<std::string>& names) {
  std::vector<std::string> optional;
  for (const Pass& pass : passes) {
    if (!pass.is_required) optional.emplace_back(pass.name);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(optional, name) == 0) {
      fail_input("{} is not a pass that can be disabled{}; those are {}", in_quotes(name),
                 suggestion(name, optional), joined(optional));
    }
  }
}

ir::Graph optimise(ir::Graph graph, ir::Facts& facts, const Target& target,
                   const std::vector<std::string>& disabled, const Observer& observer) {
  ir::verify(graph);
  for (const Pass& pass : passes) {
    if (!pass.is_required && std::ranges::count(disabled, pass.name) > 0) continue;
    const ir::Graph before = observer ? graph : ir::Graph();
    graph = run_on_bodies_too(pass, std::move(graph), facts, target);
    if (observer) observer(pass, before, graph);
  }
  unfold_long_chains(graph);
  ir::verify(graph);
  return graph;
}

}  // namespace tenon::passes
