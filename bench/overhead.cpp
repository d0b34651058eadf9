// tenon-overhead MODEL: what a prepared Context's run costs beyond its plan's steps, as JSON. The
// model takes one token.
#include <algorithm>
#include <chrono>
#include <iostream>

#include "backends/cpu/backend.hpp"
#include "lowering/stage.hpp"
#include "onnx/reader.hpp"
#include "plan/execution.hpp"
#include "tenon/tenon.hpp"

namespace {

using namespace tenon;

double seconds_a_call(FunctionRef<void()> call) {
  constexpr int calls = 20;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

void measure(const std::string& path) {
  std::array<float, 16> row{};
  const TensorView input(row.data(), {1, 16});
  const std::array<ConstTensorView, 1> inputs{input};
  const Engine engine(path);
  engine.wait_until_prepared();
  Context context = engine.context();
  const Tensor result = engine.run(inputs)[0];
  const std::span<const TensorView> outputs(&result.view(), 1);

  const auto model = std::make_shared<const onnx::Model>(onnx::read_model(path));
  lowering::Stage stage = lowering::lower_stage(lowering::begin_lowering(model), nullptr);
  const auto optimise = [&](const passes::Target& target) {
    return passes::optimise(stage.graph, stage.facts, target, {});
  };
  const auto backend = cpu::make_backend("");
  prepare::Store store({.background = false});
  plan::Plan plan = plan::make_plan(stage.graph, optimise, *backend, store);
  for (plan::Step& step : plan.steps) step.weights = nullptr;
  plan::Execution bare(plan);
  Workers workers(1);
  plan::Resources resources{workers};
  Scratch arena;
  const std::vector<std::int64_t> symbols(stage.facts.symbol_count(), 1);

  std::vector<double> extras(2001);
  for (double& extra : extras) {
    extra = seconds_a_call([&] { context.run(inputs, outputs); }) - seconds_a_call([&] {
              bare.run(symbols, {&input, 1}, outputs, arena, resources);
            });
  }
  std::ranges::sort(extras);
  std::cout << formatted("{{\"steps\": {}, \"extra_seconds\": {}}}\n", plan.steps.size(),
                         extras[extras.size() / 2]);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 2) fail_input("usage: tenon-overhead MODEL");
    measure(arguments[1]);
  } catch (const Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
