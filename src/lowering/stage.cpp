// Walks a model's nodes in order, and has each one's operator add itself to the stage's graph.
#include "lowering/stage.hpp"

#include <utility>

#include "base/deadline.hpp"
#include "lowering/limit_checks.hpp"
#include "lowering/stage_end.hpp"

namespace tenon::lowering {
namespace {

using namespace ir;

class StageLowering final : public ops::Driver {
 public:
  StageLowering(Continuation from, const Call* call, StageInputs::FixedSizes fixed_sizes)
      : state_(std::move(from)),
        builder_(state_.facts),
        inputs_(builder_, call, std::move(fixed_sizes)),
        values_(state_, builder_, inputs_) {
    if (call != nullptr) state_.facts.set_values(call->symbols);
  }

  const StageInputs& inputs() const { return inputs_; }
  const Facts& facts() const { return state_.facts; }

  /// Thrown by `run` after the node that first ties a symbol to a number, if it is asked to.
  struct SizeFixed {};

  Stage run(bool stops_at_fixed_size = false) {
    stops_at_fixed_size_ = stops_at_fixed_size;
    // Every fresh tensor joins the signature, used or not, in the order of the slots.
    std::map<Slot, Key> fresh;
    for (const auto& [key, binding] : state_.bindings) {
      if (const auto* input = std::get_if<Continuation::Fresh>(&binding)) fresh[input->slot] = key;
    }
    for (const auto& [slot, key] : fresh) values_.tensor(key);

    std::optional<Stage> stage = lower_frames(1);
    try {
      if (!stage) stage = end().at_outputs(values_.outputs_of(*state_.frames.back().scope));
    } catch (const NeedsHandle& need) {
      stage = end().at_new_handle(need.sequence);
    }
    stage->branches = branches_;
    return std::move(*stage);
  }

  Builder& builder() override { return builder_; }
  const Limits& limits() const override { return state_.model->limits; }
  std::vector<Size> sizes_of(const Value& integers) override { return inputs_.sizes(integers); }
  Tensor contents_of(const Value& value) override {
    const auto* input = value.node().as<Input>();
    const Slot slot =
        input != nullptr && input->position >= 0 ? inputs_.slots()[input->position] : 0;
    return inputs_.contents(slot < 0 ? builder_.stored(stored_in(*state_.model, slot).tensor)
                                     : value);
  }
  bool is_differentiated() const override { return state_.is_differentiated; }
  bool is_one(const Size& size) override { return state_.facts.decide(equal(size, 1), false); }

  std::optional<Values> lower_in_place(const onnx::Graph& graph, const Values& inputs) override {
    if (!may_unroll(builder_.graph(), state_.key_count)) return std::nullopt;
    const std::string name = builder_.name();
    const size_t depth = state_.frames.size();
    const auto scope = subgraph_scope(graph, state_.frames.back().scope, state_.key_count);
    state_.push_frame(scope, {});
    for (size_t i = 0; i < inputs.size(); ++i)
      values_.set(scope->key_of(graph.inputs[i].name), inputs[i]);
    const bool was_in_place = std::exchange(is_in_place_, true);
    std::optional<Values> outputs;
    try {
      lower_frames(depth + 1);
      outputs = values_.outputs_of(*scope);
      if (!std::ranges::all_of(*outputs, &Value::operator bool)) outputs.reset();
    } catch (const Interrupted&) {
      outputs.reset();
    } catch (const NeedsHandle&) {
      outputs.reset();
    }
    is_in_place_ = was_in_place;
    state_.frames.resize(depth);
    builder_.set_name(name);
    return outputs;
  }

 private:
  /// Thrown where a subgraph that is being lowered in place would end the stage.
  struct Interrupted {};

  StageEnd end() {
    if (is_in_place_) throw Interrupted{};
    return {state_, builder_, inputs_, values_};
  }

  /// Lowers until frame number `depth` has no node left. Returns the stage if it ends sooner.
  std::optional<Stage> lower_frames(size_t depth) {
    while (true) {
      const Continuation::Frame& frame = state_.frames.back();
      const std::shared_ptr<const Scope> scope = frame.scope;
      if (frame.next_node == scope->nodes().size()) {
        if (state_.frames.size() == depth) return std::nullopt;
        leave_frame();
        continue;
      }
      const onnx::Node& node = *scope->nodes()[frame.next_node];
      try {
        check_deadline();
        const NodeId first = builder_.graph().size();
        const size_t guards = facts().guards().size();
        if (auto stage = lower(node, *scope)) return stage;
        if (stops_at_fixed_size_ && !inputs_.implied_fixed_sizes(guards).empty()) throw SizeFixed{};
        check_constants(limits(), builder_.graph(), first);
      } catch (const NeedsHandle& need) {
        return end().at_new_handle(need.sequence);
      } catch (const MissingFact& missing) {
        throw MissingFact(missing.at(describe(node)).what());
      } catch (const Error& error) {
        throw error.at(describe(node));
      }
    }
  }

  void leave_frame() {
    const auto& [scope, next_node, results] = state_.frames.back();
    const std::vector<onnx::ValueInfo>& outputs = scope->graph().outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] == unwanted) continue;
      if (i >= outputs.size() || !values_.pass(scope->key_of(outputs[i].name), results[i]))
        fail_invalid("it has no output {}", i);
    }
    state_.frames.pop_back();
  }

  /// Returns the stage if it ends here.
  std::optional<Stage> lower(const onnx::Node& node, const Scope& scope) {
    std::vector<Key> outputs;
    for (const std::string& name : node.outputs)
      outputs.push_back(name.empty() ? unwanted : scope.key_of(name));
    if (const onnx::Function* function = find_function(*state_.model, node)) {
      enter_function(*function, node, scope, outputs);
      return std::nullopt;
    }

    const ops::Operator& row = *ops::find_operator(node);
    std::vector<ops::NodeInput> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? Value() : values_.input_for(row, scope.key_of(name)));
    builder_.set_name(label_of(node));
    ops::Node view(node, scope, std::move(inputs), *this);
    ops::Results results;
    const onnx::Graph* taken = nullptr;
    try {
      results = row.lower(view);
      finish_on_host_findings(results);
      take_both_branches_at_need(results);
      if (const auto* branch = std::get_if<ops::Branch>(&results)) taken = &choose(*branch);
    } catch (const NeedsData&) {
      Stage stage = end().before_next_node(formatted("{} needs a computed value", describe(node)));
      stage.way_out = row.way_out;
      return stage;
    }

    const auto* host = std::get_if<ops::HostCall>(&results);
    if (host != nullptr && host->body != nullptr && !is_in_place_) {
      // Each list that the body captures needs a handle first.
      for (const std::string_view name : names_captured_by(*host->body))
        values_.tensor(scope.key_of(name));
    }
    if (host == nullptr || !host->finish) ++state_.frames.back().next_node;
    std::optional<Stage> stage;
    match(
        results,
        [&](const Values& tensors) {
          values_.bind(outputs, tensors);
          for (const Value& tensor : tensors) {
            if (tensor) builder_.set_model_type(tensor, tensor.type());
          }
        },
        [&](const ops::Sequence& sequence) { values_.bind(outputs, sequence); },
        [&](const ops::SequenceEdit& edit) {
          values_.bind(outputs, scope.key_of(node.inputs[0]), edit);
        },
        [&](const ops::Branch& /*branch*/) {
          state_.push_frame(subgraph_scope(*taken, state_.frames.back().scope, state_.key_count),
                            outputs);
        },
        [&](const ops::HostCall& call) { stage = end().at_host_call(call, node, outputs); });
    return stage;
  }

  void finish_on_host_findings(ops::Results& results) {
    const auto* host = std::get_if<ops::HostCall>(&results);
    if (host != nullptr && host->gives_floats && state_.is_differentiated && !is_in_place_)
      fail_unsupported("it runs on the host here, where it has no derivative");
    if (is_in_place_ || state_.findings.empty()) return;
    if (host != nullptr) {
      Values findings;
      for (const Key key : state_.findings) findings.push_back(values_.tensor(key));
      results = host->finish(findings);
    }
    state_.findings.clear();
  }

  /// A loop that is differentiated cannot go to the host for the condition of an If inside it.
  void take_both_branches_at_need(ops::Results& results) {
    const auto* branch = std::get_if<ops::Branch>(&results);
    if (branch == nullptr || !is_in_place_ || !state_.is_differentiated) return;
    try {
      condition_of(*branch, inputs_);
      return;
    } catch (const NeedsData&) {
      std::optional<Values> yes = lower_in_place(branch->taken_if(true), {});
      const std::optional<Values> no = lower_in_place(branch->taken_if(false), {});
      if (!yes || !no || !std::ranges::equal(*yes, *no, {}, &Value::shape, &Value::shape)) throw;
      const Value condition = reshape(cast(branch->condition, ElementType::boolean), {});
      for (size_t i = 0; i < yes->size(); ++i) (*yes)[i] = select(condition, (*yes)[i], (*no)[i]);
      results = *yes;
    }
  }

  const onnx::Graph& choose(const ops::Branch& branch) {
    const bool holds = state_.facts.specialise(condition_of(branch, inputs_)) != 0;
    const onnx::Graph* taken = &branch.taken_if(holds);
    const onnx::Graph* other = holds ? branch.if_false : branch.if_true;
    if (!taken->inputs.empty()) fail_invalid("its branch has inputs");
    // A function or an unrolled loop may meet one If several times, with different constants.
    branches_.taken.insert(taken);
    branches_.ruled_out.erase(taken);
    if (!branch.condition.is_constant() || other == nullptr) {
      branches_.depend_on_call = true;
    } else if (!branches_.taken.contains(other)) {
      branches_.ruled_out.insert(other);
    }
    return *taken;
  }

  void enter_function(const onnx::Function& function, const onnx::Node& node, const Scope& caller,
                      const std::vector<Key>& outputs) {
    ++state_.frames.back().next_node;
    check_function_nodes(limits(), state_.function_nodes += std::ssize(function.body.nodes));
    const auto scope = function_scope(*state_.model, function, node, caller, state_.key_count);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i].empty()) continue;
      values_.pass(caller.key_of(node.inputs[i]), scope->key_of(function.body.inputs[i].name));
    }
    state_.push_frame(scope, outputs);
  }

  Continuation state_;
  Builder builder_;
  StageInputs inputs_;
  ValueTable values_;
  Branches branches_;
  bool is_in_place_ = false;
  bool stops_at_fixed_size_ = false;
};

/// If guards tie a symbol to one number, the stage is lowered again with that number. The first
/// layer usually shows all such sizes, so with `hurries` the first run ends there.
Stage lower_with_fixed_sizes(const Continuation& from, const Call* call, bool hurries) {
  StageLowering first(from, call, {});
  try {
    std::optional<Branches> branches;
    try {
      Stage stage = first.run(hurries);
      if (first.inputs().implied_fixed_sizes().empty()) return stage;
      branches = std::move(stage.branches);
    } catch (const StageLowering::SizeFixed&) {
      branches.reset();
    }
    StageLowering second(from, call, first.inputs().implied_fixed_sizes());
    if (first.facts().made_choices()) second.builder().facts().note_choice();
    Stage stage = second.run();
    // The second run mistakes a pinned size for a constant of the model.
    if (branches) {
      stage.branches = std::move(*branches);
    } else if (!stage.branches.ruled_out.empty() ||
               !second.inputs().implied_fixed_sizes().empty()) {
      return lower_with_fixed_sizes(from, call, false);
    }
    return stage;
  } catch (const Error& error) {
    if (hurries && !first.inputs().implied_fixed_sizes().empty())
      return lower_with_fixed_sizes(from, call, false);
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

Stage lower_stage(const Continuation& from, const Call* call) {
  Stage stage = lower_with_fixed_sizes(from, call, true);
  const bool gives_outputs = !stage.rest && from.outer_depth == 0;
  for (size_t i = 0; gives_outputs && i < stage.graph.outputs.size(); ++i) {
    check_output_type(from.model->graph.outputs[i],
                      stage.graph[stage.graph.outputs[i]].type.element);
  }
  return stage;
}

}  // namespace tenon::lowering
