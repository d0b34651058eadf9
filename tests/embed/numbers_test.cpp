// The number types of generated code, against plain floats and the runtime's own conversions.
#include <gtest/gtest.h>

#include <bit>

#include "tenon/embed/view.hpp"
#include "tensor/scalar.hpp"

namespace tenon {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double awkward[] = {0,      -0.0, 0.5,  -0.5,    1.5,  2.5,   -0.7,     3,         1e-40,
                              1e-310, 88.7, -104, 8388609, 1e30, -1e30, infinity, -infinity, NAN};

template <class T>
bool is_same_number(T a, T b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

template <class T, int arity, class Formula>
void expect_lanes_match(const char* name, Formula formula) {
  using Pack = math::Pack<T, math::vector_width<T>>;
  const auto call = [&](auto a, auto b) {
    if constexpr (arity == 1) {
      return formula(a);
    } else if constexpr (arity == 2) {
      return formula(a, b);
    } else {
      return formula(a, b, a + b);
    }
  };
  for (const double a : awkward) {
    for (const double b : {-2.0, 0.25, a}) {
      Pack x(1);
      x[1] = static_cast<T>(a);
      const T lane = call(x, Pack(static_cast<T>(b)))[1];
      EXPECT_TRUE(is_same_number(lane, call(static_cast<T>(a), static_cast<T>(b))))
          << name << " of " << a << " and " << b;
    }
  }
}

TEST(Pack, GivesEachLaneTheBitsOfAScalar) {
#define TENON_FLOAT_FUNCTION(name, arity, family)                                      \
  expect_lanes_match<float, arity>(#name, [](auto... x) { return math::name(x...); }); \
  expect_lanes_match<double, arity>(#name, [](auto... x) { return math::name(x...); });
#include "ir/float_functions.inc"
}

TEST(Half, ConvertsAsTheRuntimeDoes) {
  for (std::uint32_t bits = 0; bits < 0x10000; ++bits) {
    const auto half = static_cast<std::uint16_t>(bits);
    const float wide = math::from_half(half);
    ASSERT_TRUE(is_same_number<double>(
        wide, load(ConstTensorView(&half, ElementType::float16, {}), 0).real()))
        << bits;
    // The number itself, the tie above it, and a little more than that.
    for (const std::uint32_t extra : {0, 0x1000, 0x1001}) {
      const auto x = std::bit_cast<float>(std::bit_cast<std::uint32_t>(wide) + extra);
      ASSERT_TRUE(is_same_number<double>(math::from_half(math::to_half(x)),
                                         to_scalar(x, ElementType::float16).real()))
          << x;
      ASSERT_TRUE(is_same_number<double>(math::round_to_format<7, 127>(x),
                                         to_scalar(x, ElementType::bfloat16).real()))
          << x;
    }
  }
}

TEST(SArray, IsRowMajor) {
  const SArray<int, 2, 3> array{1, 2, 3, 4, 5, 6};
  EXPECT_EQ(array(1, 0), 4);
  EXPECT_EQ(array.extent(1), 3);
  EXPECT_EQ(sizeof array, 6 * sizeof(int));
}

}  // namespace
}  // namespace tenon
