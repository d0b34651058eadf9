// The fused per-sample kernel on a GPU.
#include <gmock/gmock.h>

#include "cuda/gpu_test.hpp"
#include "graph_harness.hpp"
#include "tensor/strided.hpp"

namespace tenon::testing {
namespace {

using ::testing::HasSubstr;
using Network = Values (*)(Harness& h, const Value& x);

constexpr ElementType float32 = ElementType::float32;
constexpr ElementType float64 = ElementType::float64;
constexpr float infinity = std::numeric_limits<float>::infinity();

Value apply(Function function, const Value& x) { return call(function, {x}); }
Value relu(const Value& x) { return apply(Function::relu, x); }

Values tiny(Harness& h, const Value& x) {
  return {h.dense(apply(Function::tanh, h.dense(x, 7)), 3)};
}

/// Odd layers, and all that may stand between them.
Values gated(Harness& h, const Value& x) {
  const Values parts = split(h.dense(x - h.weights({x.size(1)}), 70), 1, {32, 19, 19});
  const Value gate = parts[1] * apply(Function::sigmoid, parts[2]);
  const Value normal = layer_norm(parts[0], h.weights({32}), h.weights({32}), 1e-5);
  const Value next = parts[0] + call(Function::elu, {h.dense(normal, 32), 1}) * slice(x, 1, 2, 1);
  const Value joined = concat({slice(x, 1, 4, 3, -2), next, gate}, 1);
  return {softmax(h.dense(joined, 10), 1), h.dense(apply(Function::tanh, next), 1),
          concat({gate, parts[2]}, 1)};
}

/// Its weights outgrow shared memory, and a layer has more neurons than registers hold.
Values large(Harness& h, const Value& x) {
  return {h.dense(apply(Function::gelu, h.dense(relu(h.dense(x, 170)), 40)), 12)};
}

/// In float32 its error comes from the products alone.
Values deep(Harness& h, const Value& x) {
  Value y = x;
  for (int layer = 0; layer < 8; ++layer) y = relu(matmul(y, h.weights({y.size(1), 24}, 4)));
  return {y};
}

/// Each block has its own weights and scales, and reads the input too. Two vectors and a sum pass
/// from block to block, and one vector from the middle reaches an output.
Values stacked(Harness& h, const Value& x) {
  Value state = h.dense(x, 24);
  Value memory = h.dense(apply(Function::tanh, state), 24);
  Value total = reduce(ir::Reduction::sum, state, {1});
  Value middle = state;
  for (int block = 0; block < 9; ++block) {
    const Value normal = layer_norm(state, h.weights({24}), h.weights({24}), 1e-5);
    const Value change = h.dense(apply(Function::tanh, h.dense(normal + memory, 40)), 24);
    memory = apply(Function::tanh, state * total) + h.dense(x, 24);
    state = state + change;
    total = reduce(ir::Reduction::sum, apply(Function::sigmoid, change), {1}) * 0.05;
    if (block == 4) middle = apply(Function::tanh, state);
  }
  return {state + memory * total, middle};
}

/// Between them its layers have strips that are unrolled, in pairs and one at a time.
Values wide(Harness& h, const Value& x) {
  Value y = x;
  for (const int neurons : {72, 200, 90, 184}) y = apply(Function::tanh, h.dense(y, neurons));
  return {h.dense(y, 45)};
}

/// No two layers are alike. A vector, a mask and an output from its start are read at its end, as
/// is the input.
Values lengthy(Harness& h, const Value& x) {
  const Value start = h.dense(x, 12);
  const Value early = apply(Function::sigmoid, h.dense(start, 12));
  const Value mask = call(Function::less, {start, early});
  Value y = start;
  for (int layer = 0; layer < 40; ++layer) {
    // At this scale a signal neither dies away nor turns to chaos.
    const Value matrix = h.weights({y.size(1), 13 + layer * 7 % 41}, y.size(1).constant_term() / 3);
    y = apply(Function::sin, matmul(y, matrix));
  }
  return {call(Function::select, {mask, h.dense(y, 12) * early, start + h.dense(x, 12)}), early};
}

class GpuFused : public GpuTest {
 protected:
  static Tensor samples(int64_t count, int64_t features, ElementType type = ElementType::float32) {
    Harness source(1, type);
    source.input({count, features});
    return Tensor::copy_of(source.inputs()[0]);
  }

  /// A network with the same weights each time.
  struct Trial {
    Trial(Network network, const Tensor& x, const std::string& precision = "model")
        : h(0, x.type()),
          backend(backends::make_backend({.device = "cuda", .precision = precision})),
          outputs(network(h, h.input({h.symbol(x.shape()[0]), x.shape()[1]}, x))),
          plan(h.plan(outputs, *backend)) {}

    std::string settings() const { return plan.whole ? plan.whole->settings() : "not fused"; }
    std::vector<Tensor> results() const { return h.run(plan, 1, backend->make_queue().get()); }
    std::vector<Tensor> expected() const { return h.interpreted(outputs); }

    Harness h;
    std::unique_ptr<plan::Backend> backend;
    Values outputs;
    plan::Plan plan;
  };

  static bool has_tensor_cores() {
    return Trial(deep, samples(1, 24)).settings().find("tensor cores") != std::string::npos;
  }

  /// The root mean square of the difference, over that of the exact values.
  static double error_of(const Tensor& actual, const Tensor& exact) {
    const std::vector<double> got = to_doubles(actual);
    const std::vector<double> wanted = to_doubles(exact);
    double errors = 0;
    double squares = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      errors += (got[i] - wanted[i]) * (got[i] - wanted[i]);
      squares += wanted[i] * wanted[i];
    }
    return std::sqrt(errors / squares);
  }
};

TEST_F(GpuFused, RunsTinyNetworksWithAThreadASample) {
  for (const auto& [type, tolerance] : {std::pair{float32, 1e-6}, {float64, 1e-13}}) {
    const Trial run(tiny, samples(1001, 4, type));
    EXPECT_THAT(run.settings(), HasSubstr("a sample for each thread"));
    EXPECT_TRUE(agree(run.results(), run.expected(), tolerance));
  }
}

TEST_F(GpuFused, RunsNarrowLayersOnTensorCores) {
  const Network narrow = [](Harness& h, const Value& x) -> Values {
    return {h.dense(relu(h.dense(relu(h.dense(x, 21)), 21)), 5)};
  };
  const Trial run(narrow, samples(67, 7));
  EXPECT_THAT(run.settings(), HasSubstr(has_tensor_cores() ? "tensor cores" : "each thread"));
  EXPECT_TRUE(agree(run.results(), run.expected(), 2e-6));
}

TEST_F(GpuFused, KeepsEveryDigitOfDoublesOnTensorCoresAtAnyPrecision) {
  for (const auto& [network, features] : {std::pair{&gated, 21}, {large, 180}, {deep, 24}}) {
    const Trial run(network, samples(35, features, float64), features == 24 ? "fp16" : "model");
    EXPECT_THAT(run.settings(), HasSubstr(has_tensor_cores() ? "in float64" : "each thread"));
    EXPECT_TRUE(agree(run.results(), run.expected(), 1e-13)) << features;
  }
}

TEST_F(GpuFused, GivesEachRepeatedBlockItsOwnWeights) {
  for (const auto& [type, tolerance] : {std::pair{float32, 1e-5}, {float64, 1e-13}}) {
    const Trial run(stacked, samples(19, 11, type));
    EXPECT_THAT(run.settings(), HasSubstr(has_tensor_cores() ? "tensor cores" : "each thread"));
    EXPECT_TRUE(agree(run.results(), run.expected(), tolerance));
  }
}

TEST_F(GpuFused, RunsWideLayersOfSeveralPanels) {
  const Trial run(wide, samples(67, 230));
  EXPECT_THAT(run.settings(), HasSubstr(has_tensor_cores() ? "streamed" : "each thread"));
  EXPECT_TRUE(agree(run.results(), run.expected(), 2e-6));
}

TEST_F(GpuFused, RunsALongNetworkInStages) {
  for (const auto& [type, tolerance] : {std::pair{float32, 1e-5}, {float64, 1e-13}}) {
    const Trial run(lengthy, samples(is_stand_in() ? 37 : 10'007, 9, type));
    EXPECT_THAT(run.settings(), ::testing::ContainsRegex("then.*then"));
    EXPECT_TRUE(agree(run.results(), run.expected(), tolerance));
  }
}

TEST_F(GpuFused, CutsManyLongFormulasIntoStagesAtALesserPrecision) {
  if (!has_tensor_cores()) GTEST_SKIP() << "this GPU computes in float32 whatever is asked";
  const Network network = [](Harness& h, const Value& x) -> Values {
    Value y = x;
    for (const int neurons : {150, 161, 130, 177}) y = apply(Function::gelu, h.dense(y, neurons));
    return {h.dense(y, 5)};
  };
  const Tensor x = samples(is_stand_in() ? 19 : 10'007, 9);
  EXPECT_THAT(Trial(network, x).settings(), ::testing::Not(HasSubstr("then")));
  const Trial run(network, x, "fp16");
  EXPECT_THAT(run.settings(), HasSubstr("then"));
  EXPECT_LT(error_of(run.results()[0], run.expected()[0]), 0x1p-9);
}

TEST_F(GpuFused, AddsAFewTermsAsAPlainLoopDoes) {
  const Network shallow = [](Harness& h, const Value& x) -> Values {
    return {h.dense(relu(h.dense(x, 8)), 171)};
  };
  for (const int features : {1, 3, 8}) {
    Trial run(shallow, samples(45, features));
    EXPECT_THAT(run.settings(), HasSubstr(has_tensor_cores() ? "tensor cores" : "each thread"));
    EXPECT_TRUE(
        agree(run.results(), run.h.run(run.h.plan(run.outputs, *cpu::make_backend(""))), 0));
  }
}

TEST_F(GpuFused, WritesRowsAtEveryAlignmentAndNothingBetweenThem) {
  const Network outputs = [](Harness& h, const Value& x) -> Values {
    return {h.dense(x, 9), h.dense(x, 21), h.dense(x, 32), h.dense(x, 45)};
  };
  constexpr int64_t count = 21;
  constexpr double untouched = 77;
  for (const ElementType type : {float32, float64}) {
    const Tensor x = samples(count, 12, type);
    const Trial run(outputs, x);
    const std::vector<Tensor> expected = run.results();
    EXPECT_TRUE(agree(expected, run.expected(), type == float32 ? 2e-6 : 1e-13));

    const auto queue = run.backend->make_queue();
    const plan::QueueScope scope(queue.get(), std::nullopt);
    Workers workers(1);
    const auto copy_into = [&](Tensor target, const Tensor& source) {
      queue->copy(source.view(), target.view(), workers);
      return target;
    };
    const auto upload = [&](const Tensor& source) {
      return copy_into(queue->make_result(type, source.shape()), source);
    };
    // Rows of 51 start at every place in a sector.
    const Dims shape{count + 2, 51};
    const std::vector<double> background(element_count(shape), untouched);
    const auto inside = [](const Tensor& frame, const Tensor& output) {
      return narrowed(narrowed(frame.view(), 0, 1, count), 1, 3, output.shape()[1]);
    };
    std::vector<Tensor> frames;
    std::vector<TensorView> views;
    for (const Tensor& output : expected) {
      frames.push_back(upload(tensor_of_reals(type, shape, background)));
      views.push_back(inside(frames.back(), output));
    }
    const Tensor input = upload(x);
    plan::Resources resources{workers, queue.get()};
    Scratch arena(queue.get());
    queue->make_runnable(run.plan)->run(std::array{count}, std::array{input.view()}, views, arena,
                                        resources);
    for (size_t i = 0; i < expected.size(); ++i) {
      const Tensor frame = copy_into(Tensor(type, shape), frames[i]);
      EXPECT_TRUE(agree({Tensor::copy_of(inside(frame, expected[i]))}, {expected[i]}, 0));
      EXPECT_EQ(std::ranges::count(to_doubles(frame), untouched),
                element_count(shape) - element_count(expected[i].shape()));
    }
  }
}

TEST_F(GpuFused, RunsBranchesAndNormalisationsBetweenOddLayers) {
  const Trial run(gated, samples(67, 21));
  EXPECT_THAT(run.settings(), HasSubstr(has_tensor_cores() ? "in shared memory" : "each thread"));
  EXPECT_TRUE(agree(run.results(), run.expected(), 2e-6));
}

TEST_F(GpuFused, TakesAConstantMask) {
  const auto masked = [](Harness& h, const Value& x) -> Values {
    return {select(h.weights({5}) < 0, h.dense(x, 5), 2)};
  };
  const Trial run(masked, samples(9, 4));
  EXPECT_THAT(run.settings(), HasSubstr("a sample for each thread"));
  EXPECT_TRUE(agree(run.results(), run.expected(), 1e-6));
}

TEST_F(GpuFused, StreamsWeightsThatDoNotFit) {
  const Trial run(large, samples(35, 180));
  EXPECT_THAT(run.settings(), HasSubstr(has_tensor_cores() ? "streamed" : "each thread"));
  EXPECT_TRUE(agree(run.results(), run.expected(), 2e-6));
}

TEST_F(GpuFused, GivesASampleTheSameBitsInAnyBatchAtAnyPlace) {
  for (const auto& [network, features, type] : {std::tuple{&tiny, 4, float32},
                                                {gated, 21, float32},
                                                {gated, 21, float64},
                                                {large, 180, float32}}) {
    // On a real GPU each block takes several turns.
    const int64_t count = is_stand_in() ? 45 : 1'000'003;
    const Tensor x = samples(count, features, type);
    const Tensor all = Trial(network, x).results()[0];
    for (const int64_t length : {1, 19}) {
      const auto part = [&](const Tensor& tensor) {
        return Tensor::copy_of(narrowed(tensor.view(), 0, count - length - 5, length));
      };
      EXPECT_TRUE(agree(Trial(network, part(x)).results(), {part(all)}, 0)) << features;
    }
  }
}

TEST_F(GpuFused, GivesTheSameBitsForAnyStrides) {
  constexpr int64_t count = 37;
  const Tensor x = samples(count, 21);
  const Trial run(gated, x);
  const std::vector<Tensor> expected = run.results();

  // The input is reversed, and all have each feature's samples together.
  const auto queue = run.backend->make_queue();
  const plan::QueueScope scope(queue.get(), std::nullopt);
  Workers workers(1);
  const auto transposed = [](TensorView view) {
    std::swap(view.shape[0], view.shape[1]);
    std::swap(view.strides[0], view.strides[1]);
    return view;
  };
  const auto reversed = [](TensorView view) {
    view = advanced(view, (count - 1) * view.strides[0]);
    view.strides[0] = -view.strides[0];
    return view;
  };
  const Tensor stored = queue->make_result(x.type(), {21, count});
  queue->copy(transposed(reversed(x.view())), stored.view(), workers);
  const TensorView input = reversed(transposed(stored.view()));
  std::vector<Tensor> results;
  std::vector<TensorView> views;
  for (const Tensor& output : expected) {
    results.push_back(queue->make_result(x.type(), {output.shape()[1], count}));
    views.push_back(transposed(results.back().view()));
  }
  plan::Resources resources{workers, queue.get()};
  Scratch arena(queue.get());
  queue->make_runnable(run.plan)->run(std::array{count}, {&input, 1}, views, arena, resources);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tensor result(x.type(), expected[i].shape());
    queue->copy(views[i], result.view(), workers);
    EXPECT_TRUE(agree({result}, {expected[i]}, 0));
  }
}

TEST_F(GpuFused, HasAtMostTwiceTheErrorOfPlainFloat32) {
  const Tensor x = samples(64, 24);
  Trial run(deep, x);
  // The weights are the same floats, in a graph that keeps every digit.
  Harness wide;
  Value y = cast(wide.input({64, 24}, x), ElementType::float64);
  Harness weights;
  for (int layer = 0; layer < 8; ++layer) {
    const Value matrix = weights.weights({24, 24}, 4);
    const Tensor values = weights.interpreted({matrix})[0];
    y = relu(matmul(y, cast(wide.builder().constant(values), ElementType::float64)));
  }
  const Tensor exact = wide.interpreted({y})[0];
  const double plain =
      error_of(run.h.run(run.h.plan(run.outputs, *cpu::make_backend("")))[0], exact);
  EXPECT_LT(plain, 1e-6);
  EXPECT_LT(error_of(run.results()[0], exact), 2 * plain);
}

TEST_F(GpuFused, LetsNaNAndInfinityThroughTheSplit) {
  const Network layer = [](Harness& h, const Value& x) -> Values {
    const Tensor weights = samples(21, 35);
    for (float& weight : weights.values<float>().first(35)) weight *= 1e6F;
    weights.values<float>()[2] = 0;
    weights.values<float>()[3] = 1;  // It has no low part.
    weights.values<float>()[35 * 7 + 5] = -infinity;
    return {matmul(x, h.builder().constant(weights))};
  };
  const Tensor x = samples(9, 21);
  const auto at = [&](int sample, int feature) -> float& {
    return x.values<float>()[21 * sample + feature];
  };
  for (int sample = 0; sample < 9; ++sample) at(sample, 0) *= 1e-6F;
  at(1, 0) = infinity;
  at(2, 20) = -infinity;
  at(3, 20) = std::numeric_limits<float>::quiet_NaN();
  at(4, 5) = at(4, 6) = infinity;
  at(5, 7) = infinity;
  at(6, 7) = 0;
  at(7, 9) = std::numeric_limits<float>::max();
  const Trial run(layer, x);
  EXPECT_TRUE(agree(run.results(), run.expected(), 2e-6));
}

TEST_F(GpuFused, HasActivationsThatAreRightToAFewUnitsInTheLastPlace) {
  static constexpr std::array functions{Function::tanh, Function::erf,      Function::sigmoid,
                                        Function::silu, Function::softplus, Function::mish,
                                        Function::exp,  Function::gelu_tanh};
  const Network all = [](Harness& /*h*/, const Value& x) {
    Values results{call(Function::elu, {x, 1})};
    for (const Function function : functions) results.push_back(apply(function, x));
    return results;
  };
  std::vector<double> points{0, 1e30, -1e30, infinity, std::nan("")};
  for (int i = -1800; i < 200; ++i)
    points.insert(points.end(), {std::exp2(i / 90.0), -std::exp2(i / 90.0)});
  for (const auto& [type, unit] : {std::pair{float32, 0x1p-23}, {float64, 0x1p-52}}) {
    const Trial run(all, tensor_of_reals(type, {std::ssize(points), 1}, points));
    ASSERT_THAT(run.settings(), HasSubstr("each thread"));
    const std::vector<Tensor> results = run.results();
    const std::vector<Tensor> expected = run.expected();
    EXPECT_TRUE(agree(results, expected, 8 * unit));
    for (size_t f = 0; f < results.size(); ++f) {
      const std::vector<double> got = to_doubles(results[f]);
      const std::vector<double> wanted = to_doubles(expected[f]);
      for (size_t i = 5; i < points.size(); ++i) {
        // Half a unit in the argument of an exponential is this many in its result.
        const double units = 5 + std::pow(std::abs(points[i]), f == functions.size() ? 3 : 1);
        ASSERT_NEAR(got[i], wanted[i], units * unit * std::abs(wanted[i]))
            << "result " << f << " at " << points[i];
      }
    }
  }
}

TEST_F(GpuFused, KeepsTheDigitsOfALesserPrecisionAndNoMore) {
  if (!has_tensor_cores()) GTEST_SKIP() << "this GPU computes in float32 whatever is asked";
  const Network network = [](Harness& h, const Value& x) -> Values {
    return {h.dense(apply(Function::tanh, h.dense(x, 37)), 18)};
  };
  for (const auto& [precision, unit] :
       {std::pair{"tf32", 0x1p-11}, {"fp16", 0x1p-11}, {"bf16", 0x1p-8}}) {
    const Trial run(network, samples(33, 22), precision);
    const double error = error_of(run.results()[0], run.expected()[0]);
    EXPECT_LT(error, 2 * unit) << precision;
    EXPECT_GT(error, unit / 8) << precision;
  }
}

TEST_F(GpuFused, LeavesHeavyLayersAndLongRowsToOtherKernels) {
  const Network heavy = [](Harness& h, const Value& x) -> Values { return {h.dense(x, 700)}; };
  const Network row = [](Harness& /*h*/, const Value& x) -> Values { return {softmax(x, 1)}; };
  EXPECT_EQ(Trial(heavy, samples(2, 700)).settings(), "not fused");
  EXPECT_EQ(Trial(row, samples(2, 700)).settings(), "not fused");
}

}  // namespace
}  // namespace tenon::testing
