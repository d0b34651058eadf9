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
  return std::ranges::count_if(
      plan.steps, [](const plan::Step& step) { return step.kernel->name() == "copy"; });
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
