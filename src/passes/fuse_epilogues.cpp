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

bool takes_epilogue(const Site& site, const Value& x) {
  const Node& node = x.node();
  return (node.is<MatMul>() || node.is<Conv>()) && node.epilogue() == nullptr &&
         node.type.element == site.node.type.element && !node.is_constant() && site.is_private(x);
}

/// The site's Map of `arguments`, one of which is the layer. Empty unless the others fit.
Value with_epilogue(const Site& site, const Value& layer, const Values& arguments) {
  const TensorType type = layer.node().type;
  if (!std::ranges::all_of(arguments, [&](const Value& x) { return fits_rows(x, type); }))
    return {};
  Expression epilogue;
  Values operands{layer.operand(0), layer.operand(1), layer.operand(2)};
  std::vector<int> positions;
  for (const Value& operand : arguments) {
    if (!operand.is(layer)) operands.push_back(operand);
    const size_t position = operand.is(layer) ? 0 : operands.size() - product_operands;
    positions.push_back(epilogue.append_operand(static_cast<int>(position), type.element));
  }
  epilogue.append(site.node.as<Map>()->expression, positions);
  site.builder.set_name(layer.node().name);
  if (const auto* conv = layer.node().as<Conv>())
    return site.builder.add(Conv{conv->windows, epilogue}, operands, type);
  return site.builder.add(MatMul{epilogue, layer.node().as<MatMul>()->is_totalled}, operands, type);
}

/// The Map's `moved` operand is a layer's result whose rows are divided anew, as after a Gemm in a
/// transformer, or which is transposed. The other operands are rearranged the opposite way.
Value fuse_through(const Site& site, const Value& moved) {
  const Value layer = moved.operand(0);
  const Shape shape = moved.shape();
  const Shape own = layer.shape();
  const bool is_reshaped = moved.node().is<Reshape>();
  if (layer.rank() < 2 || moved.rank() < 2 ||
      (is_reshaped ? shape.back() != own.back() : !transpose(layer).is(moved)))
    return {};
  Values arguments;
  for (const Value& x : site.operands) {
    if (x.is(moved)) {
      arguments.push_back(layer);
    } else if (x.shape() == shape) {
      arguments.push_back(is_reshaped ? reshape(x, own) : transpose(x));
    } else if (product(x.shape()) == (is_reshaped ? x.size(-1) : 1)) {
      arguments.push_back(with_rank(reshape(x, {x.size(-1)}), layer.rank()));
    } else {
      return {};
    }
  }
  const Value fused = with_epilogue(site, layer, arguments);
  return !fused ? fused : is_reshaped ? reshape(fused, shape) : transpose(fused);
}

Value fuse(const Site& site, const Target& target) {
  const auto* map = site.node.as<Map>();
  const TensorType& type = site.node.type;
  if (map == nullptr || site.node.is_constant() || lane_type(map->expression) != type.element)
    return {};
  // The latest product is taken, so that the others' results already exist.
  Value layer;
  Value moved;
  for (const Value& x : site.operands) {
    if (x.node().type != type) continue;
    if (takes_epilogue(site, x) && (!layer || x.id() > layer.id())) layer = x;
    if ((x.node().is<Reshape>() || x.node().is<View>()) && site.is_private(x) &&
        takes_epilogue(site, x.operand(0)) && (!moved || x.id() > moved.id()))
      moved = x;
  }
  if (layer) return with_epilogue(site, layer, site.operands);
  // On a GPU, a step of its own costs a whole pass through memory.
  return moved && target.has_half_kernels ? fuse_through(site, moved) : Value();
}

}  // namespace

Graph fuse_epilogues(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || !target.fuses_epilogues) return graph;
  return rewrite(graph, facts, [&](const Site& site) { return fuse(site, target); });
}

}  // namespace tenon::passes
