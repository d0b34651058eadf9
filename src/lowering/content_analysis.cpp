#include "lowering/content_analysis.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/deadline.hpp"
#include "lowering/own_copies.hpp"
#include "lowering/stated_types.hpp"
#include "ops/table.hpp"

namespace tenon::lowering {
namespace {

using ops::Contents;
using ops::ContentsList;
using ops::Strings;

/// The values of a graph, and of its enclosing graphs, that hold more than numbers.
using KnownContents = std::map<std::string, const Contents*>;

/// A quick test, so that most models, which have only numbers, skip the full walk.
bool may_hold_more(const onnx::Graph& graph) {
  const auto is_more = [](ElementType type) { return carrier_of(type) != type; };
  const auto in_node = [&](const onnx::Node& node) {
    const ops::Operator* row = ops::find_operator(node);
    if (row == nullptr || row->rule == nullptr) return false;
    const auto in_attribute = [&](const auto& entry) {
      const auto& [name, attribute] = entry;
      const auto* tensor = std::get_if<std::shared_ptr<StoredTensor>>(&attribute);
      return name.find("string") != std::string::npos || (tensor && is_more((*tensor)->type())) ||
             (names_a_type(name) && is_more(ops::type_named_by(node, name)));
    };
    return row->always_needs_rule || std::ranges::any_of(node.attributes, in_attribute);
  };
  const auto is_stored_more = [&](const auto& stored) { return is_more(stored.tensor->type()); };
  return std::ranges::any_of(graph.inputs, declares_more_than_numbers) ||
         std::ranges::any_of(graph.outputs, declares_more_than_numbers) ||
         std::ranges::any_of(graph.initializers, is_stored_more) ||
         std::ranges::any_of(graph.nodes, in_node);
}

const Contents* contents_of(const KnownContents& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? nullptr : found->second;
}

bool is_a(const Contents* contents, ops::Kind kind) {
  return (contents == nullptr ? ops::Kind::tensor : contents->kind) == kind;
}

/// Walks a model, and applies each node's rule.
class ContentAnalysis {
 public:
  explicit ContentAnalysis(onnx::Model& model) : model_(model) {}

  Strings run() {
    onnx::Graph& graph = model_.graph;
    ContentsList inputs;
    for (onnx::ValueInfo& input : graph.inputs) {
      if (inputs.emplace_back(make_declared(input)) != nullptr) carry(input, input);
    }
    const ContentsList outputs = walk(graph, {}, inputs);
    for (const auto& write : writes_) write();
    model_.strings = open_list_.names();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string fault = carry_output(graph.outputs[i], outputs[i]);
      // An operator that Tenon lacks may give anything.
      if (!fault.empty() && !met_unknown_) obstacles_.push_back(fault);
    }
    return obstacles_;
  }

 private:
  class Visit final : public ops::RuleSite {
   public:
    Visit(ContentAnalysis& analysis, onnx::Node& node, const KnownContents& values)
        : analysis_(analysis), node_(node), values_(values) {
      for (const std::string& name : node.inputs) untaken_.push_back(contents_of(values, name));
    }

    ContentsList run() {
      if (onnx::Function* function = callee_of(analysis_.model_, node_))
        return analysis_.walk(function->body, {}, untaken_);
      const ops::Operator* row = ops::find_operator(node_);
      // `list_unsupported` reports an operator that has no row.
      analysis_.met_unknown_ |= row == nullptr;
      if (row == nullptr) return {};
      node_.stated_inputs = state(untaken_);
      ContentsList results = row->rule != nullptr ? row->rule(*this) : ContentsList();
      node_.stated_outputs = state(results);
      const auto unread = std::ranges::find_if(untaken_, std::identity());
      if (unread != untaken_.end())
        refuse(formatted("unsupported type {} ({} reads one)", name_of(*unread), describe(node_)));
      return results;
    }

    onnx::Node& node() override { return node_; }

    const Contents* take(size_t position) override {
      return position < untaken_.size() ? std::exchange(untaken_[position], nullptr) : nullptr;
    }

    const Contents* take_tensors(size_t first, size_t last) override {
      std::optional<const Contents*> shared;
      for (size_t i = first; i < std::min(last, untaken_.size()); ++i) {
        const bool is_tensor = untaken_[i] == nullptr || is_a(untaken_[i], ops::Kind::strings) ||
                               is_a(untaken_[i], ops::Kind::narrow);
        if (is_tensor && !node_.inputs[i].empty())
          shared = shared ? join(*shared, take(i)) : take(i);
      }
      return shared.value_or(nullptr);
    }

    const Contents* require(size_t position, ops::Kind kind) override {
      const Contents* found = take(position);
      if (is_a(found, kind)) return found;
      const Contents* wanted =
          kind == ops::Kind::strings ? make_tensor(ElementType::text) : make({kind});
      if (!analysis_.met_unknown_) {
        refuse(formatted("invalid types: input {} of {} holds {}, not {}", position,
                         describe(node_), in_words(found), in_words(wanted)));
      }
      return wanted;
    }

    const Contents* join(const Contents* a, const Contents* b) override {
      if (a == b) return a;
      // A sequence may stand where an optional sequence does, as both are one handle.
      if (is_a(a, ops::Kind::sequence) && is_a(b, ops::Kind::optional)) std::swap(a, b);
      if (is_a(a, ops::Kind::optional) && is_a(b, ops::Kind::sequence)) {
        join(a->item, b);
      } else if (a == nullptr || !is_a(b, a->kind) || a->type != b->type || a->keys != b->keys) {
        refuse(formatted("invalid types: {} mixes {} and {}", describe(node_), in_words(a),
                         in_words(b)));
      } else if (a->classes != nullptr) {
        a->classes->join(*b->classes);
      } else {
        join(a->item, b->item);
      }
      return a;
    }

    ContentsList walk(const std::string& attribute, const ContentsList& inputs) override {
      const auto found = node_.attributes.find(attribute);
      if (found == node_.attributes.end()) return {};
      if (onnx::Graph* body = own_subgraph(found->second))
        return analysis_.walk(*body, values_, inputs);
      refuse(formatted("unsupported subgraph: {} has none of its own", describe(node_)));
      return {};
    }

    const Contents* make(Contents contents) override { return analysis_.make(std::move(contents)); }
    const Contents* make_strings(const Strings& names) override {
      return analysis_.make_strings(names);
    }
    const Contents* make_declared(const onnx::ValueInfo& declared) override {
      return analysis_.make_declared(declared);
    }
    void when_numbered(std::function<void()> write) override {
      analysis_.writes_.push_back(std::move(write));
    }
    void refuse(const std::string& obstacle) override { analysis_.obstacles_.push_back(obstacle); }

   private:
    static std::vector<onnx::ValueInfo> state(const ContentsList& all) {
      std::vector<onnx::ValueInfo> stated;
      if (std::ranges::any_of(all, std::identity()))
        std::ranges::transform(all, std::back_inserter(stated), stated_type_of);
      return stated;
    }

    ContentAnalysis& analysis_;
    onnx::Node& node_;
    const KnownContents& values_;
    ContentsList untaken_;  // What each input holds, until the node's rule takes it.
  };

  /// Returns what the graph's outputs hold.
  ContentsList walk(onnx::Graph& graph, KnownContents values, const ContentsList& inputs) {
    const auto define = [&](const std::string& name, const ContentsList& all, size_t position) {
      values.erase(name);
      if (position < all.size() && all[position] != nullptr && !name.empty())
        values[name] = all[position];
    };
    for (size_t i = 0; i < graph.inputs.size(); ++i) define(graph.inputs[i].name, inputs, i);
    for (onnx::Initializer& stored : graph.initializers) define(stored.name, {number(stored)}, 0);
    onnx::Key keys = 0;
    const onnx::Scope order(graph, nullptr, {}, {}, keys);
    for (const onnx::Node* next : order.nodes()) {
      check_deadline();
      onnx::Node& node = graph.nodes[next - graph.nodes.data()];
      const ContentsList results = Visit(*this, node, values).run();
      for (size_t i = 0; i < node.outputs.size(); ++i) define(node.outputs[i], results, i);
    }
    ContentsList outputs;
    for (onnx::ValueInfo& output : graph.outputs) {
      outputs.push_back(contents_of(values, output.name));
      if (&graph != &model_.graph) output.type = carrier_of(output.type);
    }
    return outputs;
  }

  const Contents* make(Contents contents) { return &contents_.emplace_back(std::move(contents)); }

  const Contents* make_strings(const Strings& names) {
    lists_.emplace_back().add(names);
    return make({.kind = ops::Kind::strings, .classes = &lists_.back()});
  }

  const Contents* make_declared(const onnx::ValueInfo& declared) {
    using enum ops::Kind;
    const Contents* held = nullptr;
    if (declared.type == ElementType::text) held = make({.kind = strings, .classes = &open_list_});
    if (is_narrow(declared.type)) held = make({narrow, declared.type});
    if (declared.kind == "sequence") held = make({.kind = sequence, .item = held});
    if (declared.kind == "map") held = make({map, declared.key_type, held});
    return declared.is_optional ? make({.kind = optional, .item = held}) : held;
  }

  const Contents* number(onnx::Initializer& stored) {
    if (stored.tensor->type() != ElementType::text)
      return make_declared({"", "tensor", stored.tensor->type()});
    const Strings names = stored.tensor->read().strings();
    const Contents* strings = make_strings(names);
    writes_.emplace_back([strings, names, &tensor = stored.tensor] {
      tensor = numbered_tensor(*strings->classes, names, tensor->shape());
    });
    return strings;
  }

  onnx::Model& model_;
  std::deque<Contents> contents_;
  std::deque<ops::Classes> lists_;
  ops::Classes open_list_{true};
  std::vector<std::function<void()>> writes_;
  Strings obstacles_;
  bool met_unknown_ = false;
};

}  // namespace

Strings number_contents(onnx::Model& model) {
  if (!any_graph(model, [](const onnx::Graph& graph) { return may_hold_more(graph); })) return {};
  separate_calls(model);
  return ContentAnalysis(model).run();
}

}  // namespace tenon::lowering
