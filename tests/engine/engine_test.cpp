// The C++ interface, on the committed 4-8-3 model. The expected values are ONNX Runtime's.
#include <cfenv>
#include <cmath>
#include <thread>

#include "formats/tensor_file.hpp"
#include "refusal.hpp"
#include "system/byte_source.hpp"
#include "tenon/tenon.hpp"
#include "tensor/scalar.hpp"

namespace tenon {
namespace {

using Inputs = std::array<ConstTensorView, 1>;
using Outputs = std::array<TensorView, 1>;

class Mlp : public ::testing::Test {
 protected:
  void expect_right(const ConstTensorView& y) const {
    EXPECT_EQ(y.shape, expected.shape());
    EXPECT_THAT(to_doubles(y),
                ::testing::Pointwise(::testing::DoubleNear(1e-6), to_doubles(expected)));
  }

  /// The five samples, many times over.
  Tensor repeated(std::int64_t times) const {
    const Tensor copy = Tensor::copy_of({x.data(), x.type(), {times, 5, 4}, {0, 4, 1}});
    return Tensor::copy_of({copy.data(), x.type(), {times * 5, 4}});
  }

  const std::string folder = TENON_SOURCE_DIR "/tests/data/mlp/";
  const std::string path = folder + "model.onnx";
  const Tensor x = formats::read_tensor(folder + "test_data_set_0/input_0.pb").tensor;
  const Tensor expected = formats::read_tensor(folder + "test_data_set_0/output_0.pb").tensor;
  const Engine engine{path};
};

TEST_F(Mlp, DescribesItself) {
  EXPECT_EQ(to_string(engine.inputs().at(0)), "float32[batch, 4]");
  EXPECT_EQ(engine.outputs().at(0).name, "y");
  EXPECT_EQ(engine.metadata().operators.at("Gemm"), 2);
  EXPECT_EQ(engine.metadata().properties.at("purpose"), "test");
  EXPECT_TRUE(engine.plan().fused);
}

TEST_F(Mlp, MatchesOnnxRuntimeOnEveryInstructionSetAndTheInterpreter) {
  for (const std::string& isa : available_isas())
    expect_right(Engine(path, {.isa = isa}).run(Inputs{x})[0]);
  expect_right(Engine(path, {.device = "reference"}).run(Inputs{x})[0]);
}

TEST_F(Mlp, FollowsEachChangeBetweenCallsOnOneSample) {
  Context context = engine.context();
  const Tensor y(expected.type(), expected.shape());
  const Tensor columns = Tensor::copy_of({x.data(), x.type(), {4, 5}, {1, 4}});
  float* results = y.values<float>().data();
  for (const int64_t i : {0, 1, 2, 3, 4}) {
    // The third is strided, between calls that differ only in their addresses.
    const ConstTensorView sample =
        i == 2 ? ConstTensorView(&columns.values<float>()[i], {1, 4}, {1, 5})
               : ConstTensorView(&x.values<float>()[4 * i], {1, 4});
    context.run(Inputs{sample}, Outputs{TensorView(results + 3 * i, {1, 3})});
  }
  expect_right(y);
  const Inputs first{ConstTensorView(x.data(), x.type(), {1, 4})};
  EXPECT_THROW(context.run(first, Outputs{TensorView(nullptr, y.type(), {1, 3})}), Error);
  context.run(first, Outputs{TensorView(results, {1, 3})});
  EXPECT_THROW(context.run(first, Outputs{TensorView(results, {1, 2}, {3, 1})}), Error);
}

TEST_F(Mlp, RunsByNameFromBytesAndInAContextThatOutlivesItsEngine) {
  const std::map<std::string, ConstTensorView> named{{"x", x}};
  expect_right(engine.run(named).at("y"));
  const std::string bytes = read_file(path);
  Context context = Engine::from_bytes(std::as_bytes(std::span(bytes))).context();
  expect_right(context.run(Inputs{x})[0]);
}

TEST_F(Mlp, ReadsAndWritesStridedViewsAndNothingBetweenTheirElements) {
  const Tensor columns = Tensor::copy_of({x.data(), x.type(), {4, 5}, {1, 4}});
  std::vector<float> wide(40, 99);
  const TensorView y(&wide[33], {5, 3}, {-8, 2});
  engine.run(Inputs{{{columns.data(), x.type(), {5, 4}, {1, 5}}}}, Outputs{y});
  expect_right(y);
  EXPECT_EQ(std::count(wide.begin(), wide.end(), 99), 25);
}

TEST_F(Mlp, AnEmptyBatchGivesAnEmptyResult) {
  EXPECT_EQ(engine.run(Inputs{{{nullptr, x.type(), {0, 4}}}})[0].shape(), (Dims{0, 3}));
}

TEST_F(Mlp, RefusesWrongArgumentsAndWorksAfterwards) {
  Context context = engine.context();
  EXPECT_REFUSAL(engine.input_index("z"), "\"z\"");
  EXPECT_REFUSAL(context.run({}), "input");
  EXPECT_REFUSAL(context.run(Inputs{expected}), "[5, 3]");
  EXPECT_REFUSAL(context.run(Inputs{{{x.data(), ElementType::int32, {5, 4}}}}), "int32");
  EXPECT_REFUSAL(context.run(Inputs{x}, Outputs{Tensor(x.type(), {4, 3}).view()}), "[4, 3]");
  expect_right(context.run(Inputs{x})[0]);
}

TEST_F(Mlp, ServesManyThreadsAtOnce) {
  const Engine shared(path, {.threads = 2});
  std::vector<std::jthread> threads;
  for (int i = 1; i <= 4; ++i) {
    threads.emplace_back([&, batch = repeated(i * 2000)] {
      for (int run = 0; run < 10; ++run) {
        const Tensor y = shared.run(Inputs{batch})[0];
        expect_right({y.values<float>().last(15).data(), {5, 3}});
      }
    });
  }
}

TEST_F(Mlp, GivesItsParallelWorkToTheHostsExecutor) {
  int calls = 0;
  const Executor in_turn = [&](int count, const std::function<void(int)>& work) {
    for (int i = 0; i < count; ++i, ++calls) work(i);
  };
  const Tensor y =
      Engine(path, {.threads = 3, .executor = in_turn}).run(Inputs{repeated(40000)})[0];
  expect_right({y.values<float>().last(15).data(), {5, 3}});
  EXPECT_GT(calls, 0);
}

TEST_F(Mlp, NeitherTrapsNorChangesTheHostsFloatingPointState) {
  const Tensor plain = engine.run(Inputs{x})[0];
  const std::array<float, 4> infinite{INFINITY, -INFINITY, INFINITY, INFINITY};
  std::fenv_t saved;
  std::feholdexcept(&saved);
  std::fesetround(FE_UPWARD);
#ifdef __GLIBC__
  feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
#endif
  const Tensor rounded = engine.run(Inputs{x})[0];
  const Tensor undefined = engine.run(Inputs{{{infinite.data(), {1, 4}}}})[0];
  const int rounding = std::fegetround();
  const int flags = std::fetestexcept(FE_INVALID | FE_OVERFLOW);
  std::fesetenv(&saved);

  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(flags, 0);
  EXPECT_EQ(to_doubles(rounded), to_doubles(plain));
  EXPECT_TRUE(std::isnan(undefined.values<float>()[0]));
}

}  // namespace
}  // namespace tenon
