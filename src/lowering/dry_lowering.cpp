#include "lowering/dry_lowering.hpp"

#include <algorithm>

#include "base/deadline.hpp"
#include "ir/size_folding.hpp"
#include "lowering/limit_checks.hpp"
#include "lowering/stated_types.hpp"
#include "lowering/value_table.hpp"
#include "ops/narrow_types.hpp"

namespace tenon::lowering {
namespace {

using namespace ir;
using ScopePointer = std::shared_ptr<const Scope>;
using GraphPointer = std::shared_ptr<const onnx::Graph>;
using Kind = Outcome::Kind;

// Stand-ins for the operands of a host operator are not made beyond this many elements.
constexpr int64_t most_stand_in_elements = int64_t{1} << 22;

/// Throws if an attribute, such as Cast's `to`, names an element type that Tenon lacks.
void check_named_types(const onnx::Node& node, const Scope& scope) {
  for (const auto& [name, given] : node.attributes) {
    const auto* code = std::get_if<int64_t>(scope.resolve(given));
    if (!names_a_type(name) || code == nullptr || *code <= 0 || *code > UINT8_MAX) continue;
    const auto type = static_cast<ElementType>(*code);
    if (!is_supported(carrier_of(type)))
      fail_unsupported("the element type {} is unsupported", type);
  }
}

/// An empty Value stands for a value that is unknown.
class DryLowering final : public ops::Driver {
 public:
  DryLowering(const onnx::Model& model, std::optional<int64_t> free_size)
      : model_(model), free_size_(free_size), builder_(facts_), inputs_(builder_, nullptr, {}) {
    inputs_.invent_sizes();
  }

  Outcomes run(const std::map<std::string, int64_t>& dims) {
    attempt(&model_, "", [&] {
      check_declarations(model_);
      const auto scope = std::make_shared<Scope>(model_.graph, nullptr, model_.opsets,
                                                 onnx::Attributes(), key_count_);
      Values arguments;
      for (const onnx::ValueInfo& input : model_.graph.inputs)
        attempt(&input, "", [&] { add_input(input, dims, arguments.emplace_back()); });
      walk(scope, arguments, [&] {
        for (const onnx::ValueInfo& output : model_.graph.outputs)
          attempt(&output, "", [&] { check_output(output, *scope); });
      });
    });
    return std::move(outcomes_);
  }

  Builder& builder() override { return builder_; }
  const Limits& limits() const override { return model_.limits; }
  std::vector<Size> sizes_of(const Value& integers) override { return inputs_.sizes(integers); }
  Tensor contents_of(const Value& value) override { return inputs_.contents(value); }
  bool is_differentiated() const override { return false; }
  /// The answer decides a rank, so it is never guessed: a symbolic size throws MissingFact.
  bool is_one(const Size& size) override { return facts_.specialise(size) == 1; }

  std::optional<Values> lower_in_place(const onnx::Graph& graph, const Values& inputs) override {
    if (!may_unroll(builder_.graph(), key_count_)) return std::nullopt;
    const Values results = results_of(graph, inputs);
    if (!std::ranges::all_of(results, &Value::operator bool)) throw Skipped{};
    return results;
  }

 private:
  /// Thrown for a node that reads an unknown value.
  struct Skipped {};

  template <class Work>
  void attempt(const void* subject, const std::string& place, Work work) {
    Outcome outcome{Kind::lowered, place};
    const bool has_guesses = facts_.made_choices() || has_guesses_ || free_size_;
    try {
      work();
    } catch (const Skipped&) {
      outcome.kind = Kind::skipped;
    } catch (const NeedsData&) {
      outcome = {Kind::waits, place, "it needs a computed value"};
    } catch (const MissingFact& missing) {
      outcome = {Kind::waits, place, missing.what()};
    } catch (const Error& error) {
      check_deadline();
      if (error.kind() == ErrorKind::system) throw;
      const bool is_certain =
          !has_guesses || (error.kind() == ErrorKind::unsupported && !free_size_);
      outcome = {Kind::failed, place, error.what(), is_certain};
    }
    const auto [known, is_new] = outcomes_.of.try_emplace(subject, outcome);
    if (is_new) outcomes_.order.push_back(subject);
    if (outcome.kind > known->second.kind) known->second = outcome;
  }

  void add_input(const onnx::ValueInfo& input, const std::map<std::string, int64_t>& dims,
                 Value& value) {
    if (!input.kind.empty() && !is_supported(input.type)) return;
    if (!input.shape || input.kind.empty())
      throw MissingFact(formatted("the input {} declares no shape", in_quotes(input.name)));
    Shape shape;
    for (const auto& [size, label] : *input.shape) {
      const std::string name = dimension_name(label, input.name, shape.size());
      const auto fixed = size ? size : dims.contains(name) ? dims.at(name) : free_size_;
      shape.push_back(fixed ? Size(*fixed) : facts_.add_symbol(name, std::nullopt));
    }
    value = stand_in(input.name, {input.type, shape});
  }

  void check_output(const onnx::ValueInfo& output, const Scope& scope) {
    const Key key = scope.key_of(output.name);
    if (const Value value = value_of(key)) check_output_type(output, value.type());
  }

  Value stand_in(const std::string& name, const TensorType& type) {
    builder_.set_name(name);
    return inputs_.add(Continuation::Computed{slot_count_++, type});
  }

  Value stand_in_of_rank(const std::string& name, ElementType type, size_t rank) {
    Shape shape;
    while (shape.size() < rank)
      shape.push_back(facts_.add_symbol(formatted("{}[{}]", name, shape.size()), std::nullopt));
    return stand_in(name, {type, shape});
  }

  Value value_of(Key key) {
    if (sequences_.contains(key)) return stand_in("sequence", {ElementType::int64, {}});
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    for (const ScopePointer& scope : scopes_) {
      if (const onnx::Initializer* stored = scope->initializer_of(key)) {
        builder_.set_name(stored->name);
        return values_[key] = ops::stored_value(builder_, stored->tensor);
      }
    }
    return {};
  }

  /// `at_end` runs while the scope's values can still be read.
  void walk(const ScopePointer& scope, const Values& arguments, FunctionRef<void()> at_end) {
    check_depth(model_.limits, std::ssize(scopes_));
    const auto leave = [](std::vector<ScopePointer>* scopes) { scopes->pop_back(); };
    scopes_.push_back(scope);
    const std::unique_ptr<std::vector<ScopePointer>, decltype(leave)> entered(&scopes_);
    for (size_t i = 0; i < std::min(arguments.size(), scope->graph().inputs.size()); ++i)
      values_[scope->key_of(scope->graph().inputs[i].name)] = arguments[i];
    for (const onnx::Node* node : scope->nodes()) {
      check_deadline();
      attempt(node, describe(*node), [&] { visit(*node, scope); });
    }
    at_end();
  }

  Values results_of(const ScopePointer& scope, const Values& arguments) {
    Values results;
    walk(scope, arguments, [&] {
      for (const onnx::ValueInfo& output : scope->graph().outputs)
        results.push_back(value_of(scope->key_of(output.name)));
    });
    return results;
  }

  Values results_of(const onnx::Graph& graph, const Values& arguments) {
    walked_.insert(&graph);
    return results_of(subgraph_scope(graph, scopes_.back(), key_count_), arguments);
  }

  void visit(const onnx::Node& node, const ScopePointer& scope) {
    try {
      lower(node, *scope);
    } catch (...) {
      // Its subgraphs still have nodes that can be checked.
      for (const auto& [name, attribute] : node.attributes) {
        const auto* body = std::get_if<GraphPointer>(scope->resolve(attribute));
        if (body != nullptr && !walked_.contains(body->get())) results_of(**body, {});
      }
      throw;
    }
  }

  bool is_given(const std::string& name, const Scope& scope) const {
    return !name.empty() && !omitted_.contains(scope.key_of(name));
  }

  ops::NodeInput input_for(const ops::Operator& row, Key key) {
    for (const ScopePointer& scope : scopes_) {
      if (const Value codes = codes_for(row, scope->initializer_of(key), builder_)) return codes;
    }
    const auto found = sequences_.find(key);
    if (found == sequences_.end() || !row.takes(ops::Kind::sequence)) return value_of(key);
    const Values& items = found->second;
    return ops::SequenceOperand{std::ssize(items), [&items](int64_t at) { return items[at]; }};
  }

  void lower(const onnx::Node& node, const Scope& scope) {
    if (const onnx::Function* function = find_function(model_, node))
      return bind(node, call(*function, node, scope));
    const ops::Operator* row = ops::find_operator(node);
    // `list_unsupported` already reports an unknown operator or domain.
    if (row == nullptr || row->lower == nullptr || !scope.opsets().contains(node.domain))
      throw Skipped{};

    std::vector<ops::NodeInput> inputs;
    bool reads_unknown = false;
    for (const std::string& name : node.inputs) {
      inputs.push_back(is_given(name, scope) ? input_for(*row, scope.key_of(name)) : Value());
      const auto* tensor = std::get_if<Value>(&inputs.back());
      reads_unknown |= is_given(name, scope) && tensor != nullptr && !*tensor;
    }
    check_named_types(node, scope);
    if (reads_unknown) throw Skipped{};
    ops::Node view(node, scope, std::move(inputs), *this);
    bind_results(node, apply(*row, view, node));
  }

  /// A node that fails gets a second try, without the guards that earlier nodes added.
  ops::Results apply(const ops::Operator& row, ops::Node& view, const onnx::Node& node) {
    builder_.set_name(label_of(node));
    const NodeId first = builder_.graph().size();
    const auto lower_and_check = [&] {
      ops::Results results = row.lower(view);
      check_constants(model_.limits, builder_.graph(), first);
      return results;
    };
    try {
      return lower_and_check();
    } catch (const Error&) {
      if (facts_.guards().empty()) throw;
    }
    has_guesses_ |= facts_.made_choices();
    Facts fresh;
    for (int number = 0; number < facts_.symbol_count(); ++number)
      fresh.add_symbol(facts_.describe(Size::symbol(number)), std::nullopt);
    facts_ = std::move(fresh);
    return lower_and_check();
  }

  void bind_results(const onnx::Node& node, const ops::Results& results) {
    match(
        results,
        [&](const Values& values) {
          for (size_t i = 0; i < node.outputs.size(); ++i) {
            if (node.outputs[i].empty()) continue;
            if (i >= values.size() || !values[i]) fail_invalid("it has no output {}", i);
            check_rank(model_.limits, "its result", values[i].rank());
          }
          bind(node, values);
        },
        [&](const ops::HostCall& host) {
          const Values found = run_on_stand_ins(host, node);
          bind(node, host.finish ? host.finish(found) : found);
        },
        [&](const ops::Branch& branch) { bind(node, results_of(branch, node)); },
        [&](const ops::Sequence& sequence) { new_sequence(node) = sequence.items; },
        [&](const ops::SequenceEdit& edit) {
          Values& items = new_sequence(node);
          items = sequences_.at(scopes_.back()->key_of(node.inputs[0]));
          const auto place = items.begin() + edit.position;
          edit.item ? items.insert(place, edit.item) : items.erase(place);
        });
  }

  Values& new_sequence(const onnx::Node& node) {
    if (node.outputs.size() != 1 || node.outputs[0].empty()) fail_invalid("it needs one output");
    return sequences_[scopes_.back()->key_of(node.outputs[0])];
  }

  void bind(const onnx::Node& node, const Values& results) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size()) fail_invalid("it has no output {}", i);
      values_[scopes_.back()->key_of(node.outputs[i])] = results[i];
    }
  }

  Values call(const onnx::Function& function, const onnx::Node& node, const Scope& caller) {
    Values operands;
    for (const std::string& name : node.inputs)
      operands.push_back(is_given(name, caller) ? value_of(caller.key_of(name)) : Value());
    const auto scope = function_scope(model_, function, node, caller, key_count_);
    for (size_t i = 0; i < function.body.inputs.size(); ++i) {
      if (i >= node.inputs.size() || !is_given(node.inputs[i], caller))
        omitted_.insert(scope->key_of(function.body.inputs[i].name));
    }
    return results_of(scope, operands);
  }

  /// Unless the condition is a constant, the results have only what both branches agree on.
  Values results_of(const ops::Branch& branch, const onnx::Node& node) {
    if (branch.condition.is_constant())
      return results_of(branch.taken_if(condition_of(branch, inputs_) != 0), {});
    // A branch may be invalid for the sizes that never take it.
    if (branch.condition.node().origin != Origin::data) has_guesses_ = true;
    const Values yes = results_of(branch.taken_if(true), {});
    const Values no = results_of(branch.taken_if(false), {});
    Values results(std::min(yes.size(), no.size()));
    for (size_t i = 0; i < results.size(); ++i) {
      if (!yes[i] || !no[i]) continue;
      if (yes[i].type() != no[i].type())
        fail_invalid("its branches give {} and {}", yes[i].type(), no[i].type());
      if (yes[i].rank() != no[i].rank())
        throw MissingFact("its branches give tensors of different ranks");
      results[i] = yes[i].shape() == no[i].shape()
                       ? stand_in(label_of(node), {yes[i].type(), yes[i].shape()})
                       : stand_in_of_rank(label_of(node), yes[i].type(), yes[i].rank());
    }
    return results;
  }

  /// Lowers one trip of a host operator's subgraph. Returns zeros, so a Loop's condition is false.
  std::vector<Tensor> try_body(const onnx::Graph& body, std::span<const TensorView> given) {
    for (const std::string_view name : names_captured_by(body))
      value_of(scopes_.back()->key_of(name));
    Values first;
    Values arguments;
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string& name = body.inputs[i].name;
      Shape shape =
          arguments.emplace_back(stand_in_of_rank(name, given[i].type, given[i].rank())).shape();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (given[i].shape[axis] != 1) shape[axis] = given[i].shape[axis];
      }
      first.push_back(stand_in(name, {given[i].type, shape}));
    }
    // The first trip has the operands' fixed sizes, and a later one may have any.
    if (may_unroll(builder_.graph(), key_count_)) results_of(body, first);
    std::vector<Tensor> results;
    for (const Value& result : results_of(body, arguments)) {
      if (!result) throw Skipped{};
      results.push_back(
          tensor_of_reals(result.type(), Dims::filled(result.rank(), 1), std::array{0.0}));
    }
    return results;
  }

  /// Small values of the symbols that pass the operands' guards, since a host operator assumes that
  /// its operands' shapes agree.
  std::vector<int64_t> small_sizes(const Values& operands) const {
    std::vector<bool> is_used(facts_.symbol_count());
    for (const Value& operand : operands) {
      if (operand) mark_symbols(operand.shape(), is_used);
    }
    std::vector<int64_t> symbols(is_used.size(), 1);
    std::vector<Condition> required;
    for (const Condition& guard : facts_.guards()) {
      bool matters = false;
      for (int number = 0; number < std::ssize(is_used); ++number)
        matters |= is_used[number] && guard.value.depends_on(number);
      if (matters && guard.test != Condition::Test::nonzero) required.push_back(guard);
    }
    for (const Condition& guard : required) {
      const auto summands = guard.value.summands();
      if (guard.holds(symbols) || summands.size() != 1) continue;
      const auto& [coefficient, factor] = summands[0];
      if (const auto number = factor.as_symbol())
        symbols[*number] = std::max<int64_t>(-guard.value.constant_term() / coefficient, 0);
    }
    for (const Condition& guard : required) {
      if (!guard.holds(symbols)) throw NeedsData{};
    }
    return symbols;
  }

  /// Running a host operator on stand-ins shows the types and the ranks of its results.
  Values run_on_stand_ins(const ops::HostCall& host, const onnx::Node& node) {
    const std::vector<int64_t> symbols =
        host.body != nullptr ? std::vector<int64_t>() : small_sizes(host.operands);
    std::vector<Tensor> elements;
    std::vector<TensorView> operands;
    for (const Value& operand : host.operands) {
      TensorView& view = operands.emplace_back();
      if (!operand) continue;
      Dims shape;
      for (const Size& size : operand.shape())
        shape.push_back(host.body == nullptr || size.is_constant() ? size.evaluate(symbols) : 1);
      if (element_count(shape) > most_stand_in_elements) throw NeedsData{};
      // Ones make a Loop run one trip. Other operators get zeros, which are valid indices.
      const std::array number{host.body != nullptr ? 1.0 : 0.0};
      elements.push_back(tensor_of_reals(operand.type(), {}, number));
      view = {elements.back().data(), operand.type(), shape, Dims::filled(shape.size(), 0)};
    }
    std::vector<Tensor> trip;
    std::vector<TensorView> trip_views;
    bool is_in_body = false;
    const auto run_body = [&](std::span<const TensorView> given) {
      if (trip.empty()) {
        is_in_body = true;
        trip = try_body(*host.body, given);
        is_in_body = false;
        for (const Tensor& result : trip) trip_views.push_back(result.view());
      }
      return std::span<const TensorView>(trip_views);
    };
    Values results;
    try {
      Heap heap(model_.strings);
      for (const Tensor& result : host.function(operands, {heap, run_body}))
        results.push_back(stand_in_of_rank(label_of(node), result.type(), result.shape().size()));
    } catch (const Error&) {
      if (is_in_body) throw;
      throw NeedsData{};
    }
    return results;
  }

  const onnx::Model& model_;
  std::optional<int64_t> free_size_;
  Facts facts_;
  bool has_guesses_ = false;  // Whether there were guesses that `facts_` has no record of.
  Builder builder_;
  StageInputs inputs_;
  Key key_count_ = 0;
  Slot slot_count_ = 0;
  std::vector<ScopePointer> scopes_;
  std::unordered_map<Key, Value> values_;
  std::unordered_map<Key, Values> sequences_;
  std::set<Key> omitted_;  // The inputs of functions that their callers left out.
  std::set<const onnx::Graph*> walked_;
  Outcomes outcomes_;
};

}  // namespace

Outcomes lower_dry(const onnx::Model& model, const std::map<std::string, int64_t>& dims,
                   std::optional<int64_t> free_size) {
  return DryLowering(model, free_size).run(dims);
}

}  // namespace tenon::lowering
