// The interpreter as a kernel, for the small tensors of sizes that a plan computes.
#include "backends/cpu/kernels.hpp"
#include "ir/interpreter.hpp"
#include "ir/printer.hpp"

namespace tenon::cpu {
namespace {

class Interpreted final : public plan::Kernel {
 public:
  explicit Interpreted(ir::Node node) : node_(std::move(node)) {}

  std::string name() const override { return "generic"; }
  std::string settings() const override { return to_string(node_.primitive); }
  void run(const Launch& launch) const override {
    ir::evaluate(node_, launch.symbols, launch.operands, launch.results[0]);
  }

 private:
  ir::Node node_;
};

}  // namespace

std::optional<Choice> choose_generic(const Request& request) {
  return Choice{std::make_unique<Interpreted>(request.node)};
}

}  // namespace tenon::cpu
