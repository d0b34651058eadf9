#include "generate/derivatives.hpp"

#include <algorithm>

#include "derive/stages.hpp"
#include "emit/program_printer.hpp"
#include "generate/batch_axis.hpp"
#include "generate/fixed_batch.hpp"
#include "ir/builder.hpp"
#include "sample/lowering.hpp"

namespace tenon::generate {
namespace {

using sample::BatchAxis;
using sample::Buffer;

// A reverse sweep keeps values that a forward one does not. It may add this many to the stack.
constexpr int64_t most_values_kept_in_reverse = 8192;

/// A pool stays whole, because its rule for ties is not that of the reduction that it becomes.
bool stays_for_derivative(const ir::Graph& graph, const ir::Node& node) {
  return has_own_loops(graph, node) || node.is<ir::Pool>() || node.is<ir::Softmax>();
}

std::vector<std::string> names_of(const std::vector<onnx::ValueInfo>& ports) {
  std::vector<std::string> names;
  std::ranges::transform(ports, std::back_inserter(names), &onnx::ValueInfo::name);
  return names;
}

std::vector<BatchAxis> input_axes_of(const sample::Program& program) {
  std::vector<BatchAxis> axes;
  std::ranges::transform(program.inputs, std::back_inserter(axes), &sample::Port::batch);
  return axes;
}

/// `stage` is the compiled model, whose inputs may be followed by weights. `kept` gets the graph
/// that the result points into.
OneSample one_sample_of(const Compilation& compilation, const lowering::Stage& stage,
                        derive::NamedGraph& kept) {
  ir::Facts facts = stage.facts;
  kept = {passes::optimise(stage.graph, facts, {stays_for_derivative}, compilation.disabled_passes),
          {},
          names_of(compilation.outputs)};
  if (compilation.has_freed_batch) kept.graph = find_fixed_batch(kept.graph, facts).graph;
  std::vector<BatchAxis> axes = input_axes_of(compilation.program);
  axes.resize(stage.input_slots.size());
  for (const lowering::Slot slot : stage.input_slots)
    kept.inputs.push_back(slot < 0 ? lowering::stored_in(*compilation.model, slot).name
                                   : compilation.inputs[slot].name);
  const sample::Independence proof =
      sample::prove_independence(kept.graph, compilation.program.samples, axes);
  if (!proof.obstacles.empty()) fail_unsupported("{}", proof.obstacles[0]);
  return take_one_sample(kept, proof);
}

/// Lowers the model again, with the request's weights as its last inputs, in their order.
lowering::Stage lower_with_weights(const Compilation& compilation, lowering::Continuation start,
                                   const derive::Request& request) {
  derive::prepare(start, {.weights = request.weights});
  const ir::Size& samples = compilation.program.samples;
  const onnx::Dimension batch = samples.is_constant() ? onnx::Dimension{samples.constant_term()}
                                                      : onnx::Dimension{.name = "the batch"};
  lowering::Stage stage = lower_for_batch(start, input_axes_of(compilation.program), batch);
  if (stage.rest) fail_unsupported("{}, once its weights may change", stage.ending);

  ir::Builder builder(stage.facts);
  ir::Values given(stage.input_slots.size());
  std::vector<lowering::Slot> slots;
  const auto add = [&](lowering::Slot slot, const std::string& name, const ir::TensorType& type) {
    builder.set_name(name);
    const ir::Value input = builder.input(type);
    const auto position =
        std::ranges::find(stage.input_slots, slots.emplace_back(slot)) - stage.input_slots.begin();
    if (position < std::ssize(given)) given[position] = input;
  };
  for (int slot = 0; slot < std::ssize(compilation.inputs); ++slot)
    add(slot, compilation.inputs[slot].name, stage.graph[stage.graph.inputs[slot]].type);
  for (const std::string& name : request.weights) {
    const auto& weight = std::get<lowering::Continuation::Computed>(
        start.bindings.at(start.frames[0].scope->key_of(name)));
    add(weight.slot, name, weight.type);
  }
  stage.graph = builder.finish(builder.add_inline(stage.graph, given));
  stage.input_slots = slots;
  return stage;
}

/// The graph with its weights as constants again, which the interpreter can run.
ir::Graph with_stored_weights(const OneSample& sample) {
  ir::Facts facts;
  ir::Builder builder(facts);
  const ir::Graph& graph = sample.model.graph;
  ir::Values inputs;
  for (const std::string& name : sample.model.inputs) {
    const auto weight = sample.weights.find(name);
    inputs.push_back(weight == sample.weights.end()
                         ? builder.input(graph[graph.inputs[inputs.size()]].type)
                         : builder.copy(*weight->second.graph, weight->second.id));
  }
  return builder.finish(builder.add_inline(graph, inputs));
}

/// Its parameters' buffers refer to the weights' constants.
sample::Program lower_sample(const OneSample& sample, const std::vector<std::string>& disabled,
                             ir::Graph& optimised) {
  ir::Facts facts;
  optimised = passes::optimise(sample.model.graph, facts, {has_own_loops}, disabled);
  std::vector<std::string> obstacles = list_inexpressible(optimised, sample::Vocabulary::full);
  std::ranges::move(emit::list_unprintable(optimised), std::back_inserter(obstacles));
  if (!obstacles.empty()) fail_unsupported("in its derivative, {}", obstacles[0]);
  sample::Program program = sample::lower_with_parameters(optimised, sample.flag_weights());
  for (Buffer& buffer : program.buffers) {
    if (!buffer.is_stored()) continue;
    const OneSample::Weight weight = sample.weights.at(sample.model.inputs[buffer.source]);
    buffer.graph = weight.graph;
    buffer.source = weight.id;
  }
  return program;
}

/// The offsets of the ports that hold floats.
std::vector<int64_t> float_offsets(const sample::Program& program,
                                   const std::vector<sample::Port>& ports) {
  std::vector<int64_t> offsets;
  for (const sample::Port& port : ports) {
    if (is_float(program.buffers[port.buffer].type))
      offsets.push_back(program.buffers[port.buffer].offset);
  }
  return offsets;
}

Slopes slopes_in_one_direction(const Compilation& compilation, OneSample sample, bool is_reverse) {
  const sample::Program& main = compilation.program;
  derive::Step step{is_reverse ? derive::Step::Kind::adjoint : derive::Step::Kind::tangent};
  const std::vector<bool> is_weight = sample.flag_weights();
  for (size_t i = 0; i < is_weight.size(); ++i) {
    const bool has_floats = is_float(sample.model.graph[sample.model.graph.inputs[i]].type.element);
    if (!is_weight[i] && has_floats) step.names.push_back(sample.model.inputs[i]);
  }
  ir::Facts facts;
  sample.model = apply_steps(std::move(sample.model), {step}, facts, compilation.disabled_passes);
  std::vector<ir::NodeId>& outputs = sample.model.graph.outputs;
  outputs.erase(outputs.begin(), outputs.begin() + std::ssize(main.outputs));

  ir::Graph optimised;
  sample::Program program = lower_sample(sample, compilation.disabled_passes, optimised);
  const std::vector<int64_t> seeds = float_offsets(main, is_reverse ? main.outputs : main.inputs);
  const std::vector<int64_t> results = float_offsets(main, is_reverse ? main.inputs : main.outputs);
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    program.buffers[program.inputs[i].buffer].offset =
        i < main.inputs.size() ? main.buffers[main.inputs[i].buffer].offset
                               : compilation.input_count + seeds[i - main.inputs.size()];
  }
  for (size_t i = 0; i < results.size(); ++i)
    program.buffers[program.outputs[i].buffer].offset = results[i];

  std::map<std::string, int64_t> offsets;
  for (const Buffer& buffer : main.buffers) {
    if (buffer.is_stored())
      offsets.try_emplace(name_of_weight((*buffer.graph)[buffer.source]), buffer.offset);
  }
  for (Buffer& buffer : program.buffers) {
    if (!buffer.is_stored()) continue;
    const auto found = offsets.find(name_of_weight((*buffer.graph)[buffer.source]));
    if (found == offsets.end())
      fail_unsupported("its derivative needs {} in another form", in_quotes(buffer.name));
    buffer.offset = found->second;
  }
  return {schedule(program, 1)[0], is_reverse};
}

}  // namespace

void differentiate(Compilation& compilation, const lowering::Continuation& start,
                   const Options& options) {
  onnx::Model declared = *compilation.model;
  const derive::Request request = derive::declare(options.derive, declared);
  const lowering::Stage stage =
      request.weights.empty() ? compilation.stage : lower_with_weights(compilation, start, request);
  OneSample sample = one_sample_of(compilation, stage, compilation.source_of_weights);

  ir::Facts facts;
  ir::Builder stored(facts);
  for (const lowering::Slot slot : stage.input_slots) {
    if (slot >= 0) continue;
    const auto& [name, tensor] = lowering::stored_in(*compilation.model, slot);
    sample.weights[name] = {&compilation.named_weights, stored.stored(tensor).id()};
  }
  compilation.named_weights = stored.graph();
  sample.model =
      apply_steps(std::move(sample.model), request.steps, facts, options.disabled_passes);

  compilation.inputs = declared.graph.inputs;
  compilation.outputs = request.outputs;
  compilation.stage = {.graph = with_stored_weights(sample)};
  compilation.program = lower_sample(sample, options.disabled_passes, compilation.optimised);
  compilation.derived = std::move(sample);
}

Slopes slopes_of(const Compilation& compilation) {
  derive::NamedGraph kept;
  const OneSample sample = compilation.derived
                               ? *compilation.derived
                               : one_sample_of(compilation, compilation.stage, kept);
  if (compilation.output_count < compilation.input_count) {
    Slopes rows = slopes_in_one_direction(compilation, sample, true);
    if (rows.schedule.workspace <=
        2 * compilation.levels[0].workspace + most_values_kept_in_reverse)
      return rows;
  }
  return slopes_in_one_direction(compilation, sample, false);
}

}  // namespace tenon::generate
