#include "engine/runner.hpp"

#include <utility>

#include "base/interruption.hpp"

namespace tenon::engine {

namespace {

// A result this small is placed on the host, as it may be a size or a condition that the next stage
// needs to know.
constexpr int64_t most_elements_of_a_fact = 64;

template <class View>
bool take_addresses(std::span<const View> given, std::span<TensorView> kept) {
  if (given.size() != kept.size()) return false;
  for (size_t i = 0; i < given.size(); ++i) {
    const View& now = given[i];
    TensorView& before = kept[i];
    const size_t rank = before.rank();
    bool differs = now.data == nullptr || now.type != before.type ||
                   now.location != before.location || now.rank() != rank ||
                   now.strides.size() != rank;
    for (size_t axis = 0; axis < rank; ++axis)
      differs |= now.shape[axis] != before.shape[axis] || now.strides[axis] != before.strides[axis];
    if (differs) return false;
    before.data = const_cast<void*>(static_cast<const void*>(now.data));
  }
  return true;
}

bool reads_values(const lowering::Signature& signature) {
  return !signature.elements.empty() ||
         std::ranges::any_of(signature.sources, &lowering::Signature::Source::is_element);
}

}  // namespace

TensorView Runner::Storage::tensor(size_t number, Location location, ElementType type,
                                   const Dims& shape) {
  if (number >= blocks_.size()) blocks_.resize(number + 1, {Scratch(), Scratch(device_)});
  return blocks_[number][location == Location::host ? 0 : 1].tensor(type, shape);
}

size_t Runner::Storage::take_peak() {
  size_t bytes = 0;
  for (auto& [host, device] : blocks_) bytes += host.take_peak();
  return bytes;
}

struct Runner::Visit {
  Visit(std::shared_ptr<const Variant> compiled, plan::Queue* queue)
      : variant(std::move(compiled)), runnable(make_runnable(variant->plan, queue)) {}
  /// Recursion would overflow the stack in a model of very many stages.
  ~Visit() {
    while (!next.empty()) {
      const std::unique_ptr<Visit> last = std::move(next.back());
      next.pop_back();
      if (next.empty()) next.swap(last->next);
    }
  }

  std::shared_ptr<const Variant> variant;
  std::unique_ptr<plan::Runnable> runnable;
  Visits next;
  std::unique_ptr<Runner> body;
};

Runner::Runner(Program& program, plan::Resources& resources, Heap& heap)
    : program_(program), resources_(resources), heap_(heap) {}
Runner::~Runner() = default;

std::span<TensorView> Runner::inputs(size_t count) {
  entry_ = repeatable_ = nullptr;
  if (slots_.size() < count) slots_.resize(count);
  return std::span(slots_).first(count);
}

TensorView& Runner::slot(lowering::Slot number) {
  if (number >= std::ssize(slots_)) slots_.resize(number + 1);
  return slots_[number];
}

TensorView Runner::place_slot(const lowering::Stage& stage, lowering::Slot number, ElementType type,
                              const Dims& shape) {
  const bool is_for_host = resources_.queue == nullptr ||
                           element_count(shape) <= most_elements_of_a_fact ||
                           (stage.host && std::ranges::count(stage.host->operands, number) > 0);
  return slot(number) = slot_memory_.tensor(number, is_for_host ? Location::host : Location::device,
                                            type, shape);
}

void Runner::fetch(lowering::Slot number) {
  TensorView& tensor = slots_[number];
  if (tensor.location == Location::host) return;
  const TensorView copy = slot_memory_.tensor(number, Location::host, tensor.type, tensor.shape);
  resources_.queue->copy(tensor, copy, resources_.workers);
  tensor = copy;
}

Runner::Visit* Runner::find(const Visits& visits) {
  const auto fetch_slot = [this](lowering::Slot number) { fetch(number); };
  for (const auto& visit : visits) {
    if (visit->variant->stage.signature.match({slots_, fetch_slot}, symbols_)) return visit.get();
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
  const auto fetch_slot = [this](lowering::Slot number) { fetch(number); };
  auto visit = std::make_unique<Visit>(program.variant_for({slots_, fetch_slot}, symbols_),
                                       resources_.queue);
  if (visits.size() == most_variants) visits.erase(visits.begin());
  return *visits.emplace_back(std::move(visit));
}

std::span<const TensorView> Runner::run(PlaceOutput place_output, Feedback* feedback) {
  host_results_.clear();
  Visit* const first = &enter(program_, visits_);
  for (Visit* visit = first;; visit = &enter(*visit->variant->rest, visit->next)) {
    const lowering::Stage& stage = visit->variant->stage;
    const ir::Graph& graph = visit->variant->plan.graph;
    const bool is_last = !visit->variant->rest;

    stage_inputs_.clear();
    for (const lowering::Slot number : stage.input_slots) stage_inputs_.push_back(slots_[number]);
    stage_outputs_.clear();
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const ir::TensorType& type = graph[graph.outputs[i]].type;
      const Dims shape = ir::evaluate(type.shape, symbols_);
      if (!is_last) {
        stage_outputs_.push_back(place_slot(stage, stage.output_slots[i], type.element, shape));
      } else if (feedback == nullptr || !feedback->keeps(i)) {
        stage_outputs_.push_back(place_output(i, type.element, shape));
      } else if (const auto* state = visit->variant->plan.growth.with_output(static_cast<int>(i))) {
        stage_outputs_.push_back(
            feedback->place_grown(i, shape, stage_inputs_[state->input], state->axis));
      } else {
        stage_outputs_.push_back(feedback->place(i, type.element, shape));
      }
    }
    visit->runnable->run(symbols_, stage_inputs_, stage_outputs_, arena_, resources_);
    if (is_last && visit == first && (feedback == nullptr || feedback->is_empty()) &&
        !reads_values(stage.signature)) {
      footprints_.measure(stage_inputs_, stage_outputs_);
      repeatable_ = visit;
    }
    if (is_last) return stage_outputs_;
    if (stage.host) run_host_step(*stage.host, *visit);
  }
}

bool Runner::takes_as_repeat(std::span<const ConstTensorView> inputs,
                             std::span<const TensorView> outputs) {
  return repeatable_ != nullptr && take_addresses(inputs, stage_inputs_) &&
         take_addresses(outputs, stage_outputs_) &&
         (footprints_.lie_apart(inputs, outputs) || !any_overlap(inputs, outputs));
}

void Runner::repeat() {
  repeatable_->runnable->run(symbols_, stage_inputs_, stage_outputs_, arena_, resources_);
}

std::span<const TensorView> Runner::run(Location location) {
  return run([&](size_t position, ElementType type, const Dims& shape) {
    return own_output(position, location, type, shape);
  });
}

void Runner::run_host_step(const lowering::HostStep& step, Visit& visit) {
  std::vector<TensorView> operands;
  for (const lowering::Slot number : step.operands) {
    if (number != lowering::HostStep::omitted) fetch(number);
    operands.push_back(number == lowering::HostStep::omitted ? TensorView() : slots_[number]);
  }
  const auto run_body = [&](std::span<const TensorView> arguments) {
    check_for_stop();
    if (!visit.body) visit.body = std::make_unique<Runner>(*visit.variant->body, resources_, heap_);
    const std::span<TensorView> inputs =
        visit.body->inputs(arguments.size() + step.captured.size());
    auto next = std::ranges::copy(arguments, inputs.begin()).out;
    for (const lowering::Slot number : step.captured) *next++ = slots_[number];
    return visit.body->run();
  };
  try {
    const std::vector<Tensor> results = step.function(operands, {heap_, run_body});
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (step.results[i] == lowering::HostStep::omitted) continue;
      if (i >= results.size()) fail_invalid("it has no output {}", i);
      slot(step.results[i]) = host_results_.emplace_back(results[i]).view();
    }
  } catch (const Error& error) {
    throw error.at(step.name);
  }
}

}  // namespace tenon::engine
