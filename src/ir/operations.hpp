// The vocabulary that operators are written in. Each function checks its arguments, works out the
// result's shape, and adds nodes. An axis may be negative, and then counts from the end.
#pragma once

#include "ir/builder.hpp"

namespace tenon::ir {

using Axes = std::vector<int>;

/// In [0, rank). Throws if it is out of range.
int normalise_axis(int64_t axis, int rank);
/// first, first + 1, ... last - 1
Axes axis_range(int first, int last);

// Elementwise. Operands have one type, and broadcast as in NumPy.

Shape broadcast_shapes(const std::vector<Shape>& shapes, Facts& facts);
/// `x` with the rank of `shape`, and on each axis either that size or 1, as a Map takes it.
Value broadcast_operand(const Value& x, const Shape& shape);
Value apply_function(Function function, const Values& operands);
Value cast(const Value& x, ElementType type);

/// An operand that may be written as a number, which then takes the other operands' type.
class Operand {
 public:
  Operand(const Value& value) : value_(value) {}
  Operand(double number) : number_(number) {}

  const Value& value() const { return value_; }
  Value like(const Value& other) const {
    return value_ ? value_ : other.builder().literal(number_, other.type());
  }

 private:
  Value value_;
  double number_ = 0;
};

Value call(Function function, std::initializer_list<Operand> operands);

inline Value operator+(Operand a, Operand b) { return call(Function::add, {a, b}); }
inline Value operator-(Operand a, Operand b) { return call(Function::subtract, {a, b}); }
inline Value operator*(Operand a, Operand b) { return call(Function::multiply, {a, b}); }
inline Value operator/(Operand a, Operand b) { return call(Function::divide, {a, b}); }
inline Value operator-(const Value& x) { return call(Function::negate, {x}); }
inline Value operator<(Operand a, Operand b) { return call(Function::less, {a, b}); }
inline Value operator>(Operand a, Operand b) { return b < a; }
inline Value operator<=(Operand a, Operand b) { return call(Function::less_equal, {a, b}); }
inline Value operator>=(Operand a, Operand b) { return b <= a; }
inline Value equal(const Value& a, Operand b) { return call(Function::equal, {a, b}); }
inline Value minimum(const Value& a, Operand b) { return call(Function::minimum, {a, b}); }
inline Value maximum(const Value& a, Operand b) { return call(Function::maximum, {a, b}); }
inline Value logical_and(const Value& a, const Value& b) { return minimum(a, b); }
inline Value logical_or(const Value& a, const Value& b) { return maximum(a, b); }
inline Value logical_not(const Value& x) { return equal(x, 0); }
inline Value clip(const Value& x, Operand low, Operand high) {
  return call(Function::clip, {x, low, high});
}
inline Value exp(const Value& x) { return call(Function::exp, {x}); }
inline Value log(const Value& x) { return call(Function::log, {x}); }
inline Value square_root(const Value& x) { return call(Function::square_root, {x}); }
inline Value absolute(const Value& x) { return call(Function::absolute, {x}); }
inline Value round_down(const Value& x) { return call(Function::round_down, {x}); }
/// At least one of `yes` and `no` is a Value.
Value select(const Value& condition, Operand yes, Operand no);

inline std::optional<double> literal_of(const Value& value) {
  return literal_of(value.builder().graph(), value.id());
}
inline bool is_literal(const Value& value, double expected) {
  return literal_of(value) == expected;
}

// Rearranging.

/// `x`, with its sizes restated as those of `shape`, such as [s0, 4] for [s1, 4]. The two shapes
/// must be equal on this call.
Value with_shape(const Value& x, const Shape& shape);
Value reshape(const Value& x, const Shape& shape);
/// Merges the axes [first, last) into one.
Value flatten(const Value& x, int first, int last);
/// Splits one axis into several.
Value unflatten(const Value& x, int axis, const Shape& sizes);
/// Result axis i is `order[i]`.
Value permute(const Value& x, const Axes& order);
Value move_axis(const Value& x, int from, int to);
/// Swaps the last two axes.
Value transpose(const Value& x);
/// `axis` is the new axis's position in the result.
Value unsqueeze(const Value& x, int axis);
Value squeeze(const Value& x, int axis);
/// Adds axes of size 1 in front.
Value with_rank(const Value& x, int rank);
/// A vector, turned to lie along `axis` of a tensor of `rank` axes.
Value along_axis(const Value& vector, int axis, int rank);
Value broadcast_to(const Value& x, const Shape& shape);
/// Elements start, start + step, ... along one axis. They must be in range.
Value slice(const Value& x, int axis, const Size& start, const Size& length, int64_t step = 1);
/// One position of an axis, which is dropped.
Value element(const Value& x, int axis, const Size& position);
Value reverse(const Value& x, int axis);
Value concat(const Values& parts, int axis);
Values split(const Value& x, int axis, const Shape& lengths);
/// Adds copies of the one-element `fill` at both ends of an axis. A negative count crops.
Value pad(const Value& x, int axis, const Size& before, const Size& after, Operand fill);
/// x[n, spatial..., channels] as [n, outputs..., taps..., channels], with `fill` outside x.
Value sliding_windows(const Value& x, const std::vector<Window>& windows, const Shape& outputs,
                      Operand fill);

// The other primitives; ir/primitives.hpp says what they compute.

/// The reduced axes stay, with size 1.
Value reduce(Reduction kind, const Value& x, const Axes& axes);
Value mean(const Value& x, const Axes& axes);
/// bias + a b. Both have at least two axes; the bias may be left empty.
Value matmul(const Value& a, const Value& b, const Value& bias = {});
/// NumPy's matmul, which also takes vectors.
Value matrix_product(const Value& a, const Value& b);
Value gather(const Value& x, const Value& indices, int axis);
Value gather_elements(const Value& x, const Value& indices, int axis);
Value scatter(const Value& x, const Value& indices, const Value& updates, int axis,
              std::optional<Reduction> combine = std::nullopt);
Value prefix_scan(Reduction kind, const Value& x, int axis);
Value sorted_positions(const Value& x, int axis, bool descending);

}  // namespace tenon::ir
