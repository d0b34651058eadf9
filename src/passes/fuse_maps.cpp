// Inlines a Map into the one Map that reads it, so that its result never reaches memory.
#include <algorithm>

#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

struct FusedMap {
  Expression expression;
  Values operands;

  int read(const Value& value) {
    const auto position = std::ranges::find(operands, value.id(), &Value::id) - operands.begin();
    if (position == std::ssize(operands)) operands.push_back(value);
    return expression.append_operand(static_cast<int>(position), value.type());
  }

  /// Appends the Map `value`, with its operand `inlined` computed in place, and returns its result.
  int append(const Value& value, std::optional<size_t> inlined = std::nullopt) {
    std::vector<int> arguments;
    for (size_t i = 0; i < value.node().operands.size(); ++i) {
      arguments.push_back(i == inlined ? append(value.operand(i)) : read(value.operand(i)));
    }
    return expression.append(value.node().as<Map>()->expression, arguments);
  }
};

bool runs_in_lanes(const Value& map) {
  return lane_type(map.node().as<Map>()->expression).has_value();
}

/// Whether it only widens an input of 16 bits, or only rounds to such a type.
bool casts_port(const Value& map) {
  const Values x = arguments_of(map, Function::cast);
  if (x.empty() || widened(x[0].type()) != widened(map.type())) return false;
  return is_half(map.type()) || x[0].node().is<Input>();
}

/// `map` with one of its operands inlined. Empty if none can be.
Value fuse_one(const Site& site, const Value& map, const Target& target) {
  // narrow_activations.cpp does away with such a cast, and its neighbour may become an epilogue.
  const auto stays_apart = [&](const Value& x) { return target.has_half_kernels && casts_port(x); };
  if (is_half(map.type()) && stays_apart(map)) return {};
  for (size_t i = 0; i < map.node().operands.size(); ++i) {
    const Value operand = map.operand(i);
    if (!operand.node().is<Map>() || operand.is_constant() || !site.is_private(operand) ||
        operand.shape() != map.shape() || (!is_half(operand.type()) && stays_apart(operand))) {
      continue;
    }
    FusedMap fused;
    const int result = fused.append(map, i);
    // Work on floats is not merged with work on integers, which would keep it out of SIMD lanes.
    const bool keeps_lanes =
        lane_type(fused.expression) || (!runs_in_lanes(map) && !runs_in_lanes(operand));
    if (keeps_lanes && result + 1 == std::ssize(fused.expression.instructions) &&
        fused.expression.instructions.size() <= Expression::most_instructions &&
        fused.operands.size() <= Expression::most_operands) {
      return site.builder.add(Map{fused.expression}, fused.operands, site.node.type);
    }
  }
  return {};
}

}  // namespace

Graph fuse_maps(const Graph& graph, Facts& facts, const Target& target) {
  return rewrite(graph, facts, [&](const Site& site) {
    Value map = site.unchanged();
    while (map.node().is<Map>() && !map.is_constant()) {
      const Value fused = fuse_one(site, map, target);
      if (!fused) break;
      map = fused;
    }
    return map;
  });
}

}  // namespace tenon::passes
