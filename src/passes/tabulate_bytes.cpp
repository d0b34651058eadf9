// Between two quantised layers a model turns bytes into floats, works on them, and rounds them to
// bytes again. What depends on one byte alone has only 256 results, so this pass computes them now.
// It also moves the bytes, where the model moves their floats, and makes every int8 a uint8.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/quantised.hpp"
#include "ir/scalar_evaluation.hpp"
#include "ir/size_folding.hpp"
#include "passes/byte_forms.hpp"

namespace tenon::passes {
namespace {

constexpr int byte_values = 256;
// The sum of more bytes than this may not fit an int32.
constexpr int64_t most_pooled_bytes = 1 << 23;

/// A value that is table[bytes], for uint8 bytes.
struct Tabulated {
  Value bytes;
  Tensor table;
};

/// A value as a function of the latest bytes before it, if it is one, and of the first bytes that
/// it depends on alone. For x * sigmoid(x), with the sigmoid rounded to bytes, only the second
/// exists.
struct Functions {
  Tabulated of_first;
  std::optional<Tabulated> of_latest;
};

double offset_of(ElementType type) { return type == ElementType::int8 ? 128 : 0; }

Tensor identity_table(ElementType type) {
  std::vector<double> values(byte_values);
  std::iota(values.begin(), values.end(), -offset_of(type));
  return tensor_of_reals(type, {byte_values}, values);
}

/// uint8 as int8 or the other way round, 128 apart.
Value with_byte_type(const Value& x, ElementType type) {
  return x.type() == type
             ? x
             : cast(cast(x, ElementType::float32) + (offset_of(x.type()) - offset_of(type)), type);
}

std::optional<ByteScale> scale_of(const Tensor& table) {
  if (table.type() != ElementType::float32) return std::nullopt;
  const std::span<const float> values = table.values<float>();
  const auto zero = static_cast<int>(std::ranges::find(values, 0.0F) - values.begin());
  if (zero == byte_values || std::signbit(values[zero])) return std::nullopt;
  const float scale = zero + 1 < byte_values ? values[zero + 1] : -values[zero - 1];
  for (int i = 0; i < byte_values; ++i) {
    if (values[i] != static_cast<float>(i - zero) * scale) return std::nullopt;
  }
  return std::isnormal(scale) && scale > 0 ? std::optional(ByteScale{scale, zero}) : std::nullopt;
}

/// For a table of int8 or uint8. The result is uint8.
Value translate(const Tabulated& value) {
  std::vector<double> entries = to_doubles(value.table);
  for (double& entry : entries) entry += offset_of(value.table.type());
  if (entries == to_doubles(identity_table(ElementType::uint8))) return value.bytes;
  Builder& builder = value.bytes.builder();
  const Value table = builder.constant(tensor_of_reals(ElementType::uint8, {byte_values}, entries));
  return builder.add(Translate{}, {value.bytes, table}, {ElementType::uint8, value.bytes.shape()});
}

/// Whether each window has a pixel of the image, so that no maximum is minus infinity.
bool has_no_empty_window(const Site& site, const std::vector<Window>& windows) {
  Facts& facts = site.builder.facts();
  for (int axis = 1; const Window& window : windows) {
    const Size last_start = (site.node.type.shape[axis] - 1) * window.stride - window.padding;
    if (window.dilation != 1 || !facts.decide(less(window.padding, window.taps), true) ||
        !facts.decide(less(last_start, site.operands[0].size(axis++)), true))
      return false;
  }
  return true;
}

class Tabulation {
 public:
  explicit Tabulation(const Target& target) : target_(target) {}

  Value visit(const Site& site) {
    if (site.node.type.shape.empty()) return {};
    Value value = site.node.is_constant() ? Value() : replacement(site);
    if (site.node.is_constant() || known_.contains(site.id()) || !is_byte(site.node.type.element))
      return value;
    if (!value) value = site.unchanged();
    start_from(site, with_byte_type(value, ElementType::uint8), identity_table(value.type()));
    return value;
  }

 private:
  Value replacement(const Site& site) {
    if (site.node.is<Map>()) return map(site);
    if (site.node.is<IntegerConv>()) return with_unsigned_image(site);
    const Tabulated* x = site.operands.empty() ? nullptr : movable(site.node.operands[0]);
    if (x == nullptr) return {};
    if (site.node.is<Pool>() || site.node.is<Reduce>()) return pool(site, *x);
    if (!site.node.is<View>() && !site.node.is<Reshape>() && !site.node.is<Gather>() &&
        !site.node.is<Concat>())
      return {};
    Values operands = site.operands;
    for (size_t i = 0; i < (site.node.is<Concat>() ? operands.size() : 1); ++i) {
      const Tabulated* part = movable(site.node.operands[i]);
      if (part == nullptr || to_doubles(part->table) != to_doubles(x->table)) return {};
      operands[i] = part->bytes;
    }
    return start_from(
        site,
        site.builder.add(site.node.primitive, operands, {ElementType::uint8, site.node.type.shape}),
        x->table);
  }

  /// Null unless the old node holds bytes, or their real numbers.
  const Tabulated* movable(NodeId id) const {
    const auto found = known_.find(id);
    if (found == known_.end()) return nullptr;
    const std::optional<Tabulated>& latest = found->second.of_latest;
    return latest && (is_byte(latest->table.type()) || scale_of(latest->table)) ? &*latest
                                                                                : nullptr;
  }

  /// For a table that `movable` accepts.
  static Value value_of(const Tabulated& x) {
    const std::optional<ByteScale> by = scale_of(x.table);
    return by ? to_reals(x.bytes, *by) : with_byte_type(x.bytes, x.table.type());
  }

  Value start_from(const Site& site, const Value& bytes, const Tensor& table) {
    const Tabulated value{bytes, table};
    known_[site.id()] = {value, value};
    return value_of(value);
  }

  /// The Map as a function of some bytes, if all its operands are functions of those, or numbers.
  std::optional<Tabulated> tabulate(const Site& site, bool by_latest) const {
    Value bytes;
    std::vector<Tensor> tables;
    for (size_t i = 0; i < site.operands.size(); ++i) {
      const Value& operand = site.operands[i];
      if (operand.is_constant() && product(operand.shape()) == 1) {
        tables.emplace_back();
        continue;
      }
      const auto found = known_.find(site.node.operands[i]);
      if (found == known_.end()) return std::nullopt;
      const std::optional<Tabulated> own =
          by_latest ? found->second.of_latest : found->second.of_first;
      if (!own || (bytes && !bytes.is(own->bytes))) return std::nullopt;
      bytes = own->bytes;
      tables.push_back(own->table);
    }
    if (!bytes || bytes.shape() != site.node.type.shape) return std::nullopt;
    std::vector<TensorView> views;
    for (size_t i = 0; i < tables.size(); ++i) {
      const bool is_number = site.operands[i].is_constant();
      if (is_number) tables[i] = evaluate_now(site.operands[i]);
      views.emplace_back(tables[i].data(), tables[i].type(), Dims{is_number ? 1 : byte_values});
    }
    const Tensor table(site.node.type.element, {byte_values});
    evaluate(site.node.as<Map>()->expression, views, table.view());
    return Tabulated{bytes, table};
  }

  Value map(const Site& site) {
    // Arithmetic on integers may fail for a byte that never occurs.
    const bool is_in_floats = lane_type(site.node.as<Map>()->expression) == ElementType::float32;
    const std::optional<Tabulated> of_first = is_in_floats ? tabulate(site, false) : std::nullopt;
    if (!of_first) return quantise(site);
    Functions& own = known_[site.id()] = {*of_first, tabulate(site, true)};
    if (is_byte(site.node.type.element)) {
      const bool is_same = own.of_latest && to_doubles(own.of_latest->table) ==
                                                to_doubles(identity_table(site.node.type.element));
      own.of_latest = {is_same ? own.of_latest->bytes : translate(own.of_first),
                       identity_table(site.node.type.element)};
    }
    const Tabulated* simple = movable(site.id());
    return simple != nullptr ? value_of(*simple) : Value();
  }

  Value quantise(const Site& site) {
    const std::optional<Scaled> found = as_quantised(site, site.unchanged());
    return found ? start_from(site, bytes_of(site, found->x, found->by),
                              identity_table(site.node.type.element))
                 : Value();
  }

  /// The parts of a concatenation are rounded one by one, so that no floats are joined.
  static Value bytes_of(const Site& site, const Value& reals, ByteScale by) {
    if (const auto* joint = reals.node().as<Concat>(); joint != nullptr && site.is_private(reals)) {
      const int axis = joint->axis;
      Values parts;
      for (const Value& part : operands_of(reals))
        parts.push_back(part.node().is<Concat>() ? to_bytes(part, by) : bytes_of(site, part, by));
      return concat(parts, axis);
    }
    const std::optional<Scaled> before = as_dequantised(site, reals);
    if (!before) return to_bytes(reals, by);
    const Value every_byte = site.builder.constant(identity_table(ElementType::uint8));
    return translate({before->x, evaluate_now(to_bytes(to_reals(every_byte, before->by), by))});
  }

  Value with_unsigned_image(const Site& site) const {
    const Tabulated* x = movable(site.node.operands[0]);
    Values operands = site.operands;
    operands[0] = x != nullptr ? x->bytes : with_byte_type(operands[0], ElementType::uint8);
    operands[3] = with_byte_type(operands[3], ElementType::uint8);
    return site.builder.add(site.node.primitive, operands, site.node.type);
  }

  /// A Pool, or a sum over a whole image.
  Value pool(const Site& site, const Tabulated& x) {
    const std::optional<ByteScale> by = scale_of(x.table);
    BytePool pool{Reduction::sum};
    if (const auto* given = site.node.as<Pool>()) {
      pool = {given->kind, given->windows};
    } else if (const Reduce& fold = *site.node.as<Reduce>();
               fold.kind == Reduction::sum && x.bytes.rank() == 4 && fold.axes == Axes{1, 2}) {
      for (const int axis : fold.axes)
        pool.windows.push_back(
            {x.bytes.size(axis).is_constant() ? x.bytes.size(axis).constant_term() : 0});
    }
    double taps = pool.windows.empty() ? 0 : 1;
    for (const Window& window : pool.windows) taps *= static_cast<double>(window.taps);
    const bool sums = pool.kind == Reduction::sum;
    if (taps < 1 || taps > most_pooled_bytes ||
        (sums ? !by : by && !has_no_empty_window(site, pool.windows)))
      return {};
    pool.zero = by && sums ? by->zero : 0;
    const Value pooled = site.builder.add(
        pool, {x.bytes}, {sums ? ElementType::float32 : ElementType::uint8, site.node.type.shape});
    if (!target_.keeps(site.builder.graph(), pooled.node())) return {};
    return by && sums ? pooled * by->scale : start_from(site, pooled, x.table);
  }

  const Target& target_;
  std::unordered_map<NodeId, Functions> known_;  // By the nodes of the old graph.
};

}  // namespace

Graph tabulate_bytes(const Graph& graph, Facts& facts, const Target& target) {
  if (!has_graph_kernels || target.activations != Target::Activations::bytes) return graph;
  Tabulation tabulation(target);
  return rewrite(graph, facts, [&](const Site& site) { return tabulation.visit(site); });
}

}  // namespace tenon::passes
