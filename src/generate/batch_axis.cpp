#include "generate/batch_axis.hpp"

#include <algorithm>
#include <set>

namespace tenon::generate {
namespace {

using lowering::Continuation;
using sample::BatchAxis;

/// Stands for the batch where lowering needs a number. Few other axes have this size.
constexpr int64_t fixed_batch = 7;

/// The free axes of the inputs.
struct FreeAxes {
  std::vector<BatchAxis> axes;
  std::set<std::string> names;
  bool is_ambiguous = false;
};

/// If `graph` is given, the axes that lowering found to be fixed do not count as free.
FreeAxes find_free_axes(const Continuation& start, const ir::Graph* graph) {
  FreeAxes free{std::vector<BatchAxis>(start.slot_count)};
  for (const auto& [key, binding] : start.bindings) {
    const auto* input = std::get_if<Continuation::Fresh>(&binding);
    if (input == nullptr || !input->declared.shape) continue;
    for (int axis = 0; axis < std::ssize(*input->declared.shape); ++axis) {
      const auto& [size, name] = (*input->declared.shape)[axis];
      if (size ||
          (graph != nullptr && (*graph)[graph->inputs[input->slot]].type.shape[axis].is_constant()))
        continue;
      free.is_ambiguous |= free.axes[input->slot].axis != BatchAxis::none;
      free.axes[input->slot].axis = axis;
      free.names.insert(in_quotes(dimension_name(name, input->declared.name, axis)));
    }
  }
  return free;
}

void require_one_batch(const FreeAxes& free) {
  if (!free.is_ambiguous) return;
  fail_unsupported(
      "the dimensions {} are free, and only the batch may be: fix the others with --dim NAME=N",
      joined(free.names));
}

std::optional<Batched> lower_symbolically(const Continuation& start) {
  Batched batched;
  try {
    batched.stage = lower_stage(start, nullptr);
  } catch (const Error&) {
    return std::nullopt;
  }
  FreeAxes free = find_free_axes(start, &batched.stage.graph);
  require_one_batch(free);
  if (batched.stage.facts.symbol_count() > 1) {
    // Exporters often name the batch differently on each input.
    batched.stage = lower_for_batch(start, free.axes, {.name = "the batch"});
    free = find_free_axes(start, &batched.stage.graph);
  }
  if (free.names.empty()) return batched;
  if (!trial_batch(batched.stage.facts)) return std::nullopt;
  return Batched{std::move(batched.stage), free.axes, ir::Size::symbol(0), *free.names.begin()};
}

}  // namespace

lowering::Stage lower_for_batch(Continuation start, const std::vector<BatchAxis>& input_axes,
                                const onnx::Dimension& batch) {
  for (auto& [key, binding] : start.bindings) {
    auto* input = std::get_if<Continuation::Fresh>(&binding);
    if (input == nullptr || input_axes[input->slot].axis == BatchAxis::none) continue;
    (*input->declared.shape)[input_axes[input->slot].axis] = batch;
  }
  return lower_stage(start, nullptr);
}

std::optional<int64_t> trial_batch(const ir::Facts& facts) {
  for (const int64_t samples : {3, 2}) {
    const std::vector<int64_t> symbols(facts.symbol_count(), samples);
    const auto holds = [&](const ir::Condition& guard) { return guard.holds(symbols); };
    if (std::ranges::all_of(facts.guards(), holds)) return samples;
  }
  return std::nullopt;
}

Batched lower_batched(const Continuation& start) {
  if (std::optional<Batched> batched = lower_symbolically(start)) return std::move(*batched);
  const FreeAxes free = find_free_axes(start, nullptr);
  require_one_batch(free);
  if (free.names.empty()) return {lower_stage(start, nullptr)};
  // Tries batches above 1 first, since a batch of 1 cannot show that samples are independent. Only
  // a model that is invalid for both is compiled as one sample, with no such proof.
  for (const int64_t samples : {fixed_batch, int64_t{2}}) {
    try {
      return {lower_for_batch(start, free.axes, {samples}), free.axes, samples,
              *free.names.begin()};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::invalid_model) throw;
    }
  }
  return {lower_for_batch(start, free.axes, {1}), free.axes, 1};
}

}  // namespace tenon::generate
