// A kernel finds narrow weights only as an operand that is a Dequantise. For any other constant it
// gets the floats, which are right too, but take more memory.
#include "passes/narrow_weights.hpp"

#include <algorithm>

#include "ir/quantised.hpp"
#include "ir/strides.hpp"
#include "tensor/strided.hpp"

namespace tenon::passes {
namespace {

// Smaller weights stay in the first-level cache even as floats.
constexpr int64_t fewest_narrow_weights = 1024;

/// `weights` with another layout and shape, whose scales and zeros `rearranged` makes from its own.
Value relaid(const Value& weights, const Dequantise& layout, const Shape& shape,
             FunctionRef<Value(const Value&)> rearranged) {
  return weights.builder().add(
      layout, {weights.operand(0), rearranged(weights.operand(1)), rearranged(weights.operand(2))},
      {weights.type(), shape});
}

Value viewed_weights(const Value& weights, const View& view, const Shape& shape) {
  const Dequantise old = *weights.node().as<Dequantise>();
  const Shape old_counts = weights.operand(1).shape();
  const auto [offset, strides] = strides_of(view, old.strides);
  Dequantise layout{old.format, old.first + offset, strides, Dims::filled(shape.size(), 1),
                    old.allows_rounding};
  View of_blocks{view.start, std::vector<View::Axis>(shape.size())};
  Shape counts(shape.size(), 1);
  for (size_t source = 0; source < view.start.size(); ++source)
    of_blocks.start[source] =
        old_counts[source] == 1 ? 0 : view.start[source].constant_term() / old.blocks[source];
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [source, step] = view.axes[axis];
    if (source == View::no_source || old_counts[source] == 1) continue;
    const int64_t block = layout.blocks[axis] = old.blocks[source];
    const bool keeps_blocks = step == 1 && view.start[source].constant_term() % block == 0 &&
                              std::ranges::count(view.axes, source, &View::Axis::source) == 1;
    if (block > 1 && !keeps_blocks) return {};
    of_blocks.axes[axis] = view.axes[axis];
    counts[axis] = ceil_divide(shape[axis], Size(block));
  }
  return relaid(weights, layout, shape, [&](const Value& x) {
    return x.builder().add(of_blocks, {x}, {x.type(), counts});
  });
}

/// Empty unless the reshape only splits axes, and no axis of blocks.
Value split_weights(const Value& weights, const Shape& shape) {
  const Dequantise old = *weights.node().as<Dequantise>();
  const Dims from = evaluate(weights.shape());
  const Dims to = evaluate(shape);
  Dequantise layout{old.format, old.first, to, Dims::filled(to.size(), 1), old.allows_rounding};
  Shape counts(to.size(), 1);
  size_t source = from.size();
  int64_t taken = 1;  // The product of the axes that have come from `source` so far.
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    if (taken == 1) {
      do --source;
      while (from[source] == 1);
    }
    const Size count = weights.operand(1).size(static_cast<int>(source));
    const bool is_whole = to[axis] == from[source];
    if (from[source] % (taken * to[axis]) != 0 ||
        (count != 1 && old.blocks[source] > 1 && !is_whole))
      return {};
    layout.strides[axis] = old.strides[source] * taken;
    if (count != 1)
      std::tie(layout.blocks[axis], counts[axis]) =
          std::pair(old.blocks[source], is_whole ? count : shape[axis]);
    taken = taken * to[axis] == from[source] ? 1 : taken * to[axis];
  }
  return relaid(weights, layout, shape, [&](const Value& x) { return reshape(x, counts); });
}

/// table[indices] as the Dequantise of the rows of codes that the indices pick.
Value gathered_codes(const Value& table, const Value& indices) {
  Dequantise layout = *table.node().as<Dequantise>();
  const Value codes = table.operand(0);
  const int64_t row_bits = layout.strides[0] * layout.format->bits;
  const int64_t row = row_bits / bit_width(codes.type());
  Shape shape = table.shape();
  int64_t last = 0;
  for (size_t axis = 1; axis < shape.size(); ++axis)
    last += (shape[axis].constant_term() - 1) * layout.strides[axis];
  const bool has_rows = layout.first == 0 && row_bits % 8 == 0 && last < layout.strides[0] &&
                        std::ranges::min(layout.strides) >= 0 && codes.size(0) == shape[0] * row &&
                        (layout.blocks[0] == 1 || table.operand(1).size(0) == 1);
  if (!has_rows) return {};
  const Value picks = flatten(indices, 0, indices.rank());
  const Value rows = flatten(gather(reshape(codes, {shape[0], row}), picks, 0), 0, 2);
  const auto picked = [&](const Value& x) { return x.size(0) == 1 ? x : gather(x, picks, 0); };
  shape[0] = picks.size(0);
  const Value flat = table.builder().add(
      layout, {rows, picked(table.operand(1)), picked(table.operand(2))}, {table.type(), shape});
  return unflatten(flat, 0, indices.shape());
}

Value read_narrow(const Site& site, const Target& target) {
  const auto* rows = site.node.as<Gather>();
  const bool gathers = rows != nullptr && rows->axis == 0;
  if (site.node.is_constant() || !(gathers || site.node.is<MatMul>() || site.node.is<Conv>()))
    return {};
  Values operands = site.operands;
  Value& weights = operands[gathers ? 0 : 1];
  if (!weights.is_constant() || weights.type() != ElementType::float32 ||
      product(weights.shape()).constant_term() < fewest_narrow_weights)
    return {};
  weights = as_dequantise(weights);
  if (!weights) return {};
  if (!gathers || target.decoders == Target::Decoders::products_and_gathers)
    return site.builder.add(site.node.primitive, operands, site.node.type);
  const Value found = gathered_codes(weights, operands[1]);
  if (!found) return {};
  Value decoding = found;
  while (!decoding.node().is<Dequantise>()) decoding = decoding.operand(0);
  if (target.keeps(site.builder.graph(), decoding.node())) return found;
  return reshape(
      decompose(Primitive(decoding.node().primitive), operands_of(decoding), decoding.shape()),
      site.node.type.shape);
}

}  // namespace

bool is_whole(const Value& zeros) {
  const Graph& graph = zeros.builder().graph();
  const NodeId id = zeros.id();
  return std::ranges::none_of(ancestors(graph, {&id, 1}), [&](NodeId under) {
    return graph[under].is<Stored>() && is_float(graph[under].type.element);
  });
}

Value as_dequantise(const Value& constant) {
  // A longer chain is not that of a weight on its way to a layer.
  constexpr size_t most_steps = 16;
  if (!constant.is_constant() || product(constant.shape()) == 0) return {};
  Values chain{constant};
  while (chain.size() < most_steps && is_float(chain.back().type())) {
    const Value last = chain.back();
    const Values wider = arguments_of(last, Function::cast);
    const bool moves = last.node().is<View>() || last.node().is<Reshape>();
    if (!moves && (wider.empty() || !is_float(wider[0].type()))) break;
    chain.push_back(moves ? last.operand(0) : wider[0]);
  }
  Value weights = chain.back();
  if (!is_float(weights.type())) return {};
  ElementType model_type = ElementType::undefined;
  for (const Value& step : chain) {
    for (const ElementType type : {step.type(), step.node().model_type}) {
      if (is_half(type)) model_type = type;
    }
  }
  if (!weights.node().is<Dequantise>()) {
    // The 16-bit floats are codes where the chain first has them.
    const auto half =
        std::ranges::find(chain, 16, [](const Value& x) { return bit_width(x.type()); });
    if (half == chain.end()) return {};
    weights = dequantise(*format_of(half->type()), *half, half->shape());
    chain.erase(half + 1, chain.end());
  }
  for (auto step = chain.rbegin() + 1; weights && step != chain.rend(); ++step) {
    if (step->node().is<View>())
      weights = viewed_weights(weights, View(*step->node().as<View>()), step->shape());
    if (weights && step->node().is<Reshape>()) weights = split_weights(weights, step->shape());
  }
  if (weights) weights.builder().set_model_type(weights, model_type);
  return weights;
}

std::optional<WeightsByFilter> WeightsByFilter::of(const Node& product, const Value& operand) {
  const Value weights = as_dequantise(operand);
  if (!weights) return std::nullopt;
  const Dequantise layout = *weights.node().as<Dequantise>();
  const Shape shape = weights.shape();
  const Shape counts = weights.operand(1).shape();
  const bool is_conv = product.is<Conv>();
  const WeightsByFilter found{weights, is_conv ? shape[0] : 1, is_conv ? counts[0] : 1};
  const bool has_bytes =
      layout.format->type == weights.operand(0).type() && layout.format->bits == 8;
  const bool is_by_filter = ir::product(counts) == found.scaled_groups * counts.back() &&
                            std::ranges::max(layout.blocks) == 1;
  const bool is_one_matrix = is_conv || ir::product(std::span(shape).first(shape.size() - 2)) == 1;
  if (!has_bytes || !is_by_filter || !is_one_matrix || !is_whole(weights.operand(2)))
    return std::nullopt;
  return found;
}

Value WeightsByFilter::of_each_filter(const Value& factors) const {
  const Value rows = reshape(factors, {scaled_groups, factors.size(-1)});
  return flatten(broadcast_to(rows, {groups, weights.size(-1)}), 0, 2);
}

bool has_narrow_weights(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.is<Loop>() ? has_narrow_weights(*node.body())
                           : node.is_constant() && format_of(node.type.element) != nullptr;
  });
}

Graph keep_weights_narrow(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || target.decoders == Target::Decoders::none) return graph;
  return rewrite(graph, facts, [&](const Site& site) { return read_narrow(site, target); });
}

}  // namespace tenon::passes
