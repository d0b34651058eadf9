#include <cmath>
#include <numeric>

#include "refusal.hpp"
#include "tensor/scalar.hpp"
#include "tensor/strided.hpp"

namespace tenon {
namespace {

using enum ElementType;

std::vector<std::int64_t> copied(std::int64_t start, const Dims& shape, const Dims& strides) {
  std::vector<std::int32_t> values(4096);
  std::iota(values.begin(), values.end(), 0);
  return to_integers(Tensor::copy_of({&values[start], shape, strides}));
}

TEST(Tensor, CopiesReversedAndRepeatedElements) {
  EXPECT_THAT(copied(4, {3}, {-2}), ::testing::ElementsAre(4, 2, 0));
  EXPECT_THAT(copied(1, {2, 2}, {0, 1}), ::testing::ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(copied(7, {}, {}), ::testing::ElementsAre(7));
  EXPECT_TRUE(copied(0, {3, 0}, {1, 5}).empty());
}

TEST(Tensor, TransposesAMatrixOfOddSizes) {
  const std::vector<std::int64_t> values = copied(0, {37, 67}, {1, 37});
  for (int i = 0; i < 37 * 67; ++i) ASSERT_EQ(values[i], i / 67 + i % 67 * 37);
}

TEST(Tensor, RefusesImpossibleShapesAndTheWrongType) {
  EXPECT_REFUSAL(Tensor(float32, {1LL << 40, 1LL << 40}), "overflows");
  EXPECT_REFUSAL(Tensor(float32, {2, -1}), "negative");
  EXPECT_REFUSAL(Dims::filled(13, 1), "more than 12 axes");
  EXPECT_REFUSAL(Tensor(int32, {1}).values<float>(), "holds int32, not float32");
}

TEST(Scalar, EveryFloat16HasTheValueOfItsBitsAndSurvivesARoundTrip) {
  for (std::uint16_t bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = bits >> 10;
    const double value =
        std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
    std::uint16_t stored = 0;
    const TensorView view(&stored, float16, {});
    store(view, 0, to_scalar(value, float16));
    ASSERT_EQ(stored, bits);
    ASSERT_EQ(load(view, 0).real(), value);
  }
}

TEST(Scalar, ShortFloatsRoundToNearestEvenAndOverflowToInfinity) {
  EXPECT_EQ(to_scalar(2049, float16).real(), 2048);
  EXPECT_EQ(to_scalar(2051, float16).real(), 2052);
  EXPECT_EQ(to_scalar(257, bfloat16).real(), 256);
  EXPECT_EQ(to_scalar(259, bfloat16).real(), 260);
  EXPECT_EQ(to_scalar(65519, float16).real(), 65504);
  EXPECT_EQ(to_scalar(65520, float16).real(), INFINITY);
  EXPECT_TRUE(std::isnan(to_scalar(NAN, bfloat16).real()));
}

TEST(Scalar, IntegersWrapAndFractionsAreDropped) {
  EXPECT_EQ(convert(Scalar::from_integer(200), int64, int8).integer(), -56);
  EXPECT_EQ(to_scalar(-2.9, int32).integer(), -2);
  EXPECT_EQ(to_scalar(0.1, boolean).integer(), 1);
}

}  // namespace
}  // namespace tenon
