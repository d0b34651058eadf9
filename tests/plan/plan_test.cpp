#include "graph_harness.hpp"

namespace tenon::testing {
namespace {

/// A plan of steps, which the integer output forces, once it is seen to give the right results.
plan::Plan checked_plan(Harness& h, const Value& output) {
  const Values outputs{output, -h.indices({1}, 2)};
  plan::Plan plan = h.plan(outputs, *cpu::make_backend(""));
  EXPECT_TRUE(agree(h.run(plan), h.interpreted(outputs), 1e-5));
  return plan;
}

int64_t copies_in(const plan::Plan& plan) {
  return std::ranges::count(plan.steps, true, &plan::Step::is_copy);
}

TEST(Plan, AliasesReshapesSplitsAndConcatenations) {
  Harness h;
  const Value wide = h.dense(flatten(h.input({h.symbol(5), 2, 3}), 1, 3), 8);
  const Value joined = concat({h.dense(slice(wide, 1, 0, 4), 3), exp(slice(wide, 1, 4, 4))}, 1);
  EXPECT_EQ(copies_in(checked_plan(h, flatten(joined, 0, 2))), 0);
}

TEST(Plan, CopiesOnceWhereStridesCannotDescribeAReshape) {
  Harness h;
  EXPECT_EQ(copies_in(checked_plan(h, flatten(transpose(h.input({3, 4})), 0, 2))), 1);
}

TEST(Plan, UpdatesAValueInPlaceOnlyIfNothingReadsItLater) {
  for (const bool is_read_later : {false, true}) {
    Harness h;
    const Value x = exp(h.input({6, 4}));
    const Value early = gather(x, h.indices({2}, 6), 0);
    Value y = x;
    for (int i = 0; i < 3; ++i)
      y = reshape(scatter(flatten(y, 0, 2), h.indices({8}, 24), flatten(early, 0, 2), 0), {6, 4});
    EXPECT_EQ(copies_in(checked_plan(h, is_read_later ? y + reverse(x, 0) : y)),
              is_read_later ? 1 : 0);
  }
}

TEST(Plan, CopiesNothingOnATripThatUpdatesOneRowOfAState) {
  Harness h;
  Trip trip;
  trip.number = h.builder().placeholder({ElementType::int64, {}});
  const Value levels = transpose(trip.add_state(h.input({5, 60})));
  const Value row = exp(unsqueeze(trip.add_sequence(h.input({60, 5})), 0));
  trip.results = {transpose(scatter(levels, broadcast_to(trip.number, {1, 5}), row, 0))};
  const plan::Plan plan = checked_plan(h, repeat(60, trip)[0]);
  const auto loop =
      std::ranges::find_if(plan.steps, [](const plan::Step& step) { return !step.kernel; });
  ASSERT_NE(loop, plan.steps.end());
  EXPECT_EQ(copies_in(*loop->repetition->body), 0);
}

TEST(Plan, RunsIndependentSamplesASliceAtATime) {
  Harness h;
  const Value scores = h.dense(h.dense(transpose(h.input({3, h.symbol(1001)})), 600), 4);
  const Values outputs{reduce(Reduction::arg_maximum, scores, {1}), transpose(scores)};
  const plan::Plan plan = h.plan(outputs, *cpu::make_backend(""));
  ASSERT_TRUE(plan.slicing);
  EXPECT_TRUE(agree(h.run(plan), h.interpreted(outputs), 1e-5));
  EXPECT_FALSE(h.plan({softmax(scores, 0)}, *cpu::make_backend("")).slicing);
}

TEST(Plan, ReusesTheSpaceOfDeadValues) {
  Harness h;
  Value x = h.input({h.symbol(16), 32});
  for (int layer = 0; layer < 20; ++layer) x = h.dense(x, 32);
  const plan::Plan plan = checked_plan(h, x);
  plan::ArenaLayout arena(plan.buffers);
  arena.arrange(std::vector<int64_t>{1000});
  EXPECT_EQ(arena.bytes(), 2 * sizeof(float) * 1000 * 32);
}

}  // namespace
}  // namespace tenon::testing
