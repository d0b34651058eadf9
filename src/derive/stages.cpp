#include "derive/stages.hpp"

#include <algorithm>

#include "ir/builder.hpp"

namespace tenon::derive {
namespace {

using lowering::Slot;

ir::TensorType type_of(const StoredTensor& tensor) {
  return {tensor.type(), ir::shape_of(tensor.shape())};
}

/// Nothing if the call gives this weight, which is then an ordinary input.
std::optional<Slot> slot_of_weight(const onnx::Graph& graph, const std::string& name) {
  const auto stored = std::ranges::find(graph.initializers, name, &onnx::Initializer::name);
  if (stored == graph.initializers.end()) return std::nullopt;
  return lowering::stored_slot(stored - graph.initializers.begin());
}

/// Puts the stored weights in place of their inputs, and the other inputs in the order of their
/// slots.
void bind_weights(lowering::Stage& stage, const onnx::Model& model) {
  std::map<Slot, ir::NodeId> inputs;
  for (size_t i = 0; i < stage.input_slots.size(); ++i)
    inputs[stage.input_slots[i]] = stage.graph.inputs[i];
  ir::Builder builder(stage.facts);
  ir::Values values(inputs.size());
  stage.input_slots.clear();
  for (const auto& [slot, id] : inputs) {
    const ir::Node& input = stage.graph[id];
    builder.set_name(input.name);
    values[input.as<ir::Input>()->position] =
        slot < 0 ? builder.stored(lowering::stored_in(model, slot).tensor)
                 : builder.input(input.type);
    if (slot >= 0) stage.input_slots.push_back(slot);
  }
  stage.graph = builder.finish(builder.add_inline(stage.graph, values));
}

/// An input that a step adds must be like the value that it goes with.
void expect_input(lowering::Stage& stage, Slot slot, const ir::Node& input,
                  const lowering::Call* call) {
  stage.input_slots.push_back(slot);
  stage.signature.tensors.push_back({slot, input.type});
  if (call == nullptr) return;
  const TensorView& given = call->slots[slot];
  const std::string needed = stage.facts.describe(input.type.shape);
  if (given.type != input.type.element || to_string(given.shape) != needed) {
    fail_input("input {} is {}{}, but must be {}{}, like the value that it goes with",
               in_quotes(input.name), given.type, given.shape, input.type.element, needed);
  }
}

}  // namespace

void prepare(lowering::Continuation& start, const Request& request) {
  start.is_differentiated = true;
  const lowering::Scope& scope = *start.frames[0].scope;
  for (const std::string& name : request.inputs) start.bindings.erase(scope.key_of(name));
  for (const std::string& name : request.weights) {
    if (const std::optional<Slot> slot = slot_of_weight(start.model->graph, name)) {
      start.bindings[scope.key_of(name)] = lowering::Continuation::Computed{
          *slot, type_of(*lowering::stored_in(*start.model, *slot).tensor)};
    }
  }
}

/// All the stages as one graph. The last stage's slots become those of that graph.
NamedGraph Stages::join(lowering::Stage& last, const onnx::Model& model) const {
  NamedGraph whole;
  ir::Builder builder(last.facts);
  std::map<Slot, ir::Value> values;
  std::vector<Slot> slots;
  const auto value_in = [&](Slot slot, const ir::TensorType& type) {
    if (values.contains(slot)) return values[slot];
    slots.push_back(slot);
    whole.inputs.push_back(slot < 0 ? lowering::stored_in(model, slot).name
                           : slot < std::ssize(model.graph.inputs) ? model.graph.inputs[slot].name
                                                                   : "");
    builder.set_name(whole.inputs.back());
    return values[slot] = builder.input(type);
  };
  const auto add = [&](const ir::Graph& graph, const std::vector<Slot>& inputs) {
    ir::Values given;
    for (size_t i = 0; i < inputs.size(); ++i)
      given.push_back(value_in(inputs[i], graph[graph.inputs[i]].type));
    return builder.add_inline(graph, given);
  };
  for (const auto& stage : earlier_) {
    const ir::Values outputs = add(stage->graph, stage->inputs);
    for (size_t i = 0; i < outputs.size(); ++i) values[stage->outputs[i]] = outputs[i];
  }
  const ir::Values outputs = add(last.graph, last.input_slots);
  for (const std::string& name : request_->weights) {
    if (const std::optional<Slot> slot = slot_of_weight(model.graph, name))
      value_in(*slot, type_of(*lowering::stored_in(model, *slot).tensor));
  }
  for (const onnx::ValueInfo& output : model.graph.outputs) whole.outputs.push_back(output.name);
  whole.graph = builder.finish(outputs);
  last.input_slots = slots;
  return whole;
}

Stages Stages::finish(lowering::Stage& stage, const onnx::Model& model, const lowering::Call* call,
                      const std::vector<std::string>& disabled_passes) const {
  if (!request_) return {};
  if (stage.rest) {
    Stages next = *this;
    next.earlier_.push_back(
        std::make_shared<Earlier>(Earlier{stage.graph, stage.input_slots, stage.output_slots}));
    bind_weights(stage, model);
    return next;
  }
  const NamedGraph derived =
      request_->apply(join(stage, model), request_->steps, stage.facts, disabled_passes);
  const ir::Graph& graph = derived.graph;
  for (size_t i = stage.input_slots.size(); i < derived.inputs.size(); ++i) {
    const auto found =
        std::ranges::find(model.graph.inputs, derived.inputs[i], &onnx::ValueInfo::name);
    expect_input(stage, static_cast<Slot>(found - model.graph.inputs.begin()),
                 graph[graph.inputs[i]], call);
  }
  stage.graph = graph;
  stage.graph.outputs.clear();
  for (const onnx::ValueInfo& output : request_->outputs) {
    const auto found = std::ranges::find(derived.outputs, output.name);
    if (found == derived.outputs.end())
      fail_input("there is no {}, as the output that it comes from holds no floats",
                 in_quotes(output.name));
    stage.graph.outputs.push_back(graph.outputs[found - derived.outputs.begin()]);
  }
  stage.graph = remove_dead_nodes(std::move(stage.graph));
  bind_weights(stage, model);
  return {};
}

}  // namespace tenon::derive
