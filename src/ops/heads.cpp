#include "ops/heads.hpp"

namespace tenon::ops {

int64_t head_count(const Node& node, const char* name) {
  const auto count = node.attribute<int64_t>(name);
  if (count < 1 || count > INT32_MAX) fail_invalid("{} cannot be {}", name, count);
  return count;
}

Value split_heads(const Value& x, const Size& heads) {
  if (x.rank() != 3) fail_invalid("an input has {} axes, where it needs 3", x.rank());
  return unflatten(x, 2, {heads, floor_divide(x.size(2), heads)});
}

Value merge_heads(const Value& x) { return flatten(move_axis(x, -2, 1), 2, x.rank()); }

Value in_groups(const Value& x, const Size& key_heads) {
  if (x.size(1) == 1) return unsqueeze(x, 2);
  return unflatten(x, 1, {key_heads, floor_divide(x.size(1), key_heads)});
}

Value scale_of(const Node& node, const Value& q) {
  const float scale = node.attribute("scale", 0.0F);
  if (scale != 0) return node.builder().literal(scale, q.type());
  return 1 / square_root(node.builder().size(q.size(-1), q.type()));
}

Value query_positions(const Value& starts, const Size& queries) {
  return along_axis(starts, 0, 5) + unsqueeze(starts.builder().iota(queries), 1);
}

Rotation Rotation::at(const Value& positions, const Node& node, int first_table,
                      bool is_interleaved) {
  const auto rows = [&](const Value& table) {
    if (table.rank() != 2) fail_invalid("its tables of angles have {} axes, not 2", table.rank());
    // A Gather would count a negative position from the end.
    const Value length = node.builder().size(table.size(0), positions.type());
    return gather(table, select(positions < 0, positions - length, positions), 0);
  };
  return {rows(node.input(first_table)), rows(node.input(first_table + 1)), is_interleaved};
}

// (a, b) becomes (a cos - b sin, b cos + a sin). In this form it is one Map, and all the layers of
// a model share the signed sines.
Value Rotation::apply(const Value& x) const {
  const Size pairs = cosines.size(-1);
  const int axis = is_interleaved ? 4 : 3;
  const auto spread = [&](const Value& table) {
    return unsqueeze(unsqueeze(broadcast_operand(table, {x.size(0), x.size(1), pairs}), 2), axis);
  };
  const Value signs = along_axis(x.builder().sizes({-1, 1}, x.type()), axis, 5);
  const Value parts =
      unflatten(slice(x, 3, 0, pairs * 2), 3, is_interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  const Value turned = parts * spread(cosines) + reverse(parts, axis) * (spread(sines) * signs);
  return concat({flatten(turned, 3, 5), slice(x, 3, pairs * 2, x.size(3) - pairs * 2)}, 3);
}

}  // namespace tenon::ops
