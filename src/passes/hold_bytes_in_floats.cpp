// A GPU and a fused kernel compute in floats. There a quantised activation stays a whole float, so
// that its rounding joins the work before and after it, and no kernel reads or writes the bytes.
#include "ir/quantised.hpp"
#include "passes/byte_forms.hpp"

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
  Value visit(const Site& site) {
    const Value value = site.unchanged();
    if (value.is_constant()) return value;
    const Values from =
        value.type() == ElementType::float32 ? arguments_of(value, Function::cast) : Values();
    if (!from.empty()) return twins_.contains(from[0].id()) ? twins_[from[0].id()] : value;
    if (const Value twin = twin_of(site, value)) twins_[value.id()] = twin;
    return value;
  }

 private:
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
    return sum_of_centred(IntegerConv(*layer.node().as<IntegerConv>()), x, weights,
                          is_literal(in[2], 0) ? Value() : as_floats(in[2]), layer.shape());
  }

  std::unordered_map<NodeId, Value> twins_;  // By the nodes of the new graph.
};

}  // namespace

Graph hold_bytes_in_floats(const Graph& graph, Facts& facts, const Target& target) {
  if (target.activations != Target::Activations::floats) return graph;
  WholeFloats floats;
  return rewrite(graph, facts, [&](const Site& site) { return floats.visit(site); });
}

}  // namespace tenon::passes
