#include "backends/cpu/backend.hpp"

#include "base/strided.hpp"
#include "ir/interpreter.hpp"

namespace tenon::cpu {
namespace {

class Generic final : public plan::Kernel {
 public:
  explicit Generic(ir::Node node) : node_(std::move(node)) {}
  std::string name() const override { return "generic"; }
  void run(const plan::Launch& launch) const override {
    ir::evaluate(node_, launch.symbols, launch.operands, launch.results[0]);
  }

 private:
  ir::Node node_;
};

class Copy final : public plan::Kernel {
 public:
  std::string name() const override { return "copy"; }
  void run(const plan::Launch& launch) const override {
    copy_elements(launch.operands[0], launch.results[0]);
  }
};

class Backend final : public plan::Backend {
 public:
  std::string description() const override { return "scalar"; }
  std::optional<plan::WholeGraph> compile_whole(const ir::Graph& /*graph*/,
                                                plan::Optimiser /*optimise*/,
                                                prepare::Store& /*store*/) const override {
    return std::nullopt;
  }
  passes::Target target() const override { return {nullptr, true}; }
  plan::Choice choose(const ir::Graph& graph, ir::NodeId id,
                      prepare::Store& /*store*/) const override {
    return {std::make_unique<Generic>(graph[id])};
  }
  std::unique_ptr<plan::Kernel> copy() const override { return std::make_unique<Copy>(); }
};

}  // namespace

std::vector<std::string> available_isas() { return {"scalar"}; }
std::unique_ptr<plan::Backend> make_backend(const std::string& /*isa*/) {
  return std::make_unique<Backend>();
}
std::pair<double, double> measure_limits(const std::string& /*isa*/, Workers& /*workers*/) {
  fail_unsupported("this build cannot measure the machine");
}

}  // namespace tenon::cpu
