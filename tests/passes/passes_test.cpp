#include <numbers>

#include "graph_harness.hpp"
#include "ir/printer.hpp"
#include "passes/pipeline.hpp"

namespace tenon::testing {
namespace {

/// The optimised graph, once it is seen to give the same results.
Graph checked(Harness& h, const Value& output) {
  Graph graph = h.optimised({output}, cpu::make_backend("")->target());
  EXPECT_TRUE(agree(h.interpreted(graph), h.interpreted({output}), 1e-5));
  return graph;
}

std::string last_node(const Graph& graph) { return to_string(graph.nodes.back().primitive); }

Value channels_first_conv(Harness& h, const Value& x) {
  const Value image = move_axis(x, 1, -1);
  const Window window{.taps = 3, .padding = 1};
  return move_axis(convolve(image, h.weights({1, 3, 3, x.size(1), 4}, 36), {}, {window, window},
                            {x.size(2), x.size(3)}),
                   -1, 1);
}

TEST(Passes, LeaveAResidualBlockAsTwoConvolutions) {
  Harness h;
  const auto block = [&](const Value& x) {
    const auto channel = [&] { return h.weights({4, 1, 1}); };
    return (channels_first_conv(h, x) - channel()) * channel() + channel();
  };
  const Value first = call(Function::relu, {block(h.input({1, 3, 5, 6}))});
  const Graph graph = checked(h, call(Function::relu, {block(first) + first}));
  EXPECT_EQ(count_of<Conv>(graph), 2);
  EXPECT_EQ(count_of<Map>(graph), 0);
  EXPECT_EQ(count_of<View>(graph), 2) << "one into channels-last, and one out";
}

TEST(Pipeline, GivesEachTargetItsOwnGraphAndRepeatsNoSharedPass) {
  for (const bool has_composite : {false, true}) {
    Harness h;
    const Value x = h.input({1, 3, 5, 6});
    const Value y = exp(h.dense(has_composite ? channels_first_conv(h, x) : x, 4));
    int runs = 0;
    passes::Pipeline pipeline(h.builder().finish({y}), h.facts(), {},
                              [&](const passes::Pass& pass, const Graph&, const Graph&) {
                                runs += pass.run == passes::fuse_maps ? 1 : 0;
                              });
    for (const passes::Target& target : {passes::Target(), cpu::make_backend("")->target()}) {
      const Graph graph = pipeline.result_for(target);
      EXPECT_EQ(count_of<Conv>(graph), has_composite && target.keeps != nullptr ? 1 : 0);
      EXPECT_EQ(to_string(graph), to_string(h.optimised({y}, target)));
    }
    EXPECT_EQ(runs, has_composite ? 2 : 1);
  }
}

TEST(Passes, DoNotFoldIntoAResultThatIsAlsoUsedElsewhere) {
  Harness h;
  const Value y = h.dense(h.input({3, 4}), 5);
  EXPECT_EQ(count_of<MatMul>(checked(h, concat({y * h.weights({5}), exp(y)}, 1))), 1);
}

TEST(Passes, RecogniseActivationsWrittenInPieces) {
  Harness h;
  const Value x = h.input({7});
  const auto gate = [&](double root) { return call(Function::erf, {x / root}) + 1; };
  EXPECT_EQ(last_node(checked(h, call(Function::sigmoid, {x}) * x)), "map{silu($0)}");
  EXPECT_EQ(last_node(checked(h, x * clip(x + 3, 0, 6) / 6)), "map{hard_swish($0)}");
  EXPECT_EQ(last_node(checked(h, x * gate(std::numbers::sqrt2) * 0.5)), "map{gelu($0)}");
  EXPECT_EQ(last_node(checked(h, (0.5 * x) * gate(std::numbers::sqrt2))), "map{gelu($0)}");
  EXPECT_NE(last_node(checked(h, x * gate(1.41) * 0.5)), "map{gelu($0)}");
}

TEST(Passes, RecogniseNormalisationsWrittenInPieces) {
  Harness h;
  const Value x = h.input({3, 9});
  const auto root = [](const Value& y, int axis) {
    return square_root(mean(y * y, {axis}) + 1e-5);
  };
  const Value centred = x - mean(x, {1});
  EXPECT_EQ(last_node(checked(h, centred / root(centred, 1) * h.weights({9}) + h.weights({9}))),
            "layer_norm");
  EXPECT_EQ(last_node(checked(h, x * (1 / root(x, 1)))), "layer_norm{rms}");
  EXPECT_EQ(count_of<LayerNorm>(checked(h, centred / root(centred, 0))), 0);
}

TEST(Passes, RecogniseAttentionWrittenInPieces) {
  Harness h;
  const Value scores = matmul(h.input({2, 5, 4}), transpose(h.input({2, 6, 4})));
  const Value v = h.input({2, 6, 3});
  EXPECT_EQ(last_node(checked(h, matmul(softmax(scores / 2 + h.input({2, 1, 6}), -1), v))),
            "attention");
  EXPECT_EQ(last_node(checked(h, matmul(softmax(scores, -1), v))), "attention");
  EXPECT_EQ(count_of<Attention>(checked(h, matmul(softmax(scores, 1), v))), 0);
}

TEST(Passes, ComputeHalvesInFloat32AndKeepTheRoundingOfACast) {
  Harness h(0, ElementType::float16);
  const Value x = h.input({64});
  const std::vector<Tensor> inputs{Tensor::copy_of(h.inputs()[0])};
  EXPECT_TRUE(agree(h.interpreted(h.optimised({x * 1e6 / 1e6}, {})), inputs, 0))
      << "1e6 is beyond float16";
  const Value rounded =
      cast(cast(cast(x, ElementType::float32) / 3, ElementType::bfloat16), ElementType::float32);
  EXPECT_TRUE(agree(h.interpreted(h.optimised({rounded}, {})), h.interpreted({rounded}), 0));
}

/// One more value, made from those so far. Some keep the samples apart and some mix them.
Value random_step(Harness& h, const Values& pool) {
  const auto any = [&] {
    return pool[h.between(std::max<int64_t>(std::ssize(pool) - 4, 0), std::ssize(pool) - 1)];
  };
  const Value x = any();
  const Value other = any();
  const int axis =
      static_cast<int>(h.between(h.between(0, 5) == 0 ? 0 : x.rank() / 2, x.rank() - 1));
  const bool is_fixed = x.size(axis).is_constant();
  // clang-format off
  switch (h.between(0, 14)) {
    case 0: return call(Function::tanh, {x});
    case 1: return call(Function::relu, {x});
    case 2: return other.shape() == x.shape() ? x * other : x + reverse(x, axis);
    case 3: return is_fixed ? x * along_axis(h.weights({x.size(axis)}), axis, x.rank()) : -x;
    case 4: case 5: return x.rank() > 1 && x.size(-1).is_constant() ? h.dense(x, h.between(1, 9)) : x + 1;
    case 6: return move_axis(x, axis, static_cast<int>(h.between(0, x.rank() - 1)));
    case 7: return slice(x, axis, 0, ceil_divide(x.size(axis), Size(2)), h.between(1, 2));
    case 8: return concat({x, other.shape() == x.shape() ? other : -x}, axis);
    case 9: return axis > 0 ? flatten(x, axis - 1, axis + 1) : unsqueeze(x, 1);
    case 10: return floor_divide(x.size(axis), Size(2)) * 2 == x.size(axis) ? unflatten(x, axis, {2, floor_divide(x.size(axis), Size(2))}) : x;
    case 11: return x - reduce(Reduction::maximum, x, {axis});
    case 12: return softmax(x, axis);
    case 13: return mean(x, {axis});
    default: return pad(x, axis, 1, 0, 0.5);
  }
  // clang-format on
}

TEST(Passes, KeepTheMeaningOfRandomGraphsWhicheverIsLeftOut) {
  const auto backend = cpu::make_backend("");
  int fused = 0;
  for (int seed = 0; seed < 600; ++seed) {
    Harness h(seed);
    const int64_t samples = h.between(1, 30);
    Values pool{
        h.input({seed % 3 == 0 ? samples : h.symbol(samples), h.between(1, 4), h.between(1, 8)})};
    for (int64_t steps = h.between(1, 10); steps > 0; --steps) pool.push_back(random_step(h, pool));
    Values outputs{pool.back(), pool[h.between(0, std::ssize(pool) - 1)]};
    // An integer output keeps a graph from being fused whole.
    if (seed % 2 == 0) outputs.push_back(h.indices({1}, 2));
    const std::vector<Tensor> expected = h.interpreted(outputs);
    const std::span<const passes::Pass> all = passes::all_passes();
    for (const std::string disabled : {"", all[seed % all.size()].name}) {
      const plan::Plan plan = h.plan(outputs, *backend, {disabled});
      ASSERT_TRUE(agree(h.run(plan), expected, 2e-5))
          << "seed " << seed << " without " << disabled << "\n"
          << to_string(plan.graph);
      fused += plan.whole ? 1 : 0;
    }
  }
  EXPECT_GT(fused, 200);
  EXPECT_LT(fused, 1000);
}

}  // namespace
}  // namespace tenon::testing
