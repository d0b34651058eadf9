#include "backends/cuda/products/following_norm.hpp"

#include <algorithm>

#include "backends/cuda/products/half_tiling.hpp"
#include "backends/cuda/products/operands.hpp"

namespace tenon::cuda {
namespace {

/// Whether it is a Reshape, or a View that only adds or drops axes of size 1.
bool keeps_order(const ir::Graph& graph, const ir::Node& node) {
  const auto* view = node.as<ir::View>();
  if (view == nullptr) return node.is<ir::Reshape>();
  ir::Shape covered(view->start.size(), 1);
  int last = ir::View::no_source;
  for (size_t axis = 0; axis < view->axes.size(); ++axis) {
    const auto [source, step] = view->axes[axis];
    if (node.type.shape[axis] == 1) continue;
    if (source <= last || step != 1) return false;
    covered[last = source] = node.type.shape[axis];
  }
  return covered == graph[node.operands[0]].type.shape;
}

}  // namespace

std::optional<FollowingNorm> FollowingNorm::of(const Request& product) {
  const ir::Graph& graph = product.graph;
  const ir::Size& width = product.node.type.shape.back();
  if (!width.is_constant() || width.constant_term() > widest_half_tile ||
      width.constant_term() % 8 != 0)
    return std::nullopt;
  const std::vector<int> uses = count_uses(graph);
  const auto is_constant = [&](ir::NodeId id) { return graph[id].is_constant(); };
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    const ir::Node& norm = graph[id];
    if (!norm.is<ir::LayerNorm>() || norm.type.shape.back() != width ||
        !std::ranges::all_of(std::span(norm.operands).subspan(1), is_constant))
      continue;
    ir::NodeId source = norm.operands[0];
    bool is_sole_reader = uses[source] == 1;
    while (keeps_order(graph, graph[source])) {
      source = graph[source].operands[0];
      is_sole_reader = is_sole_reader && uses[source] == 1;
    }
    if (&graph[source] == &product.node)
      return FollowingNorm({product.device, graph, norm, product.store}, id, is_sole_reader);
  }
  return std::nullopt;
}

FollowingNorm::FollowingNorm(const Request& norm, ir::NodeId id, bool is_sole_reader)
    : id_(id),
      type_(norm.type()),
      kind_(norm.node.as<ir::LayerNorm>()->centred ? Norm::centred : Norm::root_mean_square),
      is_sole_reader_(is_sole_reader),
      alone_(choose_softmax_or_norm(norm).value().kernel) {
  for (size_t i = 0; i < constants_.size(); ++i)
    constants_[i] = device_constant(norm.device, norm.store, norm.graph, norm.node.operands[i + 1]);
}

NormArguments FollowingNorm::arguments(const Launch& launch) const {
  const TensorView& result = launch.results[1];
  const int64_t width = result.shape.back();
  const TensorView rows(result.data, result.type, {result.size() / width, width},
                        {plan::row_stride(result), 1});
  const auto floats = [&](size_t i) { return static_cast<const float*>(constants_[i]->data()); };
  return {Stack(rows.shape).rows_of(rows), floats(0), floats(1), floats(2)};
}

void FollowingNorm::run(const Launch& launch) const {
  const auto floats = [&](size_t i, const Dims& shape) {
    return TensorView(constants_[i]->data(), ElementType::float32, shape);
  };
  const Dims row{launch.results[0].shape.back()};
  const std::array operands{launch.results[0], floats(0, row), floats(1, row), floats(2, {})};
  alone_->run({operands, launch.results.subspan(1), launch.symbols, launch.workers, launch.scratch,
               launch.queue});
}

}  // namespace tenon::cuda
