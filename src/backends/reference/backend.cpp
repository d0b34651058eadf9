#include "backends/reference/backend.hpp"

#include "ir/interpreter.hpp"
#include "ir/verifier.hpp"
#include "tensor/strided.hpp"

namespace tenon::reference {
namespace {

class InterpretGraph final : public plan::Kernel {
 public:
  explicit InterpretGraph(ir::Graph graph) : graph_(std::move(graph)) {}

  std::string name() const override { return "interpreter"; }

  void run(const plan::Launch& launch) const override {
    const std::vector<Tensor> results = ir::interpret(graph_, launch.symbols, launch.operands);
    for (size_t i = 0; i < results.size(); ++i) copy_elements(results[i], launch.results[i]);
  }

 private:
  ir::Graph graph_;
};

class Backend final : public plan::Backend {
 public:
  std::string description() const override { return "interpreter"; }

  std::optional<plan::WholeGraph> compile_whole(const ir::Graph& graph,
                                                plan::Optimiser /*optimise*/,
                                                prepare::Store& /*store*/) const override {
    // Widening is part of what a 16-bit model means here, and it needs no fact about sizes.
    ir::verify(graph);
    ir::Facts facts;
    const ir::Graph wide = passes::widen_halves(graph, facts, {});
    return plan::WholeGraph{wide, std::make_unique<InterpretGraph>(wide)};
  }

  // It takes every graph whole, so it is never asked for steps.
  passes::Target target() const override { return {}; }
  plan::Choice choose(const ir::Graph& /*graph*/, ir::NodeId /*id*/,
                      prepare::Store& /*store*/) const override {
    return {};
  }
  std::unique_ptr<plan::Kernel> copy() const override { return nullptr; }
};

}  // namespace

std::unique_ptr<plan::Backend> make_backend() { return std::make_unique<Backend>(); }

}  // namespace tenon::reference
