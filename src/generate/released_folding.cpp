#include "generate/released_folding.hpp"

#include "passes/rewrite.hpp"

namespace tenon::generate {
namespace {

using namespace passes;

Value merge(const Site& site, const ChannelStep& step) {
  const auto& [layer, function, vector] = step;
  Values operands = operands_of(layer);
  Value& weights = operands[1];
  Value& bias = operands[2];
  const bool has_bias = !is_literal(bias, 0);

  site.builder.set_name(layer.node().name);
  if (function == Function::add || function == Function::subtract) {
    bias = has_bias || function != Function::add ? call(function, {bias, vector})
                                                 : with_rank(vector, bias.rank());
  } else if (weights.is_constant()) {
    Shape along(weights.rank(), 1);
    along.back() = weights.size(-1);
    if (layer.node().is<Conv>()) along.front() = weights.size(0);
    weights = call(function, {weights, reshape(vector, along)});
    if (has_bias) bias = call(function, {bias, vector});
  } else {
    return {};
  }
  return site.builder.add(Primitive(layer.node().primitive), operands, site.node.type);
}

Graph merge_into_weights(const Graph& graph, Facts& facts, const Target& /*target*/) {
  return rewrite(graph, facts, [](const Site& site) {
    const std::optional<ChannelStep> step = as_channel_step(site);
    return step ? merge(site, *step) : Value();
  });
}

}  // namespace

std::span<const Pass> released_passes() {
  static const std::vector<Pass> passes = [] {
    std::vector<Pass> list(all_passes().begin(), all_passes().end());
    Pass& folding = *std::ranges::find(list, &fold_scale_and_shift, &Pass::run);
    folding = {folding.name, folding.description, merge_into_weights};
    return list;
  }();
  return passes;
}

}  // namespace tenon::generate
