// The slope of each scalar function. At a corner it is PyTorch's; docs/derivatives.md lists them.
#include <cmath>
#include <numbers>

#include "derive/changes.hpp"

namespace tenon::derive {
namespace {

constexpr double gelu_scale = 1.5957691216057308;
constexpr double gelu_cubic = 0.044715;

Value bell(const Value& x) { return call(Function::sigmoid_slope, {x}); }
Value logistic(const Value& x) { return call(Function::sigmoid, {x}); }
Value hyperbolic_tangent(const Value& x) { return call(Function::tanh, {x}); }
Value only_if(const Value& condition, const Value& change) { return select(condition, change, 0); }

Value gelu_slope(const Value& x) {
  using namespace std::numbers;
  return 0.5 + 0.5 * call(Function::erf, {x * (1 / sqrt2)}) +
         chain(x, exp(-0.5 * x * x)) * (inv_sqrtpi / sqrt2);
}

/// The function is x sigmoid(u).
Value gelu_tanh_slope(const Value& x) {
  const Value u = gelu_scale * x * (1 + gelu_cubic * x * x);
  return logistic(u) + chain(bell(u), gelu_scale * x * (1 + 3 * gelu_cubic * x * x));
}

Value mish_slope(const Value& x) {
  const Value soft = call(Function::softplus, {x});
  return hyperbolic_tangent(soft) +
         chain(call(Function::tanh_slope, {soft}), chain(x, logistic(x)));
}

Value along_first(Function function, const Values& arguments, const Value& y, const Value& d) {
  const Value& x = arguments[0];
  const Value& other = arguments[arguments.size() > 1 ? 1 : 0];
  const Value& last = arguments.back();
  using F = Function;
  // clang-format off
  switch (function) {
    case F::add: case F::subtract: case F::modulo: case F::cast: return d;
    case F::negate: return -d;
    case F::multiply: case F::chain: return chain(d, other);
    case F::divide: return chain(d, 1 / other);
    case F::power: return chain(d, chain(other, call(F::power, {x, other - 1})));
    case F::minimum: return select(other < x, 0, select(x < other, d, 0.5 * d));
    case F::maximum: return select(x < other, 0, select(other < x, d, 0.5 * d));
    case F::absolute: return chain(d, call(F::sign, {x}));
    case F::relu: return select(y <= 0, 0, d);
    case F::clip: return only_if(logical_and(other <= x, x <= last), d);
    case F::square_root: return chain(d, 0.5 / y);
    case F::exp: return chain(d, y);
    case F::log: return chain(d, 1 / x);
    case F::tanh: return chain(d, call(F::tanh_slope, {x}));
    case F::erf: return chain(d, 2 * std::numbers::inv_sqrtpi * exp(-x * x));
    case F::sin: return chain(d, call(F::cos, {x}));
    case F::cos: return chain(d, -call(F::sin, {x}));
    case F::tan: return chain(d, 1 + y * y);
    case F::asin: return chain(d, 1 / square_root((1 - x) * (1 + x)));
    case F::acos: return chain(d, -1 / square_root((1 - x) * (1 + x)));
    case F::atan: return chain(d, 1 / (1 + x * x));
    case F::sinh: return chain(d, call(F::cosh, {x}));
    case F::cosh: return chain(d, call(F::sinh, {x}));
    case F::asinh: return chain(d, 1 / call(F::cosh, {y}));
    case F::acosh: return chain(d, 1 / (square_root(x - 1) * square_root(x + 1)));
    case F::atanh: return chain(d, 1 / ((1 - x) * (1 + x)));
    case F::sigmoid: return chain(d, bell(x));
    case F::silu: return chain(d, call(F::silu_slope, {x}));
    case F::softplus: return chain(d, logistic(x));
    case F::softsign: return chain(d, 1 / ((1 + absolute(x)) * (1 + absolute(x))));
    case F::mish: return chain(d, mish_slope(x));
    case F::gelu: return chain(d, gelu_slope(x));
    case F::gelu_tanh: return chain(d, gelu_tanh_slope(x));
    case F::hard_swish: return select(x <= -3, 0, select(x < 3, chain(d, x / 3 + 0.5), d));
    case F::hard_sigmoid: return only_if(logical_and(y > 0, y < 1), chain(d, other));
    case F::leaky_relu: return select(x > 0, d, chain(d, other));
    case F::elu: return select(x > 0, d, chain(d, other * exp(x)));
    case F::sigmoid_slope: return chain(d, y * hyperbolic_tangent(-0.5 * x));
    case F::tanh_slope: return chain(d, -2 * y * hyperbolic_tangent(x));
    case F::silu_slope: return chain(d, chain(bell(x), 2 - x * hyperbolic_tangent(0.5 * x)));
    case F::sign: case F::round_down: case F::round_up: case F::round_even: case F::random_bits: return {};
    // These do not take floats and give one.
    case F::select: case F::equal: case F::less: case F::less_equal: case F::bit_and: case F::bit_or:
    case F::bit_xor: case F::shift_left: case F::shift_right: case F::operand: case F::literal: break;
  }
  // clang-format on
  return {};
}

Value along_later(Function function, size_t position, const Values& x, const Value& y,
                  const Value& d) {
  const bool is_second = position == 1;
  using F = Function;
  // clang-format off
  switch (function) {
    case F::add: case F::multiply: case F::chain: case F::minimum: case F::maximum:
      return along_first(function, {x[1], x[0]}, y, d);
    case F::subtract: return -d;
    case F::divide: return chain(d, -y / x[1]);
    case F::modulo: return chain(d, call(F::round_even, {(y - x[0]) / x[1]}));
    case F::power: return chain(d, select(equal(x[0], 0), 0, y * log(x[0])));
    case F::select: return is_second ? select(x[0], d, 0) : select(x[0], 0, d);
    case F::clip: return only_if(is_second ? logical_and(x[0] < x[1], x[1] <= x[2]) : x[2] < maximum(x[0], x[1]), d);
    case F::hard_sigmoid: return only_if(logical_and(y > 0, y < 1), is_second ? chain(d, x[0]) : d);
    case F::leaky_relu: return select(x[0] > 0, 0, chain(d, x[0]));
    case F::elu: return select(x[0] > 0, 0, chain(d, call(F::elu, {x[0], 1})));
    case F::random_bits: return {};
    default: throw std::logic_error("a function of several arguments lacks a slope");
  }
  // clang-format on
}

}  // namespace

Value chain(const Value& change, Operand given) {
  const Value slope = given.like(change);
  for (const auto& [a, b] : {std::pair(change, slope), {slope, change}}) {
    const std::optional<double> number = literal_of(a);
    if (!number || *number == 0 || !std::isfinite(*number)) continue;
    const Shape shape = broadcast_shapes({a.shape(), b.shape()}, a.facts());
    return broadcast_to(*number == 1 ? b : b * *number, shape);
  }
  return call(Function::chain, {change, slope});
}

Value times_matrix(const Value& change, const Value& matrix) {
  const auto* view = change.node().as<View>();
  if (view == nullptr || !change.operand(0).is_constant()) return matmul(change, matrix);
  TensorType once = change.node().type;
  for (int axis = 0; axis + 1 < change.rank(); ++axis) {
    if (view->axes[axis].source == View::no_source) once.shape[axis] = 1;
  }
  const Value row = change.builder().add(View(*view), {change.operand(0)}, once);
  return broadcast_to(matmul(row, matrix), matmul(change, matrix).shape());
}

Value times_slope(Function function, size_t position, const Values& x, const Value& y,
                  const Value& change) {
  return position == 0 ? along_first(function, x, y, change)
                       : along_later(function, position, x, y, change);
}

Value times_jacobian(const Value& y, const Value& change) {
  if (y.node().is<Softmax>())
    return chain(change - reduce(Reduction::sum, chain(change, y), {-1}), y);
  const bool is_centred = y.node().as<LayerNorm>()->centred;
  const auto centred = [&](const Value& x) { return is_centred ? x - mean(x, {-1}) : x; };
  const Value x = centred(y.operand(0));
  const Value scale = 1 / square_root(mean(x * x, {-1}) + y.operand(3));
  return chain(centred(change) - chain(mean(chain(change, y), {-1}), y), scale);
}

}  // namespace tenon::derive
