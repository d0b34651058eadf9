#include "lowering/stage_end.hpp"

#include "ir/size_folding.hpp"

namespace tenon::lowering {

using namespace ir;

namespace {

/// Each stage keeps a copy of the facts, which would otherwise hold every earlier stage's symbols.
void free_unused_symbols(Continuation& state) {
  std::vector<bool> is_live(state.facts.symbol_count());
  for (const auto& [key, binding] : state.bindings) {
    if (const auto* fixed = std::get_if<Continuation::Fixed>(&binding))
      ir::mark_symbols(*fixed->graph, fixed->id, is_live);
    if (const auto* computed = std::get_if<Continuation::Computed>(&binding))
      ir::mark_symbols(computed->type.shape, is_live);
  }
  state.facts.keep_symbols(is_live);
}

}  // namespace

Stage StageEnd::at_outputs(const Values& outputs) {
  for (const Value& output : outputs) {
    if (!output) fail_invalid("the graph is invalid: an output has no value");
  }
  return {.signature = inputs_.signature(),
          .facts = state_.facts,
          .graph = builder_.finish(outputs),
          .input_slots = inputs_.slots()};
}

Stage StageEnd::before_next_node(std::string reason) {
  const auto graph = std::make_shared<const Graph>(builder_.graph());
  std::map<Key, Continuation::Binding> bindings;
  for (const Key key : values_.keys_still_needed()) {
    const Value* value = values_.find(key);
    if (value == nullptr) {
      if (state_.bindings.contains(key)) bindings[key] = state_.bindings[key];
    } else if (const auto* input = value->node().as<Input>()) {
      bindings[key] = Continuation::Computed{inputs_.slots()[input->position], value->node().type};
    } else if (value->node().origin == Origin::data) {
      bindings[key] = Continuation::Computed{export_value(*value), value->node().type};
    } else {
      bindings[key] = Continuation::Fixed{graph, value->id()};
    }
  }
  Stage stage = at_outputs(exported_);
  stage.output_slots = exported_slots_;
  stage.ending = std::move(reason);
  stage.rest = state_;
  stage.rest->bindings = std::move(bindings);
  std::erase_if(stage.rest->sequences,
                [this](const auto& entry) { return !state_.is_still_needed(entry.first); });
  // The last stage of a derivative computes the earlier ones again.
  if (!state_.is_differentiated) free_unused_symbols(*stage.rest);
  return stage;
}

Stage StageEnd::at_host_call(const ops::HostCall& call, const onnx::Node& node,
                             const std::vector<Key>& outputs) {
  if (ops::find_operator(node)->host_work == nullptr)
    throw std::logic_error("an operator that gives a HostCall must be listed with on_host");
  HostStep host{describe(node), call.function};
  for (const Value& operand : call.operands) host.operands.push_back(export_value(operand));
  if (call.body != nullptr) host.body = begin_body(*call.body, host.captured);
  for (int i = 0; i < call.finding_count; ++i) {
    host.results.push_back(state_.slot_count);
    state_.bind_fresh(state_.findings.emplace_back(state_.key_count++), {label_of(node)});
  }
  for (size_t i = 0; i < outputs.size() && !call.finish; ++i) {
    host.results.push_back(outputs[i] == unwanted ? HostStep::omitted : state_.slot_count);
    if (outputs[i] != unwanted) state_.bind_fresh(outputs[i], {node.outputs[i]});
  }
  Stage stage = before_next_node(formatted("{} runs on the host", describe(node)));
  stage.way_out = ops::find_operator(node)->way_out;
  stage.host = std::move(host);
  return stage;
}

Stage StageEnd::at_new_handle(Key sequence) {
  const auto put_in_heap = [](ops::HostOperands items, const ops::Host& host) {
    ops::Tensors copies;
    for (const TensorView& item : items) copies.push_back(Tensor::copy_of(item));
    return ops::Tensors{tensor_of(host.heap.add(std::move(copies)))};
  };
  HostStep host{"a sequence", put_in_heap};
  for (const Key item : state_.sequences.at(sequence))
    host.operands.push_back(export_value(values_.tensor(item)));
  state_.sequences.erase(sequence);
  host.results = {state_.slot_count};
  state_.bind_fresh(sequence, {"sequence"});
  Stage stage = before_next_node("a sequence goes to the host, to reach a loop or an output");
  stage.way_out = "collect the items in a tensor";
  stage.host = std::move(host);
  return stage;
}

Slot StageEnd::export_value(const Value& value) {
  if (!value) return HostStep::omitted;
  if (const auto* input = value.node().as<Input>();
      input != nullptr && inputs_.slots()[input->position] >= 0)
    return inputs_.slots()[input->position];
  const auto [known, is_new] = slots_by_node_.try_emplace(value.id(), state_.slot_count);
  if (!is_new) return known->second;
  exported_.push_back(value);
  return exported_slots_.emplace_back(state_.slot_count++);
}

Continuation StageEnd::begin_body(const onnx::Graph& graph, std::vector<Slot>& captured) {
  const std::shared_ptr<const Scope> parent = state_.frames.back().scope;
  Continuation body{.model = state_.model,
                    .key_count = state_.key_count,
                    .outer_depth = state_.outer_depth + std::ssize(state_.frames)};
  const auto scope = subgraph_scope(graph, parent, body.key_count);
  body.push_frame(scope, {});
  for (const auto& input : graph.inputs) body.bind_fresh(scope->key_of(input.name), {input.name});

  std::vector<std::pair<Key, Value>> constants;
  for (const std::string_view name : names_captured_by(graph)) {
    const Key key = parent->key_of(name);
    const Value value = values_.tensor(key);
    if (!value) continue;
    if (value.is_constant()) {
      constants.emplace_back(key, value);
      continue;
    }
    onnx::ValueInfo declared{std::string(name), "tensor", value.type(),
                             std::vector<onnx::Dimension>()};
    for (const Size& size : value.shape()) {
      declared.shape->push_back(
          {size.is_constant() ? std::optional(size.constant_term()) : std::nullopt});
    }
    body.bind_fresh(key, std::move(declared));
    captured.push_back(export_value(value));
  }
  const auto outer = std::make_shared<const Graph>(builder_.graph());
  for (const auto& [key, value] : constants)
    body.bindings[key] = Continuation::Fixed{outer, value.id()};
  return body;
}

}  // namespace tenon::lowering
