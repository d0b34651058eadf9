#include "tenon/embed/batch.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace tenon::embed {
namespace {

template <int features>
struct Reversal {
  static constexpr int num_inputs = features;
  static constexpr int workspace_size = 0;
  static constexpr int num_outputs = features;

  template <class Value>
  static void evaluate(const float* /*parameters*/, const Value* x, Value* y,
                       Value* /*workspace*/) {
    for (int f = 0; f < features; ++f) y[f] = x[features - 1 - f];
  }
};

/// Two whole tiles and a part of one, in rows that have a gap after each.
template <int lanes, int features>
void expect_rows_reversed() {
  constexpr std::ptrdiff_t samples = 2 * lanes + 3;
  constexpr std::ptrdiff_t in_row = features + 1;
  constexpr std::ptrdiff_t out_row = features + 2;
  std::vector<float> x(samples * in_row);
  std::iota(x.begin(), x.end(), 0.0F);
  std::vector<float> y(samples * out_row, -1);
  std::vector<float> expected = y;
  for (std::ptrdiff_t s = 0; s < samples; ++s) {
    for (int f = 0; f < features; ++f) expected[s * out_row + f] = x[s * in_row + features - 1 - f];
  }
  const Batch<Reversal<features>, math::Pack<float, lanes>, float, float, float> batch{
      nullptr, x.data(), {1, in_row}, y.data(), {1, out_row}, samples};
  for (std::ptrdiff_t tile = 0; tile < batch.tile_count(); ++tile) batch(tile);
  EXPECT_EQ(y, expected) << features << " features in " << lanes << " lanes";
}

TEST(EmbeddedBatch, MovesRowsOfAnyLengthThroughTheLanesAndLeavesTheirGaps) {
  expect_rows_reversed<48, 3>();
  expect_rows_reversed<48, 4>();
  expect_rows_reversed<48, 7>();
  expect_rows_reversed<12, 8>();
  expect_rows_reversed<24, 17>();
  expect_rows_reversed<6, 5>();
}

}  // namespace
}  // namespace tenon::embed
