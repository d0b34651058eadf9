#include "plan/backend.hpp"

#include "sample/lowering.hpp"

namespace tenon::plan {

std::optional<WholeGraph> Backend::compile_whole(const ir::Graph& graph, Optimiser optimise,
                                                 prepare::Store& store) const {
  const std::optional<ElementType> scalar = sample::fused_scalar_type(graph);
  if (!scalar) return std::nullopt;
  WholeGraph whole{optimise({})};
  std::optional<sample::Program> program = sample::lower_if_independent(whole.graph);
  if (program) whole.kernel = fuse({std::move(*program), whole.graph, *scalar, store});
  return whole.kernel ? std::optional(std::move(whole)) : std::nullopt;
}

}  // namespace tenon::plan
