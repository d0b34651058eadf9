// Integers and indices, for programs that hold every value in a floating-point type.
#pragma once

#include "half.hpp"
#include "pack.hpp"

namespace tenon::embed {

// Unqualified calls also find the overloads for a number type that is declared later.
using math::absolute, math::number_in, math::round_down, math::where;

/// A kernel cannot throw. So a sample with an integer that its number type cannot hold exactly, or
/// with an index out of range, runs on with safe values and gets NaN in all its outputs.
template <class Value>
class Guard {
 public:
  static constexpr int lanes = math::lane_count<Value>;
  using Lane = typename math::LaneOf<Value>::type;

  /// x, which must be a whole number in [lowest, highest].
  TENON_CALLABLE Value whole(const Value& x, double lowest = -0x1p63, double highest = 0x1p63) {
    for (int lane = 0; lane < lanes; ++lane) {
      const Lane number = number_in(x, lane);
      if (!holds(number, Lane(lowest), Lane(highest), math::exact_limit<Value>)) fail(lane);
    }
    return x + Value(0);  // An integer has no negative zero.
  }

  /// a / b, rounded towards zero. It divides integers, since a compiler may approximate the
  /// quotient of floats.
  TENON_CALLABLE Value quotient(const Value& a, const Value& b) {
    constexpr double limit = math::exact_limit<Value>;
    Value result(0);
    for (int lane = 0; lane < lanes; ++lane) {
      const auto exact = [&](Lane x) {
        if (holds(x, Lane(-limit), Lane(limit), limit)) return static_cast<std::int64_t>(x);
        fail(lane);
        return std::int64_t{1};
      };
      const std::int64_t divisor = exact(number_in(b, lane));
      if (divisor == 0) fail(lane);
      const std::int64_t whole = exact(number_in(a, lane)) / (divisor == 0 ? 1 : divisor);
      math::copy_lane(result, Value(static_cast<Lane>(whole)), lane);
    }
    return result;
  }

  /// One lane of `index` as a position in [0, size). A negative index counts from the end.
  template <class Index>
  TENON_INLINE int position(const Index& index, int lane, int size) {
    const Lane number = number_in(index, lane);
    const bool is_valid = holds(number, Lane(-size), Lane(size - 1), math::exact_limit<Index>);
    if (!is_valid) fail(lane);
    const int position = is_valid ? static_cast<int>(number) + (number < 0 ? size : 0) : 0;
    // Under -ffast-math a NaN may have passed the test above.
    return static_cast<unsigned>(position) < static_cast<unsigned>(size) ? position : 0;
  }

  TENON_CALLABLE void mark(Value* outputs, int count) const {
    const Value not_a_number(math::FloatLayout<Value>::not_a_number);
    for (int lane = 0; lane < lanes; ++lane) {
      for (int i = 0; has_failed_[lane] && i < count; ++i) {
        math::copy_lane(outputs[i], not_a_number, lane);
      }
    }
  }

 private:
  TENON_INLINE static bool holds(Lane x, Lane lowest, Lane highest, double limit) {
    return lowest <= x && x <= highest && absolute(x) < Lane(limit) && round_down(x) == x;
  }
  TENON_INLINE void fail(int lane) { has_failed_[lane] = true; }

  bool has_failed_[lanes] = {};
};

/// data[index * step]
template <int size, int step, class Value, class Data, class Index>
TENON_CALLABLE Value pick(Guard<Value>& guard, const Data* data, const Index& index) {
  Value result(0);
  for (int lane = 0; lane < guard.lanes; ++lane) {
    math::copy_lane(result, Value(data[guard.position(index, lane, size) * step]), lane);
  }
  return result;
}

/// data[index * step] = value
template <int size, int step, class Value, class Index>
TENON_CALLABLE void put(Guard<Value>& guard, Value* data, const Index& index, const Value& value) {
  for (int lane = 0; lane < guard.lanes; ++lane) {
    math::copy_lane(data[guard.position(index, lane, size) * step], value, lane);
  }
}

// Only NaN differs from itself, in every number type.
// NOLINTBEGIN(misc-redundant-expression)

/// The position of the first NaN, or else of the first largest (or smallest) element.
template <int size, int step, bool is_largest, class Value>
TENON_CALLABLE Value find_extreme(const Value* x) {
  Value best = x[0];
  Value position(0);
  for (int i = 1; i < size; ++i) {
    const Value next =
        is_largest ? math::maximum(best, x[i * step]) : math::minimum(best, x[i * step]);
    position = where(best == best, where(next == best, position, Value(i)), position);
    best = next;
  }
  return position;
}

/// The first `wanted` of the positions that sort x. It is stable, and NaN is largest.
template <int size, int step, int result_step, bool descending, int wanted, class Value>
TENON_CALLABLE void sort_positions(Guard<Value>& guard, Value* positions, const Value* x) {
  guard.whole(Value(size - 1));
  for (int i = 0; i < wanted; ++i) positions[i * result_step] = Value(0);
  for (int lane = 0; lane < math::lane_count<Value>; ++lane) {
    const auto precedes = [&](int i, int other) {
      const auto a = number_in(x[(descending ? other : i) * step], lane);
      const auto b = number_in(x[(descending ? i : other) * step], lane);
      return a < b || (b != b && a == a);
    };
    int order[wanted + 1];
    for (int i = 0; i < size; ++i) {
      int place = i < wanted ? i : wanted;
      for (; place > 0 && precedes(i, order[place - 1]); --place) order[place] = order[place - 1];
      order[place] = i;
    }
    for (int i = 0; i < wanted; ++i)
      math::copy_lane(positions[i * result_step], Value(order[i]), lane);
  }
}

// NOLINTEND(misc-redundant-expression)

}  // namespace tenon::embed
