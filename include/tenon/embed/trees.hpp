// Decision trees, for programs that hold their tables in a floating-point type.
#pragma once

#include "indexing.hpp"

namespace tenon::embed {

/// A node is {feature, next if x <= threshold, next if x > threshold, next if x is NaN}, and a leaf
/// leads to itself. A sample's features are `step` apart.
template <int trees, int node_count, int depth, int features, int step, int targets>
struct Forest {
  /// Each step down a tree waits for a load, so this many walks advance side by side.
  static constexpr int walks = 8;

  /// scores[j] = combine(scores[j], the leaf's value j), for each tree in order.
  template <class Value, class Parameter, class Combine>
  TENON_CALLABLE static void score(Value* scores, const Value* x, const Parameter* roots,
                                   const Parameter* nodes, const Parameter* thresholds,
                                   const Parameter* leaves, Combine combine) {
    constexpr int lanes = math::lane_count<Value>;
    // The walks are the samples of a pack where it has enough, and otherwise several trees.
    constexpr int together = lanes % walks == 0 ? 1 : walks;
    for (int first = 0; first < trees; first += together) {
      int rows[together * lanes];
      for (int i = 0; i < together * lanes; ++i)
        rows[i] = within(roots[first + i / lanes < trees ? first + i / lanes : first], node_count);
      const int end = first + 1 < trees ? within(roots[first + 1], node_count) : node_count;
      if (!sweep(rows, end, x, nodes, thresholds)) {
        for (int walk = 0; walk < together * lanes; walk += walks)
          descend(rows + walk, walk, x, nodes, thresholds);
      }
      for (int tree = 0; tree < together && first + tree < trees; ++tree) {
        for (int j = 0; j < targets; ++j) {
          Value leaf(0);
          for (int lane = 0; lane < lanes; ++lane)
            set_lane(leaf, leaves[rows[tree * lanes + lane] * targets + j], lane);
          scores[j] = combine(scores[j], leaf);
        }
      }
    }
  }

 private:
  /// Weights that were set by hand may hold anything, and must not lead outside the tables.
  template <class Parameter>
  TENON_INLINE static int within(Parameter entry, unsigned size) {
    const auto position = static_cast<unsigned>(static_cast<int>(entry));
    return static_cast<int>(position < size ? position : 0);
  }

  template <class Value, class Parameter>
  TENON_INLINE static void set_lane(Value& target, Parameter number, int lane) {
    math::copy_lane(target, Value(number), lane);
  }
  template <class T, int lanes, class Parameter>
  TENON_INLINE static void set_lane(math::Pack<T, lanes>& target, Parameter number, int lane) {
    target[lane] = number;
  }

  /// A small tree is quicker to read whole, with all lanes at once, than to walk lane by lane. The
  /// nodes from the root up to `end` each move on the lanes that are at them. That brings every
  /// lane to a leaf if nodes come after their parents, and the result says whether it did.
  template <class T, int lanes, class Parameter>
  TENON_INLINE static bool sweep(int* rows, int end, const math::Pack<T, lanes>* x,
                                 const Parameter* nodes, const Parameter* thresholds) {
    using Value = math::Pack<T, lanes>;
    if (lanes % walks != 0 || !std::is_same_v<T, Parameter> ||
        end - rows[0] > 2 * depth * math::vector_width<T>)
      return false;
    Value at(static_cast<T>(rows[0]));
    for (int n = rows[0]; n < end; ++n) {
      const Parameter* node = nodes + 4 * std::int64_t{n};
      if (node[1] == static_cast<T>(n)) continue;
      const Value& value = x[within(node[0], features) * step];
      const Value threshold(static_cast<T>(thresholds[n]));
      const auto link = [&](int i) { return Value(static_cast<T>(node[i])); };
      const Value next =
          where(value <= threshold, link(1), where(threshold < value, link(2), link(3)));
      at = where(at == Value(static_cast<T>(n)), next, at);
    }
    bool has_ended = true;
    for (int lane = 0; lane < lanes; ++lane) {
      rows[lane] = within(at[lane], node_count);
      has_ended &= nodes[4 * std::int64_t{rows[lane]} + 1] == at[lane];
    }
    return has_ended;
  }
  template <class Value, class Parameter>
  TENON_INLINE static bool sweep(int*, int, const Value*, const Parameter*, const Parameter*) {
    return false;
  }

  /// Moves each of `walks` rows from a root to a leaf.
  template <class Value, class Parameter>
  TENON_INLINE static void descend(int* rows, int first_walk, const Value* x,
                                   const Parameter* nodes, const Parameter* thresholds) {
    int at[walks];
    TENON_UNROLL
    for (int i = 0; i < walks; ++i) at[i] = rows[i];
    int moved = 1;
    for (int level = 0; level < depth && moved != 0; ++level) {
      moved = 0;
      TENON_UNROLL
      for (int i = 0; i < walks; ++i) {
        const Parameter* node = nodes + 4 * std::int64_t{at[i]};
        constexpr int lanes = math::lane_count<Value>;
        const int lane = lanes % walks == 0 ? first_walk + i : (first_walk + i) % lanes;
        const auto value = number_in(x[within(node[0], features) * step], lane);
        const int branch = 3 - 2 * int{value <= thresholds[at[i]]} - int{value > thresholds[at[i]]};
        const int next = within(node[branch], node_count);
        moved |= next ^ at[i];
        at[i] = next;
      }
    }
    TENON_UNROLL
    for (int i = 0; i < walks; ++i) rows[i] = at[i];
  }
};

}  // namespace tenon::embed
