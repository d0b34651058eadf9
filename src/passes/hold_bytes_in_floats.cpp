// A GPU and a fused kernel compute in floats. There a quantised activation stays a whole float, so
// that its rounding joins the work before and after it, and no kernel reads or writes the bytes.
//
// A byte less its zero point is exact in float16 too. So where tensor cores multiply halves, a
// quantised layer multiplies such whole numbers, and its scales come after the sum.
#include <unordered_set>

#include "ir/quantised.hpp"
#include "passes/byte_forms.hpp"
#include "passes/narrow_weights.hpp"

namespace tenon::passes {
namespace {

/// As a cast to bytes has it. This is one Map, since a value with several readers is not fused.
Value zero_for_nan(const Value& x) {
  Expression choice;
  const int value = choice.append_operand(0, x.type());
  const int is_number = choice.append({Function::equal, ElementType::boolean, {value, value}});
  const int zero = choice.append({Function::literal, x.type(), {}, Scalar::from_real(0)});
  choice.append({Function::select, x.type(), {is_number, value, zero}});
  return x.builder().add(Map{choice}, {x}, {x.type(), x.shape()});
}

class WholeFloats {
 public:
  explicit WholeFloats(bool multiplies_halves) : multiplies_halves_(multiplies_halves) {}

  Value visit(const Site& site) {
    const Value value = site.unchanged();
    if (value.is_constant()) return value;
    if (multiplies_halves_ && (site.node.is<MatMul>() || site.node.is<Conv>())) {
      if (const Value scaled = scaled_after_sum(site)) return scaled;
    }
    const Values from =
        value.type() == ElementType::float32 ? arguments_of(value, Function::cast) : Values();
    if (!from.empty()) {
      const Value floats = twins_.contains(from[0].id()) ? twins_[from[0].id()] : value;
      if (is_byte(from[0].type())) bytes_.insert(floats.id());
      return floats;
    }
    if (const Value twin = twin_of(site, value)) twins_[value.id()] = twin;
    return value;
  }

 private:
  struct Dequantised {
    Value whole;
    Value scale;
  };

  static Value exact_in_float16(const Value& whole) {
    whole.builder().set_model_type(whole, ElementType::float16);
    return whole;
  }

  /// Whether x is bytes, perhaps less a zero point that is a byte too.
  bool is_centred(const Value& x) const {
    const Values terms = arguments_of(x, Function::subtract);
    if (terms.empty()) return bytes_.contains(x.id());
    Value zero = terms[1];
    while (zero.node().is<View>() || zero.node().is<Reshape>()) zero = zero.operand(0);
    const Values byte = arguments_of(zero, Function::cast);
    return bytes_.contains(terms[0].id()) && !byte.empty() && is_byte(byte[0].type());
  }

  std::optional<Dequantised> as_whole_and_scale(const Value& x) const {
    if (x.node().is<View>() || x.node().is<Reshape>()) {
      std::optional<Dequantised> found = as_whole_and_scale(x.operand(0));
      if (found)
        found->whole = x.builder().add(Primitive(x.node().primitive), {found->whole},
                                       TensorType(x.node().type));
      return found;
    }
    for (const auto& [whole, scale] : either_order(x, Function::multiply)) {
      if (product(scale.shape()) == 1 && whole.shape() == x.shape() && is_centred(whole))
        return Dequantised{exact_in_float16(whole), reshape(scale, {})};
    }
    return std::nullopt;
  }

  Value scaled_after_sum(const Site& site) const {
    const std::optional<Dequantised> x = as_whole_and_scale(site.operands[0]);
    const auto by_filter = x ? WeightsByFilter::of(site.node, site.operands[1]) : std::nullopt;
    if (!by_filter) return {};
    Values parts = operands_of(by_filter->weights);
    const Value scales = by_filter->of_each_filter(parts[1]) * x->scale;
    const auto filled = [&](double number, const Value& like) {
      return broadcast_to(site.builder.literal(number, like.type()), like.shape());
    };
    parts[1] = filled(1, parts[1]);
    const Node weights = by_filter->weights.node();
    const Value whole = exact_in_float16(site.builder.add(weights.primitive, parts, weights.type));
    const Value& bias = site.operands[2];
    const Value sums =
        site.builder.add(site.node.primitive, {x->whole, whole, filled(0, bias)}, site.node.type);
    return is_literal(bias, 0) ? sums * scales : sums * scales + bias;
  }

  Value as_floats(const Value& x) {
    return twins_.contains(x.id()) ? twins_[x.id()] : cast(x, ElementType::float32);
  }

  /// The integers of a node as floats, if that needs no cast of the node.
  Value twin_of(const Site& site, const Value& value) {
    if (const Value floats = saturated_floats(value)) return zero_for_nan(floats);
    if (site.node.is<IntegerConv>()) return sums_of(value);
    Values operands = site.operands;
    const bool moves = site.node.is<View>() || site.node.is<Reshape>() || site.node.is<Gather>() ||
                       site.node.is<Concat>() || site.node.is<Pool>();
    if (!moves || !twins_.contains(operands[0].id())) return {};
    for (size_t i = 0; i < (site.node.is<Concat>() ? operands.size() : 1); ++i)
      operands[i] = as_floats(operands[i]);
    const Value twin =
        site.builder.add(site.node.primitive, operands, {ElementType::float32, value.shape()});
    // The maximum of a window that is all padding is the lowest integer.
    return site.node.is<Pool>() ? maximum(twin, to_double(lowest_of(value.type()), value.type()))
                                : twin;
  }

  /// Exact up to 2^24, and beyond that rounded, as the cast that reads them would round.
  Value sums_of(const Value& layer) {
    const Values in = operands_of(layer);
    const Value x = is_literal(in[3], 0) ? as_floats(in[0]) : as_floats(in[0]) - as_floats(in[3]);
    const Operand zeros = is_literal(in[4], 0) ? Operand(0) : along_filters(in[4], in[1]);
    const Value weights = in[1].is_constant()
                              ? dequantise(*format_of(in[1].type()), in[1], in[1].shape(), 1, zeros)
                              : as_floats(in[1]) - as_floats(along_filters(in[4], in[1]));
    return sum_of_centred(IntegerConv(*layer.node().as<IntegerConv>()), exact_in_float16(x),
                          exact_in_float16(weights),
                          is_literal(in[2], 0) ? Value() : as_floats(in[2]), layer.shape());
  }

  bool multiplies_halves_;
  std::unordered_map<NodeId, Value> twins_;  // By the nodes of the new graph.
  std::unordered_set<NodeId> bytes_;         // The floats that are casts of bytes.
};

}  // namespace

Graph hold_bytes_in_floats(const Graph& graph, Facts& facts, const Target& target) {
  if (target.activations != Target::Activations::floats) return graph;
  WholeFloats floats(target.has_half_kernels);
  // A header's scales may be replaced, so its structure must not depend on their values.
  const Graph rounded_once = rewrite(graph, facts, [&](const Site& site) {
    const bool may_compare = has_graph_kernels && target.fuses_epilogues && site.node.is<Map>();
    return may_compare ? before_second_rounding(site, site.unchanged()) : Value();
  });
  return rewrite(rounded_once, facts, [&](const Site& site) { return floats.visit(site); });
}

}  // namespace tenon::passes
