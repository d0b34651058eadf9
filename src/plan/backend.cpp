#include "plan/backend.hpp"

#include "sample/lowering.hpp"

namespace tenon::plan {

std::vector<Layout> layouts_for(const ir::Region& region, const ir::Graph& graph,
                                const ir::Node& node) {
  std::vector<Layout> layouts(node.operands.size(), Layout::contiguous);
  for (size_t i = 0; i + (region.sums ? 2 : 0) < layouts.size(); ++i) {
    const size_t rank = graph[node.operands[i]].type.shape.size();
    if (rank <= 2) layouts[i] = rank == 1 ? Layout::any : Layout::unit;
  }
  if (region.sums) layouts[layouts.size() - 2] = Layout::updated;
  return layouts;
}

std::optional<WholeGraph> Backend::compile_whole(const ir::Graph& graph, Optimiser optimise,
                                                 prepare::Store& store) const {
  const std::optional<ElementType> scalar = sample::fused_scalar_type(graph);
  if (!scalar) return std::nullopt;
  WholeGraph whole{optimise({.activations = passes::Target::Activations::floats})};
  std::optional<sample::Program> program = sample::lower_if_independent(whole.graph);
  if (program) whole.kernel = fuse({std::move(*program), whole.graph, *scalar, store});
  return whole.kernel ? std::optional(std::move(whole)) : std::nullopt;
}

}  // namespace tenon::plan
