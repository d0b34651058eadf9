#include "backends/cpu/backend.hpp"

#include <chrono>

#include "backends/cpu/fused/kernel.hpp"
#include "backends/cpu/kernels.hpp"
#include "ir/interpreter.hpp"
#include "ir/printer.hpp"

namespace tenon::cpu {
namespace {

/// In order of preference.
constexpr std::array choosers{
    choose_map,       choose_matmul, choose_depthwise_or_pool, choose_winograd,
    choose_conv,      choose_reduce, choose_softmax_or_norm,   choose_search_or_sort,
    choose_attention, choose_gather, choose_scatter,           choose_resample,
    choose_forest};

/// The composites that one of the choosers takes.
bool keeps(const ir::Graph& graph, const ir::Node& node) {
  if (node.type.element != ElementType::float32) return false;
  if (const auto* pool = node.as<ir::Pool>())
    return !pool->windows.empty() && pool->windows.size() <= 2;
  if (const auto* forest = node.as<ir::Forest>()) {
    return forest->combine != ir::Reduction::product && graph[node.operands[2]].is_constant();
  }
  if (!node.is<ir::Conv>()) return true;
  const ir::Node& weights = graph[node.operands[1]];
  return weights.is_constant() && product(weights.type.shape) != 0 &&
         !node.as<ir::Conv>()->windows.empty();
}

/// For the types and the primitives that have no tuned kernel.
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

class Backend final : public plan::Backend {
 public:
  explicit Backend(const Isa& isa) : isa_(isa) {}

  std::string description() const override { return isa_.name; }

  std::optional<plan::WholeGraph> compile_whole(const ir::Graph& graph, plan::Optimiser optimise,
                                                prepare::Store& store) const override {
    return fuse_samples(isa_, graph, optimise, store);
  }

  passes::Target target() const override { return {keeps, true}; }

  Choice choose(const ir::Graph& graph, ir::NodeId id, prepare::Store& store) const override {
    const Request request{isa_, graph, graph[id], store};
    for (const auto chooser : choosers) {
      if (auto choice = chooser(request)) return std::move(*choice);
    }
    return {std::make_unique<Interpreted>(graph[id])};
  }

  std::unique_ptr<plan::Kernel> copy() const override { return make_copy(isa_); }

 private:
  const Isa& isa_;
};

const Isa& find_isa(const std::string& name) {
  for (const Isa& isa : usable_isas()) {
    if (name.empty() || isa.name == name) return isa;
  }
  fail_input("the instruction set {} is not available here; those that are: {}", in_quotes(name),
             joined(available_isas()));
}

/// The best rate of a few rounds, in which each worker does `work` and returns its amount.
double best_rate(Workers& workers, FunctionRef<double(int64_t share)> work) {
  double best = 0;
  for (int round = 0; round < 8; ++round) {
    std::vector<double> amounts(workers.count());
    const auto start = std::chrono::steady_clock::now();
    workers.parallel_for(workers.count(),
                         [&](int64_t share, int /*worker*/) { amounts[share] = work(share); });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, amounts[0] * workers.count() / elapsed.count());
  }
  return best;
}

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Isa& isa : usable_isas()) names.push_back(isa.name);
  return names;
}

std::unique_ptr<plan::Backend> make_backend(const std::string& isa) {
  return std::make_unique<Backend>(find_isa(isa));
}

std::pair<double, double> measure_limits(const std::string& isa, Workers& workers) {
  const GraphRoutines& routines = find_isa(isa).graph;
  const double operations =
      best_rate(workers, [&](int64_t /*share*/) { return routines.saturate(2'000'000); });
  const int64_t bytes = (int64_t{64} << 20) / workers.count();
  const std::vector<char> source(bytes * workers.count(), 1);
  std::vector<char> target(source.size());
  const double copied = best_rate(workers, [&](int64_t share) {
    std::copy_n(source.begin() + share * bytes, bytes, target.begin() + share * bytes);
    return 2.0 * static_cast<double>(bytes * target[share * bytes]);
  });
  return {operations, copied};
}

}  // namespace tenon::cpu
