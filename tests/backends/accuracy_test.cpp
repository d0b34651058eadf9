// The error of each vector function, against the C library in double. docs/accuracy.md states these
// bounds.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numbers>
#include <numeric>

#include "backends/cpu/simd/routines.hpp"
#include "ir/scalar_evaluation.hpp"

namespace tenon::cpu {
namespace {

using ir::Function;

struct Bound {
  double ulps = 1;
  /// Results smaller than this are held to its ULP, so that the bound is an absolute one there.
  double floor = 0;
};

Bound bound_of(Function function) {
  constexpr double flushed = 1e-28;
  static const std::map<Function, Bound> bounds{{Function::exp, {2}},
                                                {Function::log, {2}},
                                                {Function::tanh, {7}},
                                                {Function::erf, {7}},
                                                {Function::power, {5}},
                                                {Function::sin, {2}},
                                                {Function::cos, {2}},
                                                {Function::tan, {4}},
                                                {Function::asin, {4}},
                                                {Function::acos, {4}},
                                                {Function::atan, {3}},
                                                {Function::sinh, {4}},
                                                {Function::cosh, {3}},
                                                {Function::asinh, {3}},
                                                {Function::acosh, {3}},
                                                {Function::atanh, {3}},

                                                {Function::sigmoid, {3, flushed}},
                                                {Function::silu, {4, flushed}},
                                                {Function::sigmoid_slope, {5, flushed}},
                                                {Function::tanh_slope, {5, flushed}},
                                                {Function::silu_slope, {3, 1}},
                                                {Function::softplus, {4, flushed}},
                                                {Function::softsign, {2}},
                                                {Function::mish, {6, flushed}},
                                                {Function::elu, {3}},
                                                {Function::gelu, {8, 1}},
                                                {Function::gelu_tanh, {4, 1}},
                                                {Function::hard_swish, {3}},
                                                {Function::hard_sigmoid, {1, 1}}};
  if (const auto found = bounds.find(function); found != bounds.end()) return found->second;
  return {};  // It is exact, or rounded once.
}

/// Floats spread evenly over the bit patterns, and the special ones. TENON_TEST_FULL takes more.
std::vector<float> arguments() {
  std::vector<float> values{0.0F, -0.0F, INFINITY, -INFINITY, NAN,     1,
                            -1,   0.5F,  2.5F,     88.72F,    -103.9F, 52.90366F};
  const std::uint64_t step = std::getenv("TENON_TEST_FULL") != nullptr ? 4099 : 65521;
  for (std::uint64_t bits = 0; bits >> 32U == 0; bits += step)
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  // The C library treats a signalling NaN in its own way.
  std::ranges::replace_if(
      values, [](float x) { return std::isnan(x); }, NAN);
  values.resize(round_up(std::ssize(values), 48));
  return values;
}

template <class T>
double error_in_ulps(T actual, double expected, double floor) {
  const auto rounded = static_cast<T>(expected);
  if (actual == rounded || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(rounded)) return INFINITY;
  const T magnitude =
      std::max({std::abs(rounded), static_cast<T>(floor), std::numeric_limits<T>::min()});
  return std::abs(actual - expected) /
         std::ldexp(std::numeric_limits<T>::epsilon(), std::ilogb(magnitude));
}

template <class T>
void check_function(Function function, T second = 0.25) {
  static const std::vector<float> floats = arguments();
  const std::vector<T> x(floats.begin(), floats.end());
  const std::array<T, 2> settings{second, 0.5};
  std::vector<Scalar> expected;
  for (const T value : x) {
    const std::array scalars{Scalar::from_real(value), Scalar::from_real(settings[0]),
                             Scalar::from_real(settings[1])};
    ir::evaluate(function, ElementType::float64, {scalars.data(), &scalars[1], &scalars[2]}, 1,
                 &expected.emplace_back());
    if (info(function).family == ir::Family::comparison)
      expected.back() = convert(expected.back(), ElementType::boolean, ElementType::float64);
  }
  for (const Isa& isa : usable_isas()) {
    std::vector<T> y(x.size());
    isa.dense<T>().map[static_cast<int>(function)](
        {1,
         std::ssize(x),
         {y.data(), 0},
         {{{{x.data(), 0}, false}, {{settings.data(), 0}, true}, {{&settings[1], 0}, true}}}});
    const Bound bound = bound_of(function);
    std::pair<double, T> worst{0, 0};
    for (size_t i = 0; i < x.size(); ++i)
      worst = std::max(worst, {error_in_ulps(y[i], expected[i].real(), bound.floor), x[i]},
                       [](auto a, auto b) { return a.first < b.first; });
    // In double the reference has an error of its own.
    EXPECT_LE(worst.first, bound.ulps + (sizeof(T) == 8 ? 2 : 0))
        << info(function).name << " on " << isa.name << " at " << worst.second;
  }
}

template <class T>
void check_all_functions() {
  for (size_t i = 0; i < ir::function_count; ++i) {
    const auto function = static_cast<Function>(i);
    if (info(function).family != ir::Family::bitwise && function != Function::select)
      check_function<T>(function);
  }
  for (const T exponent : {-40.5, -4.0, -2.0 / 3, 0.0, 0.286, 1.5, 3.0, 4.3, 7.0, 1e30})
    check_function<T>(Function::power, exponent);
}

template <class T>
std::vector<T> mapped(const Isa& isa, Function function, const std::vector<T>& x, T second = 0) {
  std::vector<T> y(x.size());
  isa.dense<T>().map[static_cast<int>(function)](
      {1, std::ssize(x), {y.data(), 0}, {{{{x.data(), 0}, false}, {{&second, 0}, true}}}});
  return y;
}

TEST(VectorFunctions, GiveWholePowersExactly) {
  std::vector<float> bases(96);
  std::iota(bases.begin(), bases.end(), -48.0F);
  for (const Isa& isa : usable_isas()) {
    const std::vector<float> cubes = mapped(isa, Function::power, bases, 3.0F);
    const std::vector<float> squares = mapped(isa, Function::power, bases, 2.0F);
    const std::vector<float> roots = mapped(isa, Function::power, squares, 0.5F);
    for (size_t i = 0; i < bases.size(); ++i) {
      EXPECT_EQ(cubes[i], bases[i] * bases[i] * bases[i]);
      EXPECT_EQ(roots[i], std::abs(bases[i]));
    }
  }
}

TEST(VectorFunctions, KeepTheDigitsOfSinesAndCosinesNearTheirZeros) {
  std::vector<float> x(4800);
  for (size_t i = 0; i < x.size(); ++i)
    x[i] = static_cast<float>(static_cast<double>(i) * std::numbers::pi / 2);
  for (const Isa& isa : usable_isas()) {
    const std::vector<float> sines = mapped(isa, Function::sin, x);
    const std::vector<float> cosines = mapped(isa, Function::cos, x);
    EXPECT_EQ(cosines[0], 1);
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_LE(error_in_ulps(sines[i], std::sin(double{x[i]}), 0), 2) << isa.name << ' ' << x[i];
      ASSERT_LE(error_in_ulps(cosines[i], std::cos(double{x[i]}), 0), 2) << isa.name << ' ' << x[i];
    }
  }
}

TEST(VectorFunctions, StayWithinTheirBoundsInFloat) { check_all_functions<float>(); }
TEST(VectorFunctions, StayWithinTheirBoundsInDouble) { check_all_functions<double>(); }

}  // namespace
}  // namespace tenon::cpu
