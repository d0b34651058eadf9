// A Map over the result of a product or a convolution becomes its epilogue, and then runs on each
// tile of the result while that is still in registers or in cache.
#include <algorithm>

#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

/// Kernels see a result as rows of channels, so an operand must have the result's shape, or be one
/// such row.
bool fits_rows(const Value& operand, const TensorType& result) {
  return operand.type() == result.element &&
         (operand.shape() == result.shape || product(operand.shape()) == operand.size(-1));
}

Value fuse(const Site& site) {
  const auto* map = site.node.as<Map>();
  const TensorType& type = site.node.type;
  if (map == nullptr || site.node.is_constant() || lane_type(map->expression) != type.element)
    return {};
  // The latest product is taken, so that the others' results already exist.
  Value layer;
  for (const Value& operand : site.operands) {
    const Node& node = operand.node();
    if ((node.is<MatMul>() || node.is<Conv>()) && node.epilogue() == nullptr && node.type == type &&
        !node.is_constant() && site.is_private(operand) && (!layer || operand.id() > layer.id())) {
      layer = operand;
    }
  }
  if (!layer ||
      !std::ranges::all_of(site.operands, [&](const Value& x) { return fits_rows(x, type); }))
    return {};

  Expression epilogue;
  Values operands{layer.operand(0), layer.operand(1), layer.operand(2)};
  std::vector<int> arguments;
  for (const Value& operand : site.operands) {
    if (!operand.is(layer)) operands.push_back(operand);
    const size_t position = operand.is(layer) ? 0 : operands.size() - product_operands;
    arguments.push_back(epilogue.append_operand(static_cast<int>(position), type.element));
  }
  epilogue.append(map->expression, arguments);
  site.builder.set_name(layer.node().name);
  if (const auto* conv = layer.node().as<Conv>())
    return site.builder.add(Conv{conv->windows, epilogue}, operands, type);
  return site.builder.add(MatMul{epilogue}, operands, type);
}

}  // namespace

Graph fuse_epilogues(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || !target.fuses_epilogues) return graph;
  return rewrite(graph, facts, [](const Site& site) { return fuse(site); });
}

}  // namespace tenon::passes
