// A product of dequantised bytes is a product of the bytes, times both scales. The scales, shifts,
// residuals and roundings that follow it become the stages of its IntegerConv.
#include <algorithm>
#include <cmath>

#include "ir/quantised.hpp"
#include "ir/size_folding.hpp"
#include "passes/byte_forms.hpp"
#include "passes/narrow_weights.hpp"

namespace tenon::passes {
namespace {

// The sum of more products than this may not fit an int32.
constexpr int64_t most_integer_terms = INT32_MAX / (255 * 255);

/// An IntegerConv that is being extended.
struct IntegerLayer {
  explicit IntegerLayer(const Value& node)
      : conv(*node.node().as<IntegerConv>()), operands(operands_of(node)), shape(node.shape()) {}

  bool gives_floats() const { return !conv.stages.empty() && !conv.stages.back().rounds; }
  /// The operands of the last stage.
  Value& scale() { return operands.end()[conv.stages.back().residual_scale != 0 ? -3 : -2]; }
  Value& shift() { return (&scale())[1]; }

  /// Empty unless x has one number for each filter, or one for all.
  Value for_each_filter(const Value& x) const {
    const bool fits = x.rank() == 0 || product(x.shape()) == x.size(-1);
    return fits && x.rank() <= std::ssize(shape)
               ? broadcast_to(flatten(x, 0, x.rank()), {shape.back()})
               : Value();
  }

  void add_stage(Operand scale, Operand shift) {
    const Value one = operands[0].builder().literal(1, ElementType::float32);
    conv.stages.emplace_back();
    for (const Operand& x : {scale, shift}) operands.push_back(for_each_filter(x.like(one)));
  }

  Value node() const {
    const ElementType type = gives_floats() ? ElementType::float32 : ElementType::uint8;
    return operands[0].builder().add(conv, operands, {type, shape});
  }

  IntegerConv conv;
  Values operands;
  Shape shape;
};

std::optional<IntegerLayer> private_layer(const Site& site, const Value& value) {
  if (!value.node().is<IntegerConv>() || !site.is_private(value) ||
      value.shape() != site.node.type.shape)
    return std::nullopt;
  site.builder.set_name(value.node().name);
  return IntegerLayer(value);
}

/// For a MatMul or a Conv of dequantised bytes.
Value as_integer_product(const Site& site) {
  const std::optional<Scaled> x = as_dequantised(site, site.operands[0]);
  const auto by_filter = x ? WeightsByFilter::of(site.node, site.operands[1]) : std::nullopt;
  if (!by_filter) return {};
  const Value weights = by_filter->weights;
  const Dequantise layout = *weights.node().as<Dequantise>();
  const auto* conv = site.node.as<Conv>();
  const Shape shape = weights.shape();
  const int64_t filters = (by_filter->groups * shape.back()).constant_term();
  if (product(shape).constant_term() > most_integer_terms * filters) return {};

  View view{{layout.first}, {}};
  for (const int64_t stride : layout.strides) view.axes.push_back({0, stride});
  Value codes = site.builder.add(view, {weights.operand(0)}, {layout.format->type, shape});
  if (conv == nullptr) codes = reshape(codes, {1, shape[shape.size() - 2], shape.back()});
  const Shape& result = site.node.type.shape;
  IntegerLayer layer(
      convolve_integers(x->x, codes, {}, site.builder.literal(x->by.zero, ElementType::uint8),
                        by_filter->of_each_filter(cast(weights.operand(2), codes.type())),
                        conv != nullptr ? conv->windows : std::vector<Window>(),
                        conv != nullptr ? Shape(result.begin() + 1, result.end() - 1) : Shape()));
  if (layer.shape != result || !layer.for_each_filter(site.operands[2])) return {};
  layer.add_stage(by_filter->of_each_filter(weights.operand(1)) * x->by.scale, site.operands[2]);
  return layer.node();
}

/// The cast of the sums to floats, and then one scale and one shift.
Value with_float_step(const Site& site, const Value& value) {
  if (const Values sums = arguments_of(value, Function::cast);
      !sums.empty() && sums[0].type() == ElementType::int32) {
    std::optional<IntegerLayer> layer = private_layer(site, sums[0]);
    if (layer) layer->add_stage(1, 0);
    return layer ? layer->node() : Value();
  }
  for (const Function function : {Function::multiply, Function::add}) {
    for (const auto& [x, other] : either_order(value, function)) {
      std::optional<IntegerLayer> layer = private_layer(site, x);
      const Value vector =
          layer && layer->gives_floats() && !other.is(x) ? layer->for_each_filter(other) : Value();
      if (!vector || !is_literal(layer->shift(), 0) ||
          (function == Function::multiply && !is_literal(layer->scale(), 1)))
        continue;
      (function == Function::multiply ? layer->scale() : layer->shift()) = vector;
      return layer->node();
    }
  }
  return {};
}

/// For a sum or a product of a layer's rounded result and a constant, or a sum with other bytes.
std::optional<IntegerLayer> with_further_stage(const Site& site, const Value& reals) {
  for (const Function function : {Function::add, Function::multiply}) {
    for (const auto& [own, other] : either_order(reals, function)) {
      const std::optional<Scaled> x =
          site.is_private(own) && !own.is(other) ? as_dequantised(site, own) : std::nullopt;
      std::optional<IntegerLayer> layer =
          x && x->is_private ? private_layer(site, x->x) : std::nullopt;
      if (!layer || layer->conv.translates || layer->conv.zero != x->by.zero ||
          layer->conv.stages.size() == IntegerConv::most_stages)
        continue;
      if (other.is_constant() && layer->for_each_filter(other)) {
        function == Function::add ? layer->add_stage(x->by.scale, other)
                                  : layer->add_stage(other * x->by.scale, 0);
        return layer;
      }
      const std::optional<Scaled> residual =
          function == Function::add ? as_dequantised(site, other) : std::nullopt;
      if (!residual || residual->x.shape() != layer->shape || layer->shape.size() < 2) continue;
      layer->add_stage(x->by.scale, -residual->by.scale * static_cast<float>(residual->by.zero));
      layer->conv.stages.back().residual_scale = residual->by.scale;
      layer->operands.push_back(residual->x);
      return layer;
    }
  }
  return std::nullopt;
}

/// Narrows a stage's range by a Relu or a Clip, and returns the argument of that.
Value without_clamp(const Site& site, const Value& x, float scale, IntegerConv::Stage& stage) {
  Values clamp = arguments_of(x, Function::clip);
  if (const Values rectified = arguments_of(x, Function::relu); !rectified.empty())
    clamp = {rectified[0], site.builder.literal(0, x.type()),
             site.builder.literal(INFINITY, x.type())};
  const auto is_number = [](const Value& limit) {
    return limit.is_constant() && product(limit.shape()) == 1;
  };
  if (clamp.empty() || !site.is_private(clamp[0]) || !is_number(clamp[1]) || !is_number(clamp[2]))
    return x;
  const auto steps = [&](const Value& limit) {
    return std::nearbyint(evaluate_now(limit).values<float>()[0] / scale);
  };
  const float low = steps(clamp[1]);
  const float high = steps(clamp[2]);
  if (!std::islessequal(low, high)) return x;
  std::tie(stage.low, stage.high) =
      std::pair(std::clamp(low, stage.low, stage.high), std::clamp(high, stage.low, stage.high));
  return clamp[0];
}

Value with_rounding(const Site& site, const Value& bytes) {
  const std::optional<Scaled> found =
      bytes.type() == ElementType::uint8 ? as_quantised(site, bytes) : std::nullopt;
  if (!found || !found->is_private) return {};
  const auto [scale, zero] = found->by;
  IntegerConv::Stage rounding{0, true, static_cast<float>(-zero), static_cast<float>(255 - zero)};
  const Value reals = without_clamp(site, found->x, scale, rounding);
  std::optional<IntegerLayer> layer = private_layer(site, reals);
  if (!layer) layer = with_further_stage(site, reals);
  if (!layer) return {};
  IntegerConv::Stage& stage = layer->conv.stages.back();
  rounding.residual_scale = stage.residual_scale / scale;
  if (stage.residual_scale != 0 && !std::isnormal(rounding.residual_scale)) return {};
  for (Value* operand : {&layer->scale(), &layer->shift()}) *operand = *operand / scale;
  stage = rounding;
  layer->conv.zero = zero;
  return layer->node();
}

Value with_table(const Site& site) {
  std::optional<IntegerLayer> layer = private_layer(site, site.operands[0]);
  if (!layer || layer->conv.translates) return {};
  layer->conv.translates = true;
  layer->operands.push_back(site.operands[1]);
  return layer->node();
}

Value in_integers(const Site& site) {
  const bool has_floats = site.node.type.element == ElementType::float32;
  if (site.node.is<MatMul>() || site.node.is<Conv>())
    return has_floats ? as_integer_product(site) : Value();
  if (site.node.is<Translate>()) return with_table(site);
  if (!site.node.is<Map>()) return {};
  return has_floats ? with_float_step(site, site.unchanged())
                    : with_rounding(site, site.unchanged());
}

}  // namespace

Graph multiply_in_integers(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || target.activations != Target::Activations::bytes) return graph;
  return rewrite(graph, facts, [&](const Site& site) {
    const Value layer = site.node.is_constant() ? Value() : in_integers(site);
    return layer && target.keeps(site.builder.graph(), layer.node()) ? layer : Value();
  });
}

}  // namespace tenon::passes
