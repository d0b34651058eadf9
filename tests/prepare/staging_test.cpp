// Which read buffers are used again.
#include "prepare/loading/staging.hpp"

#include <gtest/gtest.h>

namespace tenon::prepare {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// Keeps every tensor, so that the system cannot hand out one address twice.
class StagingTest : public testing::Test {
 protected:
  const void* lend(std::int64_t bytes) {
    return kept.emplace_back(staging.lend(ElementType::uint8, {bytes}, loans)).view().as<char>();
  }
  const void* use(std::int64_t bytes) {
    const void* address = lend(bytes);
    staging.take_back(loans);
    return address;
  }

  Staging staging{8 * mebibyte};
  Staging::Loans loans;
  std::vector<Tensor> kept;
};

TEST_F(StagingTest, LendsABufferAgainOnlyOnceItIsBack) {
  const void* first = use(mebibyte);
  EXPECT_EQ(lend(mebibyte), first);
  EXPECT_NE(lend(mebibyte), first);
}

TEST_F(StagingTest, LendsABufferForNoMoreThanItsSizeAndNoLessThanHalf) {
  const void* first = use(2 * mebibyte);
  EXPECT_NE(lend(2 * mebibyte + 1), first);
  EXPECT_NE(lend(mebibyte - 1), first);
  EXPECT_EQ(lend(mebibyte), first);
}

TEST_F(StagingTest, DropsTheOldestBeyondItsBound) {
  const void* oldest = use(4 * mebibyte);
  const void* newest = use(5 * mebibyte);
  EXPECT_EQ(lend(4 * mebibyte), newest);
  EXPECT_NE(lend(4 * mebibyte), oldest);
}

TEST_F(StagingTest, KeepsNothingOnceCleared) {
  const void* first = use(mebibyte);
  staging.clear();
  EXPECT_NE(lend(mebibyte), first);
}

}  // namespace
}  // namespace tenon::prepare
