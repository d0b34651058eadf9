// An older file's tensor may be a recipe over several of today's, such as weights times a scale.
// Its values are traced back through that recipe, and the scale keeps the value that the model
// gives it.
#include "generate/migration.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "generate/released_folding.hpp"
#include "generate/released_tensors.hpp"
#include "ir/interpreter.hpp"
#include "ir/size_folding.hpp"
#include "passes/rewrite.hpp"
#include "tenon/embed/weights.hpp"

namespace tenon::generate {
namespace {

using namespace ir;
using Numbers = std::vector<double>;

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

std::span<const double> values_of(const Compilation& compilation, const Parameter& parameter) {
  const sample::Buffer& buffer = compilation.program.buffers[parameter.buffer];
  return std::span(compilation.values).subspan(buffer.offset, buffer.size());
}

bool is_learned(const Value& value) {
  const Graph& graph = value.builder().graph();
  const NodeId id = value.id();
  return std::ranges::any_of(ancestors(graph, {&id, 1}),
                             [&](NodeId under) { return graph[under].is<Stored>(); });
}

bool only_rearranges(const Value& value) {
  return (value.node().is<View>() || value.node().is<Reshape>()) &&
         product(value.shape()) == product(value.operand(0).shape());
}

/// The recipes of both releases in one graph, and the values that the file gives to today's nodes.
class Recipes {
 public:
  explicit Recipes(const Compilation& today) {
    for (const Parameter& parameter : today.parameters) add(today, parameter);
    first_older_ = builder_.graph().size();
  }

  Value add(const Compilation& compilation, const Parameter& parameter) {
    const sample::Buffer& buffer = compilation.program.buffers[parameter.buffer];
    return builder_.copy(*buffer.graph, buffer.source);
  }

  bool is_todays(const Value& value) const { return value.id() < first_older_; }

  Numbers evaluate(const Value& value) { return to_doubles(evaluate_now(with_changes(value))); }

  /// Changes the tensors that `value` is computed from, so that it evaluates to `wanted`. Elements
  /// that are already right are left as they are.
  void assign(const Value& value, const Numbers& wanted) {
    const Numbers present = evaluate(value);
    if (std::ranges::equal(present, wanted, is_same)) return;
    // A tensor that today's program only rearranges may be in an older recipe too.
    if (is_todays(value) && !only_rearranges(value)) {
      changes_[value.id()] = constant(value, wanted);
      return;
    }
    const auto [source, positions, values] = trace_back(value, wanted);
    if (!source) return;
    Numbers changed = evaluate(source);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!is_same(present[i], wanted[i])) changed[static_cast<size_t>(positions[i])] = values[i];
    }
    assign(source, changed);
  }

 private:
  /// For each element of a node, an element of one operand and the value that it must have.
  struct Trace {
    Value source;
    Numbers positions;
    Numbers values;
  };

  Trace trace_back(const Value& value, const Numbers& wanted) {
    if (value.node().is<View>() || value.node().is<Reshape>()) {
      const Value source = value.operand(0);
      const Value moved = builder_.add(Primitive(value.node().primitive), {numbering(source)},
                                       {ElementType::float64, value.shape()});
      return {source, evaluate(moved), wanted};
    }
    using enum Function;
    for (const auto& [function, inverse] :
         {std::pair(add, subtract), {subtract, add}, {multiply, divide}, {divide, multiply}}) {
      const Values x = passes::arguments_of(value, function);
      if (x.empty()) continue;
      const int learned = is_learned(x[0]) ? 0 : 1;
      const Value result = constant(value, wanted);
      const Value other = with_changes(x[1 - learned]);
      const bool is_reversed = learned == 1 && (function == subtract || function == divide);
      const Value needed =
          is_reversed ? call(function, {other, result}) : call(inverse, {result, other});
      return {x[learned], evaluate(broadcast_to(numbering(x[learned]), value.shape())),
              evaluate(needed)};
    }
    return {};
  }

  Value constant(const Value& like, const Numbers& values) {
    return builder_.constant(tensor_of_reals(like.type(), ir::evaluate(like.shape()), values));
  }

  /// 0, 1, 2, ... in the shape of `like`.
  Value numbering(const Value& like) {
    return reshape(builder_.iota(product(like.shape()), ElementType::float64), like.shape());
  }

  Value with_changes(const Value& value) {
    std::map<NodeId, Value> changed;
    const NodeId root = value.id();
    for (const NodeId id : ancestors(builder_.graph(), {&root, 1})) {
      const Node node = builder_.graph()[id];
      Values operands;
      for (const NodeId operand : node.operands) operands.push_back(changed.at(operand));
      changed[id] = changes_.contains(id) ? changes_[id]
                    : operands.empty()    ? Value(builder_, id)
                                          : builder_.add(node.primitive, operands, node.type);
    }
    return changed.at(root);
  }

  Facts facts_;
  Builder builder_{facts_};
  NodeId first_older_;
  std::map<NodeId, Value> changes_;
};

/// Replaces the values by the file's, which must have just the compilation's tensors.
void load(const std::string& path, const std::string& graph_hash, Compilation& compilation) {
  std::vector<embed::ExpectedTensor> tensors;
  for (const Parameter& parameter : compilation.parameters) {
    tensors.push_back({parameter.name.c_str(), parameter.type.c_str(), parameter.shape.c_str()});
  }
  compilation.values =
      embed::read_weights<double>(path, graph_hash, {tensors.data(), tensors.size()});
}

void unmerge(const Compilation& older, Compilation& today) {
  Recipes recipes(today);
  std::vector<Value> nodes;
  std::vector<Parameter> taken;
  for (const Parameter& parameter : older.parameters) {
    // A mask that an operator derives from a weight follows that weight, by today's formula.
    const Value node = recipes.add(older, parameter);
    if (node.type() == ElementType::boolean && node.node().is<Map>()) continue;
    nodes.push_back(node);
    taken.push_back(parameter);
  }
  const auto wanted = [&](size_t i) {
    const std::span<const double> values = values_of(older, taken[i]);
    return Numbers(values.begin(), values.end());
  };
  // Tensors that both releases have are assigned first: a merged tensor may contain one of them as
  // its scale, and must be unmerged with the file's value of that scale.
  std::map<NodeId, size_t> unchanged;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!recipes.is_todays(nodes[i])) continue;
    recipes.assign(nodes[i], wanted(i));
    unchanged[nodes[i].id()] = i;
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!recipes.is_todays(nodes[i])) recipes.assign(nodes[i], wanted(i));
  }

  for (size_t i = 0; i < nodes.size(); ++i) {
    const Numbers values = wanted(i);
    double largest = 0;
    for (const double value : values)
      largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    const auto is_close = [&](double a, double b) {
      return is_same(a, b) || std::abs(a - b) <= 1e-5 * largest;
    };
    if (!std::ranges::equal(recipes.evaluate(nodes[i]), values, is_close)) {
      fail_input(
          "no weights give its tensor {} with the model's scales and shifts; compile the model "
          "that it was made from",
          in_quotes(taken[i].name));
    }
  }

  today.values.clear();
  for (const Parameter& parameter : today.parameters) {
    const Value node = recipes.add(today, parameter);
    // The file may have more digits than the model's type.
    const Numbers values =
        unchanged.contains(node.id()) ? wanted(unchanged[node.id()]) : recipes.evaluate(node);
    today.values.insert(today.values.end(), values.begin(), values.end());
  }
}

}  // namespace

void carry_weights(const Request& request, Compilation& compilation) {
  const std::string& path = request.from_weights;
  try {
    const embed::Safetensors file = embed::read_safetensors(path);
    const std::string graph_hash = check_seal(file);
    if (graph_hash == compilation.graph_hash) {
      load(path, graph_hash, compilation);
    } else {
      // Operators' formulas may have changed since, so the tensors must fit and not the hash.
      const auto older =
          compile_program(request.model, request.options, static_cast<int>(request.workspace_level),
                          released_passes());
      take_released_tensors(file, *older);
      unmerge(*older, compilation);
    }
    const auto is_double = [](const auto& entry) { return entry.second.type == "F64"; };
    for (Parameter& parameter : compilation.parameters) {
      if (parameter.type == "F32" && std::ranges::any_of(file.tensors, is_double))
        parameter.type = "F64";
    }
  } catch (const std::runtime_error& error) {
    fail_input("{}: {}", printable(path), error.what());
  }
}

}  // namespace tenon::generate
