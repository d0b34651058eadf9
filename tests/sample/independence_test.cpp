#include "sample/independence.hpp"

#include "graph_harness.hpp"

namespace tenon::testing {
namespace {

using Obstacles = std::vector<std::string>;

TEST(Independence, FollowsTheBatchThroughTransposesAndMergedAxes) {
  Harness h;
  const Size batch = h.symbol(7);
  const Value rows = h.dense(flatten(move_axis(h.input({batch, 2, 3, 4}), 0, 1), 0, 3), 5);
  const Graph graph =
      h.builder().finish({rows, move_axis(unflatten(rows, 0, {2, batch, 3}), 1, -1)});
  const sample::Independence proof = sample::prove_independence(graph);
  EXPECT_EQ(proof.obstacles, Obstacles());
  EXPECT_EQ(proof.axes[graph.outputs[0]], (sample::BatchAxis{0, 3}));
  EXPECT_EQ(proof.axes[graph.outputs[1]], (sample::BatchAxis{3, 1}));
  EXPECT_EQ(proof.sample_shape(graph, graph.outputs[0]), (Dims{6, 5}));
}

TEST(Independence, NamesEachNodeThatMixesSamples) {
  const std::vector<Value (*)(const Value&)> mixers{
      [](const Value& x) { return x - reduce(Reduction::sum, x, {0}); },
      [](const Value& x) { return reverse(x, 0); },
      [](const Value& x) {
        const Value one = with_rank(x.builder().literal(1, x.type()), 2);
        return scatter(x, cast(one, ElementType::int64), one, 1);
      },
      [](const Value& x) { return matmul(x, transpose(x)); },
      [](const Value& x) {
        return concat({x, x}, 0);
      },
      [](const Value& x) { return softmax(x, 0); },
      [](const Value& x) {
        return reshape(x, {4, x.size(0)});
      }};
  for (const auto mix : mixers) {
    Harness h;
    const Value x = h.input({h.symbol(4), 4});
    h.builder().set_name("mixer");
    const Obstacles obstacles = sample::prove_independence(h.builder().finish({mix(x)})).obstacles;
    ASSERT_EQ(obstacles.size(), 1);
    EXPECT_TRUE(obstacles[0].starts_with("node \"mixer\" mixes samples")) << obstacles[0];
  }
}

TEST(Independence, TakesAFixedBatchApartOnlyIfEverySampleHasTheSameWeights) {
  Harness h;
  const Value x = h.input({6, 4});
  EXPECT_EQ(sample::prove_independence(h.builder().finish({x + h.weights({4})})).samples, 6);
  EXPECT_EQ(sample::prove_independence(h.builder().finish({x + h.weights({6, 4})})).samples, 1);
}

}  // namespace
}  // namespace tenon::testing
