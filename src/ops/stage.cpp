#include "ops/stage.hpp"

#include <set>
#include <utility>

#include "base/deadline.hpp"
#include "base/spelling.hpp"
#include "ir/size_folding.hpp"
#include "ops/limit_checks.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

// Keys are ints, and this leaves room for those of one more graph.
constexpr Key most_keys = 1'000'000'000;
// A graph that has grown to this size, or has had this many values, unrolls no more loops.
constexpr NodeId most_unrolled_nodes = 20'000;
constexpr Key most_unrolled_keys = 200'000;

/// Starts lowering `scope`, whose inputs the caller binds.
void push_frame(Continuation& state, std::shared_ptr<const Scope> scope, std::vector<Key> results) {
  check_depth(state.model->limits, state.outer_depth + std::ssize(state.frames));
  if (state.key_count > most_keys) fail_unsupported("it expands to too many values");
  state.frames.push_back({std::move(scope), 0, std::move(results)});
}

void bind_fresh(Continuation& state, Key key, onnx::ValueInfo declared) {
  state.bindings[key] = Continuation::Fresh{state.slot_count++, std::move(declared)};
}

/// Each stage keeps its own facts, which would otherwise grow with all the stages before it.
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

class Lowering {
 public:
  Lowering(Continuation from, const Call* call, StageInputs::Pins pins)
      : state_(std::move(from)), builder_(state_.facts), inputs_(builder_, call, std::move(pins)) {
    if (call != nullptr) state_.facts.set_values(call->symbols);
  }

  const StageInputs& inputs() const { return inputs_; }
  const Facts& facts() const { return state_.facts; }

  Stage run() {
    // Every fresh tensor joins the signature, used or not, in the order of the slots.
    std::map<Slot, Key> fresh;
    for (const auto& [key, binding] : state_.bindings) {
      if (const auto* input = std::get_if<Continuation::Fresh>(&binding)) fresh[input->slot] = key;
    }
    for (const auto& [slot, key] : fresh) value_of(key);

    if (auto stage = lower_frames(1)) return std::move(*stage);
    return finish(outputs_of(*state_.frames.back().scope));
  }

 private:
  static constexpr Key unwanted = -1;
  /// Thrown where a subgraph that is being lowered in place would end the stage.
  struct Interrupted {};

  const Limits& limits() const { return state_.model->limits; }

  const onnx::Initializer* initializer_of(Key key) const {
    for (const Continuation::Frame& frame : state_.frames) {
      if (const onnx::Initializer* found = frame.scope->initializer_of(key)) return found;
    }
    return nullptr;
  }

  Values outputs_of(const Scope& scope) {
    Values outputs;
    for (const auto& output : scope.graph().outputs) {
      outputs.push_back(value_of(scope.key_of(output.name)));
    }
    return outputs;
  }

  /// Lowers until frame number `depth` has no node left. Returns the stage if it ends sooner.
  std::optional<Stage> lower_frames(size_t depth) {
    while (true) {
      const Continuation::Frame& frame = state_.frames.back();
      const std::shared_ptr<const Scope> scope = frame.scope;
      if (frame.next_node == scope->nodes().size()) {
        if (state_.frames.size() == depth) return std::nullopt;
        bind(frame.results, outputs_of(*scope));
        state_.frames.pop_back();
        continue;
      }
      const onnx::Node& node = *scope->nodes()[frame.next_node];
      try {
        check_deadline();
        const NodeId first = builder_.graph().size();
        if (auto stage = lower(node, scope)) return stage;
        check_constants(limits(), builder_.graph(), first);
      } catch (const MissingFact& missing) {
        throw MissingFact(missing.at(describe(node)).what());
      } catch (const Error& error) {
        throw error.at(describe(node));
      }
    }
  }

  std::optional<Values> lower_in_place(const onnx::Graph& graph, const Values& inputs) {
    if (builder_.graph().size() > most_unrolled_nodes || state_.key_count > most_unrolled_keys)
      return std::nullopt;
    const std::string name = builder_.name();
    const size_t depth = state_.frames.size();
    const auto scope = subgraph_scope(graph, state_.frames.back().scope, state_.key_count);
    push_frame(state_, scope, {});
    for (size_t i = 0; i < inputs.size(); ++i)
      values_[scope->key_of(graph.inputs[i].name)] = inputs[i];
    const bool was_in_place = std::exchange(is_in_place_, true);
    std::optional<Values> outputs;
    try {
      lower_frames(depth + 1);
      outputs = outputs_of(*scope);
      if (!std::ranges::all_of(*outputs, &Value::operator bool)) outputs.reset();
    } catch (const Interrupted&) {
      outputs.reset();
    }
    is_in_place_ = was_in_place;
    state_.frames.resize(depth);
    builder_.set_name(name);
    return outputs;
  }

  Value value_of(Key key) {
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    if (state_.sequences.contains(key)) fail_sequence();
    const auto binding = state_.bindings.find(key);
    if (binding == state_.bindings.end()) {
      const onnx::Initializer* initializer = initializer_of(key);
      // A function's caller may leave an input out.
      if (initializer == nullptr) return {};
      builder_.set_name(initializer->name);
      return values_[key] = builder_.stored(initializer->tensor);
    }
    return values_[key] =
               std::visit(Overloaded{[&](const Continuation::Fixed& fixed) {
                                       return builder_.copy(*fixed.graph, fixed.id);
                                     },
                                     [&](const auto& input) { return inputs_.add(input); }},
                          binding->second);
  }

  void bind(const std::vector<Key>& keys, const Values& values) {
    for (size_t i = 0; i < keys.size(); ++i) {
      if (keys[i] == unwanted) continue;
      if (i >= values.size() || !values[i]) fail_invalid("it has no output {}", i);
      check_rank(limits(), "its result", values[i].rank());
      values_[keys[i]] = values[i];
    }
  }

  std::optional<SequenceOperand> sequence_read_by(const onnx::Node& node, const Scope& scope) {
    const bool takes_one =
        node.domain.empty() && node.op_type.find("Sequence") != std::string::npos;
    if (!takes_one || node.inputs.empty() || node.inputs[0].empty()) return std::nullopt;
    const auto found = state_.sequences.find(scope.key_of(node.inputs[0]));
    if (found == state_.sequences.end()) return std::nullopt;
    const std::vector<Key>& items = found->second;
    return SequenceOperand{std::ssize(items),
                           [this, &items](int64_t position) { return value_of(items[position]); }};
  }

  std::vector<Key>& new_sequence(const std::vector<Key>& keys) {
    if (keys.size() != 1 || keys[0] == unwanted) fail_invalid("it needs one output");
    if (state_.key_count > most_keys) fail_unsupported("its sequences are too long");
    return state_.sequences[keys[0]];
  }

  Key new_item(const Value& value) {
    values_[state_.key_count] = value;
    return state_.key_count++;
  }

  /// The last reader of a sequence takes its list, so that a chain of edits copies nothing.
  void bind(const std::vector<Key>& keys, Key source, const SequenceEdit& edit) {
    std::vector<Key>& items = new_sequence(keys);
    if (is_still_needed(source)) {
      items = state_.sequences.at(source);
    } else {
      items = std::move(state_.sequences.extract(source).mapped());
    }
    const auto place = items.begin() + edit.position;
    edit.item ? items.insert(place, new_item(edit.item)) : items.erase(place);
  }

  /// Returns the stage if it ends here.
  std::optional<Stage> lower(const onnx::Node& node, const std::shared_ptr<const Scope>& scope) {
    const std::optional<SequenceOperand> sequence = sequence_read_by(node, *scope);
    Values inputs(sequence ? 1 : 0);
    for (const std::string& name : std::span(node.inputs).subspan(inputs.size()))
      inputs.push_back(name.empty() ? Value() : value_of(scope->key_of(name)));
    std::vector<Key> outputs;
    for (const std::string& name : node.outputs)
      outputs.push_back(name.empty() ? unwanted : scope->key_of(name));
    builder_.set_name(label_of(node));

    if (const onnx::Function* function = find_function(*state_.model, node)) {
      ++state_.frames.back().next_node;
      enter_function(*function, node, *scope, inputs, outputs);
      return std::nullopt;
    }
    const auto lower_subgraph = [this](const onnx::Graph& graph, const Values& arguments) {
      return lower_in_place(graph, arguments);
    };
    Node view(node, *scope, static_cast<int>(scope->opsets().at(node.domain)), inputs, builder_,
              inputs_, lower_subgraph, limits());
    if (sequence) view.set_sequence(*sequence);
    Results results;
    try {
      results = find_operator(node)->lower(view);
    } catch (const NeedsData&) {
      if (is_in_place_) throw Interrupted{};
      return cut(formatted("{} needs a computed value", describe(node)), {});
    }
    if (is_in_place_ && std::holds_alternative<HostCall>(results)) throw Interrupted{};
    ++state_.frames.back().next_node;
    if (const auto* host = std::get_if<HostCall>(&results))
      return cut_at_host(*host, node, scope, outputs);
    if (const auto* branch = std::get_if<Branch>(&results)) {
      if (!branch->graph->inputs.empty()) fail_invalid("its branch has inputs");
      note(*branch);
      push_frame(state_, subgraph_scope(*branch->graph, scope, state_.key_count), outputs);
    } else if (const auto* made = std::get_if<Sequence>(&results)) {
      std::ranges::transform(made->items, std::back_inserter(new_sequence(outputs)),
                             [this](const Value& item) { return new_item(item); });
    } else if (const auto* edit = std::get_if<SequenceEdit>(&results)) {
      bind(outputs, scope->key_of(node.inputs[0]), *edit);
    } else {
      bind(outputs, std::get<Values>(results));
    }
    return std::nullopt;
  }

  /// A function or an unrolled loop may meet one If several times, with different constants.
  void note(const Branch& branch) {
    branches_.taken.insert(branch.graph);
    branches_.ruled_out.erase(branch.graph);
    if (branch.ruled_out == nullptr) {
      branches_.depend_on_call = true;
    } else if (!branches_.taken.contains(branch.ruled_out)) {
      branches_.ruled_out.insert(branch.ruled_out);
    }
  }

  void enter_function(const onnx::Function& function, const onnx::Node& node, const Scope& caller,
                      const Values& inputs, const std::vector<Key>& outputs) {
    check_function_nodes(limits(), state_.function_nodes += std::ssize(function.body.nodes));
    const auto scope = function_scope(*state_.model, function, node, caller, state_.key_count);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) values_[scope->key_of(function.body.inputs[i].name)] = inputs[i];
    }
    push_frame(state_, scope, outputs);
  }

  Stage finish(const Values& outputs) {
    for (const Value& output : outputs) {
      if (!output) fail_invalid("the graph is invalid: an output has no value");
    }
    return {.signature = inputs_.signature(),
            .facts = state_.facts,
            .graph = builder_.finish(outputs),
            .input_slots = inputs_.slots(),
            .branches = branches_};
  }

  bool is_still_needed(Key key) const {
    return std::ranges::any_of(state_.frames, [&](const Continuation::Frame& frame) {
      return frame.scope->is_read_from(frame.next_node, key);
    });
  }

  std::set<Key> keys_still_needed() const {
    std::set<Key> keys;
    for (const auto& [key, value] : values_) {
      if (value && is_still_needed(key)) keys.insert(key);
    }
    for (const auto& [key, binding] : state_.bindings) {
      if (is_still_needed(key)) keys.insert(key);
    }
    for (const auto& [key, items] : state_.sequences) {
      if (is_still_needed(key)) keys.insert(items.begin(), items.end());
    }
    return keys;
  }

  /// Makes a value available to later stages.
  Slot export_value(const Value& value) {
    if (!value) return HostStep::omitted;
    if (const auto* input = value.node().as<Input>()) return inputs_.slots()[input->position];
    const auto [known, is_new] = slots_by_node_.try_emplace(value.id(), state_.slot_count);
    if (!is_new) return known->second;
    exported_.push_back(value);
    return exported_slots_.emplace_back(state_.slot_count++);
  }

  Stage cut(std::string ending, std::optional<HostStep> host) {
    const auto graph = std::make_shared<const Graph>(builder_.graph());
    std::map<Key, Continuation::Binding> bindings;
    for (const Key key : keys_still_needed()) {
      const auto value = values_.find(key);
      if (value == values_.end()) {
        if (state_.bindings.contains(key)) bindings[key] = state_.bindings[key];
      } else if (const Value& x = value->second; x.node().origin == Origin::data) {
        bindings[key] = Continuation::Computed{export_value(x), x.node().type};
      } else {
        bindings[key] = Continuation::Fixed{graph, x.id()};
      }
    }
    Stage stage = finish(exported_);
    stage.output_slots = exported_slots_;
    stage.host = std::move(host);
    stage.ending = std::move(ending);
    stage.rest = state_;
    stage.rest->bindings = std::move(bindings);
    std::erase_if(stage.rest->sequences,
                  [this](const auto& entry) { return !is_still_needed(entry.first); });
    free_unused_symbols(*stage.rest);
    return stage;
  }

  Stage cut_at_host(const HostCall& call, const onnx::Node& node,
                    const std::shared_ptr<const Scope>& scope, const std::vector<Key>& outputs) {
    if (find_operator(node)->host_work == nullptr)
      throw std::logic_error("an operator that gives a HostCall must be listed with on_host");
    HostStep host{describe(node), call.function};
    for (const Value& operand : call.operands) host.operands.push_back(export_value(operand));
    if (call.body != nullptr) host.body = begin_body(*call.body, scope, host.captured);
    for (size_t i = 0; i < outputs.size(); ++i) {
      host.results.push_back(outputs[i] == unwanted ? HostStep::omitted : state_.slot_count);
      if (outputs[i] != unwanted) bind_fresh(state_, outputs[i], {node.outputs[i]});
    }
    return cut(formatted("{} runs on the host", describe(node)), std::move(host));
  }

  /// A subgraph as a program of its own, with its own symbols and slots.
  Continuation begin_body(const onnx::Graph& graph, const std::shared_ptr<const Scope>& parent,
                          std::vector<Slot>& captured) {
    Continuation body{.model = state_.model,
                      .key_count = state_.key_count,
                      .outer_depth = state_.outer_depth + std::ssize(state_.frames)};
    const auto scope = subgraph_scope(graph, parent, body.key_count);
    push_frame(body, scope, {});
    for (const auto& input : graph.inputs)
      bind_fresh(body, scope->key_of(input.name), {input.name});

    std::vector<std::pair<Key, Value>> constants;
    for (const std::string_view name : names_captured_by(graph)) {
      const Key key = parent->key_of(name);
      const Value value = value_of(key);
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
      bind_fresh(body, key, std::move(declared));
      captured.push_back(export_value(value));
    }
    const auto outer = std::make_shared<const Graph>(builder_.graph());
    for (const auto& [key, value] : constants)
      body.bindings[key] = Continuation::Fixed{outer, value.id()};
    return body;
  }

  Continuation state_;
  Builder builder_;
  StageInputs inputs_;
  std::unordered_map<Key, Value> values_;
  Values exported_;
  std::vector<Slot> exported_slots_;
  std::unordered_map<NodeId, Slot> slots_by_node_;
  Branches branches_;
  bool is_in_place_ = false;
};

Stage lower_with_pins(const Continuation& from, const Call* call) {
  Lowering first(from, call, {});
  try {
    Stage stage = first.run();
    // A symbol that turned out to be fixed is better lowered as a number from the start.
    const StageInputs::Pins pins = first.inputs().implied_pins();
    if (pins.empty()) return stage;
    Branches branches = std::move(stage.branches);
    stage = Lowering(from, call, pins).run();
    stage.branches = std::move(branches);  // A pinned size is no constant of the model.
    if (first.facts().made_choices()) stage.facts.note_choice();
    return stage;
  } catch (const Error& error) {
    if (call == nullptr && first.facts().made_choices()) throw MissingFact(error.what());
    throw;
  }
}

}  // namespace

void check_output_type(const onnx::ValueInfo& declared, ElementType type) {
  if (declared.type == ElementType::undefined || declared.type == type) return;
  fail_invalid("the output {} is declared as {}, but its nodes give {}", in_quotes(declared.name),
               declared.type, type);
}

void fail_sequence() {
  fail_unsupported(
      "unsupported type sequence: only the sequence operators of the graph "
      "that made one can read it");
}

Continuation begin_lowering(std::shared_ptr<const onnx::Model> model,
                            const std::map<std::string, int64_t>& dims) {
  if (const auto obstacles = list_unsupported(*model); !obstacles.empty()) {
    fail_unsupported("{}", joined(obstacles, "; "));
  }
  check_declarations(*model);
  Continuation state{.model = std::move(model)};
  const onnx::Graph& graph = state.model->graph;
  const auto scope = std::make_shared<Scope>(graph, nullptr, state.model->opsets,
                                             onnx::Attributes(), state.key_count);
  push_frame(state, scope, {});

  std::set<std::string> names;
  for (onnx::ValueInfo input : graph.inputs) {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      onnx::Dimension& dimension = (*input.shape)[axis];
      if (dimension.size) continue;
      const std::string name =
          dimension.name.empty() ? formatted("{}[{}]", input.name, axis) : dimension.name;
      names.insert(printable(name));
      if (const auto given = dims.find(name); given != dims.end()) dimension.size = given->second;
    }
    bind_fresh(state, scope->key_of(input.name), input);
  }
  for (const auto& [name, size] : dims) {
    if (!names.contains(printable(name))) {
      fail_input("no input has a dimension {}{}; the free ones are [{}]", in_quotes(name),
                 suggestion(name, {names.begin(), names.end()}), joined(names));
    }
    if (size < 0) fail_input("the dimension {} cannot be {}", in_quotes(name), size);
  }
  return state;
}

Stage lower_stage(const Continuation& from, const Call* call) {
  Stage stage = lower_with_pins(from, call);
  const bool gives_outputs = !stage.rest && from.outer_depth == 0;
  for (size_t i = 0; gives_outputs && i < stage.graph.outputs.size(); ++i) {
    check_output_type(from.model->graph.outputs[i],
                      stage.graph[stage.graph.outputs[i]].type.element);
  }
  return stage;
}

}  // namespace tenon::ops
