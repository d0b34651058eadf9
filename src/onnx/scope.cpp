#include "onnx/scope.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/deadline.hpp"
#include "base/text.hpp"

namespace tenon::onnx {
namespace {

std::vector<std::string_view> names_defined_by(const Graph& graph) {
  std::vector<std::string_view> names;
  for (const auto& input : graph.inputs) names.emplace_back(input.name);
  for (const auto& initializer : graph.initializers) names.emplace_back(initializer.name);
  for (const auto& node : graph.nodes)
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  return names;
}

}  // namespace

std::vector<std::string_view> names_read_by(const Node& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  std::erase(names, "");
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
      std::ranges::copy(names_captured_by(**graph), std::back_inserter(names));
    }
  }
  return names;
}

std::vector<std::string_view> names_captured_by(const Graph& graph) {
  std::set<std::string_view> names;
  for (const auto& output : graph.outputs) names.insert(output.name);
  for (const auto& node : graph.nodes) {
    for (const std::string_view name : names_read_by(node)) names.insert(name);
  }
  for (const std::string_view name : names_defined_by(graph)) names.erase(name);
  return {names.begin(), names.end()};
}

Scope::Scope(const Graph& graph, std::shared_ptr<const Scope> parent, Opsets opsets,
             Attributes attributes, Key& next_key)
    : graph_(graph),
      parent_(std::move(parent)),
      opsets_(std::move(opsets)),
      attributes_(std::move(attributes)) {
  for (const std::string_view name : names_defined_by(graph)) {
    if (!keys_.try_emplace(name, next_key++).second) {
      fail_invalid("the graph is invalid: the value {} is defined twice", in_quotes(name));
    }
  }
  for (const Initializer& initializer : graph.initializers) {
    if (!initializer.name.empty()) initializers_[keys_.at(initializer.name)] = &initializer;
  }
  order_nodes();
  note_readers();
}

void Scope::note_readers() {
  const auto note = [&](std::string_view name, size_t position) {
    if (const auto key = find_key(name)) last_readers_[*key] = position;
  };
  for (size_t position = 0; position < nodes_.size(); ++position) {
    check_deadline();
    for (const std::string_view name : names_read_by(*nodes_[position])) note(name, position);
  }
  for (const auto& output : graph_.outputs) note(output.name, nodes_.size());
}

// ONNX asks for nodes in order, but not every exporter obeys.
void Scope::order_nodes() {
  const std::vector<Node>& all = graph_.nodes;
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const std::string& output : all[i].outputs) producers[output] = i;
  }
  const auto producers_of = [&](const std::vector<std::string_view>& names) {
    std::vector<size_t> found;
    for (const std::string_view name : names) {
      if (const auto it = producers.find(name); it != producers.end()) found.push_back(it->second);
    }
    return found;
  };

  std::vector<std::string_view> outputs;
  for (const auto& output : graph_.outputs) outputs.emplace_back(output.name);
  std::vector<std::vector<size_t>> sources(all.size());
  std::set<size_t> live;
  for (std::vector<size_t> pending = producers_of(outputs); !pending.empty();) {
    const size_t i = pending.back();
    pending.pop_back();
    if (!live.insert(i).second) continue;
    check_deadline();
    sources[i] = producers_of(names_read_by(all[i]));
    pending.insert(pending.end(), sources[i].begin(), sources[i].end());
  }

  enum class Mark { unseen, open, done };
  std::vector<Mark> marks(all.size(), Mark::unseen);
  for (std::vector<size_t> stack(live.rbegin(), live.rend()); !stack.empty();) {
    const size_t i = stack.back();
    if (marks[i] != Mark::unseen) {
      if (std::exchange(marks[i], Mark::done) == Mark::open) nodes_.push_back(&all[i]);
      stack.pop_back();
      continue;
    }
    marks[i] = Mark::open;
    for (const size_t source : sources[i]) {
      if (marks[source] == Mark::open) {
        fail_invalid("the graph is invalid: {} is part of a cycle", describe(all[i]));
      }
      stack.push_back(source);
    }
  }
}

std::optional<Key> Scope::find_key(std::string_view name) const {
  if (const auto found = keys_.find(name); found != keys_.end()) return found->second;
  return parent_ ? parent_->find_key(name) : std::nullopt;
}

Key Scope::key_of(std::string_view name) const {
  const auto key = find_key(name);
  if (!key) fail_invalid("the graph is invalid: nothing defines the value {}", in_quotes(name));
  return *key;
}

const Initializer* Scope::initializer_of(Key key) const {
  const auto found = initializers_.find(key);
  return found == initializers_.end() ? nullptr : found->second;
}

bool Scope::is_read_from(size_t position, Key key) const {
  const auto last = last_readers_.find(key);
  return last != last_readers_.end() && last->second >= position;
}

const Attribute* Scope::resolve(const Attribute& attribute) const {
  const auto* reference = std::get_if<AttributeReference>(&attribute);
  if (reference == nullptr) return &attribute;
  if (parent_) return parent_->resolve(attribute);
  const auto found = attributes_.find(reference->name);
  return found == attributes_.end() ? nullptr : &found->second;
}

std::shared_ptr<const Scope> subgraph_scope(const Graph& graph,
                                            const std::shared_ptr<const Scope>& parent,
                                            Key& next_key) {
  return std::make_shared<Scope>(graph, parent, parent->opsets(), Attributes(), next_key);
}

std::shared_ptr<const Scope> function_scope(const Model& model, const Function& function,
                                            const Node& call, const Scope& caller, Key& next_key) {
  if (call.inputs.size() > function.body.inputs.size()) fail_invalid("it has too many inputs");
  Attributes attributes = function.defaults;
  for (const auto& [name, attribute] : call.attributes) {
    if (const Attribute* value = caller.resolve(attribute)) attributes[name] = *value;
  }
  Opsets opsets = function.opsets;
  opsets.insert(model.opsets.begin(), model.opsets.end());
  return std::make_shared<Scope>(function.body, nullptr, opsets, attributes, next_key);
}

const Function* find_function(const Model& model, const Node& node) {
  const auto key = std::tie(node.op_type, node.domain, node.overload);
  const auto found = std::ranges::lower_bound(model.functions, key, {}, &Function::key);
  return found != model.functions.end() && found->key() == key ? &*found : nullptr;
}

const std::string& label_of(const Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::string describe(const Node& node) {
  return formatted("node {} ({})", in_quotes(label_of(node)), printable(node.op_type));
}

}  // namespace tenon::onnx
