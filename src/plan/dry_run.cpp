#include "plan/dry_run.hpp"

#include "ir/interpreter.hpp"
#include "plan/plan.hpp"
#include "tensor/strided.hpp"

namespace tenon::plan {
namespace {

class DryRun final : public Runnable {
 public:
  DryRun(const ir::Graph& graph, std::unique_ptr<Runnable> launches)
      : graph_(graph), launches_(std::move(launches)) {}

  void run(ir::Symbols symbols, std::span<const TensorView> inputs,
           std::span<const TensorView> outputs, Scratch& arena, Resources& resources) override {
    launches_->run(symbols, inputs, outputs, arena, resources);
    if (std::ranges::count(outputs, nullptr, &TensorView::data) == std::ssize(outputs)) return;
    const std::vector<Tensor> results = ir::interpret(graph_, symbols, inputs);
    for (size_t i = 0; i < results.size(); ++i) copy_elements(results[i], outputs[i]);
  }

 private:
  const ir::Graph& graph_;
  std::unique_ptr<Runnable> launches_;
};

}  // namespace

std::unique_ptr<Runnable> dry_run(const Plan& plan, std::unique_ptr<Runnable> launches) {
  return std::make_unique<DryRun>(plan.graph, std::move(launches));
}

}  // namespace tenon::plan
