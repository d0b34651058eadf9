#include "ir/graph.hpp"

#include <algorithm>
#include <unordered_set>

namespace tenon::ir {

Function combiner(Reduction kind) {
  switch (kind) {
    case Reduction::sum:
      return Function::add;
    case Reduction::product:
      return Function::multiply;
    case Reduction::maximum:
    case Reduction::arg_maximum:
      return Function::maximum;
    default:
      return Function::minimum;
  }
}

Scalar identity_of(Reduction kind, ElementType type) {
  if (combiner(kind) == Function::maximum) return lowest_of(type);
  if (combiner(kind) == Function::minimum) return highest_of(type);
  return to_scalar(kind == Reduction::sum ? 0 : 1, type);
}

const Expression* Node::epilogue() const {
  const Expression* found = is<Map>() ? nullptr : expression();
  return found != nullptr && !found->empty() ? found : nullptr;
}

const Expression* Node::expression() const {
  using Found = const Expression*;
  return match(
      primitive, [](const Map& map) -> Found { return &map.expression; },
      [](const AnyOf<MatMul, Conv> auto& product) -> Found { return &product.epilogue; },
      [](const AnyOf<Input, Stored, Sizes, Iota, View, Reshape, Concat, Reduce, Gather,
                     GatherElements, Scatter, PrefixScan, Sort, Loop, Pool, Softmax, LayerNorm,
                     Attention, Append, Resample, Forest, Result, Lookup, Recurrent, RecurrentSweep,
                     Segments, Region, Dequantise, IntegerConv, Translate, BytePool> auto&)
          -> Found { return nullptr; });
}

Shape sizes_in(const Primitive& primitive) {
  const auto paddings = [](const AnyOf<Conv, Pool, IntegerConv, BytePool> auto& sliding) {
    Shape sizes;
    for (const Window& window : sliding.windows) sizes.push_back(window.padding);
    return sizes;
  };
  return match(
      primitive, paddings, [](const Sizes& sizes) { return sizes.values; },
      [](const View& view) { return view.start; },
      [](const Loop& loop) { return Shape{loop.trips}; },
      [](const Segments& segments) { return Shape{segments.count}; },
      [](const AnyComputation auto&) { return Shape(); },
      [](const AnyOf<Input, Stored, Iota, Reshape, Concat, Result, Softmax, LayerNorm, Attention,
                     Append, Resample, Forest, Lookup, Recurrent, RecurrentSweep, Region,
                     Dequantise, Translate> auto&) { return Shape(); });
}

bool Region::only_sums() const { return body->size() == 1 && entries[0].indices == Entry::direct; }

const Graph* Node::body() const {
  if (const auto* loop = as<Loop>()) return loop->body.get();
  return is<Region>() ? as<Region>()->body.get() : nullptr;
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  for (const NodeId output : graph.outputs) ++uses[output];
  return uses;
}

std::map<int, NodeId> results_of(const Graph& graph, NodeId loop) {
  std::map<int, NodeId> results;
  for (NodeId id = loop + 1; id < graph.size(); ++id) {
    const auto* result = graph[id].as<Result>();
    if (result != nullptr && graph[id].operands[0] == loop) results[result->position] = id;
  }
  return results;
}

int64_t positions_read(const Graph& graph, NodeId id) {
  const int axis = graph[id].as<Sort>()->axis;
  if (std::ranges::count(graph.outputs, id) > 0) return INT64_MAX;
  int64_t count = 0;
  for (const Node& user : graph.nodes) {
    if (std::ranges::count(user.operands, id) == 0) continue;
    const auto* view = user.as<View>();
    if (view == nullptr) return INT64_MAX;
    Size end = view->start[axis] + 1;
    for (size_t i = 0; i < view->axes.size(); ++i) {
      if (view->axes[i].source == axis)
        end = end + (user.type.shape[i] - 1) * std::max<int64_t>(view->axes[i].step, 0);
    }
    if (!end.is_constant()) return INT64_MAX;
    count = std::max(count, end.constant_term());
  }
  return count;
}

std::vector<NodeId> ancestors(const Graph& graph, std::span<const NodeId> roots,
                              const KnownValues& known) {
  std::unordered_set<NodeId> seen(roots.begin(), roots.end());
  std::vector<NodeId> found(seen.begin(), seen.end());
  for (size_t i = 0; i < found.size(); ++i) {
    if (known.contains(found[i])) continue;
    for (const NodeId operand : graph[found[i]].operands) {
      if (seen.insert(operand).second) found.push_back(operand);
    }
  }
  std::ranges::sort(found);
  return found;
}

Graph remove_dead_nodes(Graph graph) {
  std::vector<bool> is_live(graph.nodes.size());
  for (const NodeId input : graph.inputs) is_live[input] = true;
  for (const NodeId output : graph.outputs) is_live[output] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!is_live[id]) continue;
    for (const NodeId operand : graph[id].operands) is_live[operand] = true;
  }
  if (std::find(is_live.begin(), is_live.end(), false) == is_live.end()) return graph;

  std::vector<NodeId> moved(graph.nodes.size());
  NodeId kept = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_live[id]) continue;
    for (NodeId& operand : graph.nodes[id].operands) operand = moved[operand];
    if (kept < id) graph.nodes[kept] = std::move(graph.nodes[id]);
    moved[id] = kept++;
  }
  graph.nodes.erase(graph.nodes.begin() + kept, graph.nodes.end());
  for (NodeId& input : graph.inputs) input = moved[input];
  for (NodeId& output : graph.outputs) output = moved[output];
  return graph;
}

std::optional<double> literal_of(const Graph& graph, NodeId id) {
  const auto* map = graph[graph[id].is<View>() ? graph[id].operands[0] : id].as<Map>();
  if (map == nullptr || map->expression.result().function != Function::literal) return std::nullopt;
  return to_double(map->expression.result().literal, graph[id].type.element);
}

}  // namespace tenon::ir
