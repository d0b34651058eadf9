#include "engine/runner.hpp"

#include <utility>

namespace tenon::engine {

struct Runner::Visit {
  explicit Visit(std::shared_ptr<const Variant> compiled)
      : variant(std::move(compiled)), execution(variant->plan) {}

  std::shared_ptr<const Variant> variant;
  plan::Execution execution;
  Visits next;
  std::unique_ptr<Runner> body;
};

Runner::Runner(Program& program, plan::Resources& resources)
    : program_(program), resources_(resources) {}
Runner::~Runner() = default;

std::span<TensorView> Runner::inputs(size_t count) {
  entry_ = nullptr;
  if (slots_.size() < count) slots_.resize(count);
  return std::span(slots_).first(count);
}

TensorView& Runner::slot(ops::Slot number) {
  if (number >= std::ssize(slots_)) slots_.resize(number + 1);
  return slots_[number];
}

Runner::Visit* Runner::find(const Visits& visits) {
  for (const auto& visit : visits) {
    if (visit->variant->stage.signature.match(slots_, symbols_)) return visit.get();
  }
  return nullptr;
}

bool Runner::knows_inputs() {
  entry_ = find(visits_);
  return entry_ != nullptr;
}

Runner::Visit& Runner::enter(Program& program, Visits& visits) {
  if (entry_ != nullptr) return *std::exchange(entry_, nullptr);
  if (Visit* known = find(visits)) return *known;
  auto visit = std::make_unique<Visit>(program.variant_for(slots_, symbols_));
  if (visits.size() == most_variants) visits.erase(visits.begin());
  return *visits.emplace_back(std::move(visit));
}

std::span<const TensorView> Runner::run(PlaceOutput place_output) {
  host_results_.clear();
  for (Visit* visit = &enter(program_, visits_);;
       visit = &enter(*visit->variant->rest, visit->next)) {
    const ops::Stage& stage = visit->variant->stage;
    const ir::Graph& graph = visit->variant->plan.graph;
    const bool is_last = !visit->variant->rest;

    stage_inputs_.clear();
    for (const ops::Slot number : stage.input_slots) stage_inputs_.push_back(slots_[number]);
    stage_outputs_.clear();
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const ir::TensorType& type = graph[graph.outputs[i]].type;
      const Dims shape = ir::evaluate(type.shape, symbols_);
      if (is_last) {
        stage_outputs_.push_back(place_output(i, type.element, shape));
        continue;
      }
      const ops::Slot number = stage.output_slots[i];
      if (number >= std::ssize(slot_memory_)) slot_memory_.resize(number + 1);
      stage_outputs_.push_back(slot(number) = slot_memory_[number].tensor(type.element, shape));
    }
    visit->execution.run(symbols_, stage_inputs_, stage_outputs_, arena_, resources_);
    if (is_last) return stage_outputs_;
    if (stage.host) run_host_step(*stage.host, *visit);
  }
}

std::span<const TensorView> Runner::run() {
  return run([this](size_t position, ElementType type, const Dims& shape) {
    if (position >= output_memory_.size()) output_memory_.resize(position + 1);
    return output_memory_[position].tensor(type, shape);
  });
}

void Runner::run_host_step(const ops::HostStep& step, Visit& visit) {
  std::vector<TensorView> operands;
  for (const ops::Slot number : step.operands) {
    operands.push_back(number == ops::HostStep::omitted ? TensorView() : slots_[number]);
  }
  const auto run_body = [&](std::span<const TensorView> arguments) {
    resources_.check_deadline();
    if (!visit.body) visit.body = std::make_unique<Runner>(*visit.variant->body, resources_);
    const std::span<TensorView> inputs =
        visit.body->inputs(arguments.size() + step.captured.size());
    auto next = std::ranges::copy(arguments, inputs.begin()).out;
    for (const ops::Slot number : step.captured) *next++ = slots_[number];
    return visit.body->run();
  };
  try {
    const std::vector<Tensor> results = step.function(operands, run_body);
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (step.results[i] == ops::HostStep::omitted) continue;
      if (i >= results.size()) fail_invalid("it has no output {}", i);
      slot(step.results[i]) = host_results_.emplace_back(results[i]).view();
    }
  } catch (const Error& error) {
    throw error.at(step.name);
  }
}

}  // namespace tenon::engine
