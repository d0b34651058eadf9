#include "passes/pipeline.hpp"

#include <algorithm>

#include "ir/composites.hpp"
#include "ir/verifier.hpp"

namespace tenon::passes {
namespace {

bool depends_on_target(const Pass& pass, const ir::Graph& graph) {
  const auto may_expand = [](const ir::Node& node) {
    return ir::is_composite(node.primitive) || node.is<ir::Loop>();
  };
  const bool is_for_regions = pass.run == multiply_before_gathering ||
                              pass.run == mark_totalled_layers || pass.run == join_sums ||
                              pass.run == fuse_regions;
  const bool is_for_bytes = pass.run == tabulate_bytes || pass.run == multiply_in_integers ||
                            pass.run == hold_bytes_in_floats;
  return pass.run == fuse_epilogues || pass.run == narrow_activations ||
         (is_for_bytes && computes_bytes(graph)) ||
         (pass.run == keep_weights_narrow && has_narrow_weights(graph)) ||
         ((pass.run == recognise_activations || pass.run == fuse_maps) && has_halves(graph)) ||
         (pass.run == recognise_composites && may_stack_masks(graph)) ||
         (pass.run == skip_masked_keys && may_mask_keys(graph)) ||
         (is_for_regions && may_have_regions(graph)) ||
         (pass.run == expand_composites && std::ranges::any_of(graph.nodes, may_expand));
}

ir::Graph run_on_bodies_too(const Pass& pass, ir::Graph graph, ir::Facts& facts,
                            const Target& target) {
  for (ir::Node& node : graph.nodes) {
    if (auto* loop = std::get_if<ir::Loop>(&node.primitive)) {
      loop->body = std::make_shared<ir::Graph>(run_on_bodies_too(pass, *loop->body, facts, target));
    }
  }
  if (pass.may_apply != nullptr && !pass.may_apply(graph)) return graph;
  return pass.run(graph, facts, target);
}

/// Each constant that a step reads is computed afresh from the stored tensors. If many steps read
/// nodes of one long chain of constants, that takes quadratic time, so the chain's deep nodes
/// become steps themselves.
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

Pipeline::Pipeline(ir::Graph graph, ir::Facts& facts, std::vector<std::string> disabled,
                   Observer observer, std::span<const Pass> passes)
    : shared_(std::move(graph)),
      remaining_(passes),
      facts_(facts),
      disabled_(std::move(disabled)),
      observer_(std::move(observer)) {
  ir::verify(shared_);
}

ir::Graph Pipeline::result_for(const Target& target) {
  while (!remaining_.empty() && !depends_on_target(remaining_.front(), shared_)) {
    shared_ = run(remaining_.front(), std::move(shared_), {});
    remaining_ = remaining_.subspan(1);
  }
  ir::Graph graph = shared_;
  for (const Pass& pass : remaining_) graph = run(pass, std::move(graph), target);
  unfold_long_chains(graph);
  ir::verify(graph);
  return graph;
}

ir::Graph Pipeline::run(const Pass& pass, ir::Graph graph, const Target& target) const {
  if (!pass.is_required && std::ranges::count(disabled_, pass.name) > 0) return graph;
  const ir::Graph before = observer_ ? graph : ir::Graph();
  graph = run_on_bodies_too(pass, std::move(graph), facts_, target);
  if (observer_) observer_(pass, before, graph);
  return graph;
}

}  // namespace tenon::passes
