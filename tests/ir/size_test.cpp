#include <gtest/gtest.h>

#include <random>

#include "ir/facts.hpp"

namespace tenon::ir {
namespace {

const Size n = Size::symbol(0);
const Size m = Size::symbol(1);

TEST(Size, HasOneFormForEqualPolynomials) {
  EXPECT_EQ((n + 1) * (m - 2), n * m + m - 2 * n - 2);
  EXPECT_EQ(n - n, 0);
  EXPECT_EQ(floor_divide(12 * n * m, 3 * m), 4 * n);
}

TEST(Size, KeepsAChainOfStridedWindowsFlat) {
  const auto halved = [](const Size& size) { return floor_divide(size - 1, Size(2)) + 1; };
  EXPECT_EQ(halved(halved(halved(n))), ceil_divide(n, Size(8)));
}

TEST(Size, EvaluatesAsPlainArithmeticDoesAndStaysWithinItsBounds) {
  std::mt19937 random(1);
  const auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const std::vector<int64_t> symbols{between(0, 30), between(1, 30)};
    std::vector<std::pair<Size, int64_t>> pool{{n, symbols[0]}, {m, symbols[1]}};
    for (int i = 0; i < 3; ++i) {
      const int64_t constant = between(-9, 9);
      pool.emplace_back(constant, constant);
    }
    for (int step = 0; step < 5; ++step) {
      const auto [a, x] = pool[between(0, std::ssize(pool) - 1)];
      const auto [b, y] = pool[between(0, std::ssize(pool) - 1)];
      const int64_t choice = between(0, y == 0 ? 3 : 6);
      pool.push_back(choice == 0   ? std::pair(a - b, x - y)
                     : choice == 1 ? std::pair(a * pool[step % 5].first, x * pool[step % 5].second)
                     : choice == 2 ? std::pair(minimum(a, b), std::min(x, y))
                     : choice == 3 ? std::pair(maximum(a, b) + 3, std::max(x, y) + 3)
                                   : std::pair(floor_divide(a, b), floor_divide(x, y)));
      const auto& [size, value] = pool.back();
      ASSERT_EQ(size.evaluate(symbols), value) << to_string(size);
      ASSERT_TRUE(size.bounds().lower <= value && value <= size.bounds().upper) << to_string(size);
    }
  }
}

TEST(Size, ReportsOverflow) { EXPECT_THROW(Size(INT64_MAX) * 2, Error); }

TEST(Facts, GuardOnlyWhatTheBoundsDoNotProve) {
  Facts facts;
  const Size batch = facts.add_symbol("batch", 5);
  EXPECT_TRUE(facts.decide(at_most(0, batch)));
  EXPECT_TRUE(facts.guards().empty());
  EXPECT_FALSE(facts.decide(equal(batch, 1)));
  ASSERT_EQ(facts.guards().size(), 1);
  EXPECT_TRUE(facts.guards()[0].holds(std::vector<int64_t>{7}));
  EXPECT_FALSE(facts.guards()[0].holds(std::vector<int64_t>{1}));
}

TEST(Facts, NameTheDimensionThatOnlyACallCanGive) {
  Facts facts;
  const Size length = facts.add_symbol("length", std::nullopt);
  try {
    facts.specialise(2 * length);
    FAIL();
  } catch (const MissingFact& missing) {
    EXPECT_STREQ(missing.what(), "it needs the size of dimension \"length\"");
  }
}

}  // namespace
}  // namespace tenon::ir
