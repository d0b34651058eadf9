#include "plan/plan.hpp"

#include "ir/printer.hpp"
#include "plan/planner.hpp"
#include "sample/independence.hpp"

namespace tenon::plan {
namespace {

using namespace ir;

std::optional<Slicing> find_slicing(const Graph& graph) {
  const sample::Independence proof = sample::prove_independence(graph);
  const std::optional<int> symbol = proof.samples.as_symbol();
  if (!symbol || !proof.obstacles.empty()) return std::nullopt;
  Slicing slicing{*symbol};
  for (const NodeId id : graph.inputs) slicing.input_axes.push_back(proof.axes[id].axis);
  for (const NodeId id : graph.outputs) {
    if (graph[id].type.shape[proof.axes[id].axis] != proof.samples) return std::nullopt;
    slicing.output_axes.push_back(proof.axes[id].axis);
  }
  return slicing;
}

Plan build_plan(const Graph& graph, Optimiser optimise, const Backend& backend,
                prepare::Store& store, int symbol_count) {
  if (std::optional<WholeGraph> whole = backend.compile_whole(graph, optimise, store)) {
    const Objects objects = store.take_declared();
    return {
        .graph = std::move(whole->graph),
        .whole = std::move(whole->kernel),
        .whole_weights = objects.empty() ? nullptr : store.add_step("the whole graph", objects)};
  }
  auto [plan, objects] = plan_steps(optimise(backend.target()), backend, store, symbol_count);
  for (size_t i = 0; i < plan.steps.size(); ++i)
    plan.steps[i].weights = store.add_step(plan.steps[i].name, objects[i]);
  return std::move(plan);
}

std::string text_of(const Kernel& kernel) {
  const std::string settings = kernel.settings();
  return settings.empty() ? kernel.name() : formatted("{} ({})", kernel.name(), settings);
}

}  // namespace

Plan make_plan(const Graph& graph, Optimiser optimise, const Backend& backend,
               prepare::Store& store, int symbol_count) {
  Plan plan;
  auto plan_weights =
      store.plan([&] { plan = build_plan(graph, optimise, backend, store, symbol_count); });
  plan.plan_weights = std::move(plan_weights);
  plan.weights_move = store.may_evict();
  plan.slicing = find_slicing(plan.graph);
  return plan;
}

std::vector<std::string> describe(const Plan& plan) {
  if (plan.whole) return {text_of(*plan.whole)};
  std::vector<std::string> lines;
  for (const Step& step : plan.steps) {
    lines.push_back(formatted("{} -> {}  {}", step.repetition ? "loop" : text_of(*step.kernel),
                              step.results[0].type, printable(step.name)));
    if (!step.repetition) continue;
    for (const std::string& line : describe(*step.repetition->body)) lines.push_back("  " + line);
  }
  return lines;
}

}  // namespace tenon::plan
