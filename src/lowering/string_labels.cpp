#include "lowering/string_labels.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/deadline.hpp"
#include "ops/table.hpp"

namespace tenon::lowering {
namespace {

using ops::Classes;
using ops::ClassLists;
using ops::Strings;

/// The values of a graph, and of its enclosing graphs, that hold strings or maps.
using LabelledValues = std::map<std::string, Classes*>;

bool holds_strings(const std::shared_ptr<StoredTensor>& tensor) {
  return tensor->type() == ElementType::text;
}

/// A quick test, so that most models, which have no strings, skip the full walk.
bool may_have_strings(const onnx::Graph& graph) {
  const auto in_attribute = [](const auto& attribute) {
    const auto* tensor = std::get_if<std::shared_ptr<StoredTensor>>(&attribute.second);
    const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.second);
    return attribute.first.starts_with("value_string") || (tensor && holds_strings(*tensor)) ||
           (body && may_have_strings(**body));
  };
  const auto in_node = [&](const onnx::Node& node) {
    return !node.domain.empty() || std::ranges::any_of(node.attributes, in_attribute);
  };
  return std::ranges::any_of(graph.initializers, holds_strings, &onnx::Initializer::tensor) ||
         std::ranges::any_of(graph.nodes, in_node);
}

bool is_map(const Classes* list) {
  return list != nullptr && list->key_type != ElementType::undefined;
}

Classes* list_of(const LabelledValues& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? nullptr : found->second;
}

/// Walks a model, and applies each node's rule.
class Numbering {
 public:
  explicit Numbering(onnx::Model& model) : model_(model) {}

  Strings run() {
    const ClassLists outputs = walk(model_.graph, {});
    for (const auto& write : writes_) write();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] == nullptr) continue;
      onnx::ValueInfo& output = model_.graph.outputs[i];
      output.classes = is_map(outputs[i]) ? outputs[i]->keys : outputs[i]->names();
      output.key_type = outputs[i]->key_type;
    }
    return obstacles_;
  }

 private:
  class Visit final : public ops::LabelledNode {
   public:
    Visit(Numbering& numbering, onnx::Node& node, const LabelledValues& values)
        : numbering_(numbering), node_(node), values_(values) {
      for (const std::string& name : node.inputs) untaken_.push_back(list_of(values, name));
    }

    ClassLists run() {
      const ops::Operator* row = ops::find_operator(node_);
      const bool is_call = find_function(numbering_.model_, node_) != nullptr;
      // `list_unsupported` reports an operator that has no row.
      if (row == nullptr && !is_call) return {};
      if (std::ranges::any_of(untaken_, is_map) && (is_call || !row->takes(ops::Kind::map))) {
        refuse(formatted("unsupported type map ({} reads one)", describe(node_)));
        return {};
      }
      const bool has_rule = !is_call && row->takes(ops::Kind::strings);
      const ClassLists results = has_rule ? row->labels(*this) : ClassLists();
      if (std::ranges::any_of(untaken_, std::identity()))
        refuse(formatted("unsupported type string ({} reads one)", describe(node_)));
      return results;
    }

    onnx::Node& node() override { return node_; }

    Classes* take(size_t first, size_t last) override {
      ClassLists taken;
      for (size_t i = first; i < std::min(last, untaken_.size()); ++i)
        taken.push_back(std::exchange(untaken_[i], nullptr));
      return join(taken);
    }

    ClassLists subgraph_outputs(size_t skipped) override {
      ClassLists results;
      for (auto& [name, attribute] : node_.attributes) {
        auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute);
        if (body == nullptr) continue;
        const auto copy = std::make_shared<onnx::Graph>(**body);
        *body = copy;
        ClassLists outputs = numbering_.walk(*copy, values_);
        outputs.erase(outputs.begin(), outputs.begin() + std::min(skipped, outputs.size()));
        for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i)
          outputs[i] = join({results[i], outputs[i]});
        results = outputs;
      }
      return results;
    }

    Classes* new_list(const Strings& names) override { return numbering_.new_list(names); }
    void when_numbered(std::function<void()> write) override {
      numbering_.writes_.push_back(std::move(write));
    }
    void refuse(const std::string& obstacle) override { numbering_.obstacles_.push_back(obstacle); }

   private:
    Classes* join(const ClassLists& lists) {
      if (std::ranges::none_of(lists, std::identity())) return nullptr;
      if (!std::ranges::all_of(lists, std::identity())) {
        refuse(formatted("invalid types: {} mixes strings and numbers", describe(node_)));
        return nullptr;
      }
      for (Classes* list : lists) lists[0]->join(*list);
      return lists[0];
    }

    Numbering& numbering_;
    onnx::Node& node_;
    const LabelledValues& values_;
    ClassLists untaken_;  // Each input's list, until the node's rule takes it.
  };

  /// Returns the lists of the graph's outputs.
  ClassLists walk(onnx::Graph& graph, LabelledValues values) {
    for (const onnx::ValueInfo& input : graph.inputs) values.erase(input.name);
    for (onnx::Initializer& stored : graph.initializers) {
      values.erase(stored.name);
      if (holds_strings(stored.tensor)) values[stored.name] = number(stored);
    }
    onnx::Key keys = 0;
    const onnx::Scope order(graph, nullptr, {}, {}, keys);
    for (const onnx::Node* next : order.nodes()) {
      check_deadline();
      onnx::Node& node = graph.nodes[next - graph.nodes.data()];
      const ClassLists results = Visit(*this, node, values).run();
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        values.erase(node.outputs[i]);
        if (i < results.size() && results[i] != nullptr && !node.outputs[i].empty())
          values[node.outputs[i]] = results[i];
      }
    }
    ClassLists outputs;
    for (onnx::ValueInfo& output : graph.outputs) {
      const Classes* list = outputs.emplace_back(list_of(values, output.name));
      if (list == nullptr || is_map(list)) continue;
      if (output.type != ElementType::text && output.type != ElementType::undefined) {
        obstacles_.push_back(
            formatted("invalid output {}: it is declared as {}, but its nodes give strings",
                      in_quotes(output.name), output.type));
      }
      output.type = ElementType::int64;
    }
    return outputs;
  }

  Classes* new_list(const Strings& names) {
    lists_.emplace_back().add(names);
    return &lists_.back();
  }

  Classes* number(onnx::Initializer& stored) {
    const Strings names = stored.tensor->read().strings();
    Classes* list = new_list(names);
    writes_.emplace_back([list, names, &tensor = stored.tensor] {
      tensor = numbered_tensor(*list, names, tensor->shape());
    });
    return list;
  }

  onnx::Model& model_;
  std::deque<Classes> lists_;
  std::vector<std::function<void()>> writes_;
  Strings obstacles_;
};

}  // namespace

Strings number_strings(onnx::Model& model) {
  return may_have_strings(model.graph) ? Numbering(model).run() : Strings();
}

}  // namespace tenon::lowering
