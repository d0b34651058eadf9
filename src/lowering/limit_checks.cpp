#include "lowering/limit_checks.hpp"

#include "base/limits.hpp"
#include "onnx/scope.hpp"
#include "system/memory.hpp"

namespace tenon::lowering {
namespace {

/// Counts the nodes that calls expand to, with each function read once.
class Expansion {
 public:
  explicit Expansion(const onnx::Model& model) : model_(model) {}

  /// `own` is what each of the graph's own nodes counts: 1 inside a function, and 0 outside.
  int64_t nodes_of(const onnx::Graph& graph, int64_t own, int64_t depth) {
    check_depth(model_.limits, depth);
    int64_t total = 0;
    for (const onnx::Node& node : graph.nodes) {
      total += own;
      if (const auto* function = find_function(model_, node)) total += nodes_of(*function, depth);
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute))
          total += nodes_of(**body, own, depth + 1);
      }
      check_function_nodes(model_.limits, total);
    }
    return total;
  }

 private:
  static constexpr int64_t being_counted = -1;

  int64_t nodes_of(const onnx::Function& function, int64_t depth) {
    const auto [count, is_new] = counts_.try_emplace(&function, being_counted);
    if (is_new) count->second = nodes_of(function.body, 1, depth + 1);
    if (count->second == being_counted)
      fail_invalid("the graph is invalid: the function {} calls itself", in_quotes(function.name));
    return count->second;
  }

  const onnx::Model& model_;
  std::map<const onnx::Function*, int64_t> counts_;
};

}  // namespace

void check_declarations(const onnx::Model& model) {
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    if (input.shape)
      check_rank(model.limits, "the input " + in_quotes(input.name), std::ssize(*input.shape));
  }
  if (!model.functions.empty()) Expansion(model).nodes_of(model.graph, 0, 0);
}

void check_rank(const Limits& limits, std::string_view subject, int64_t rank) {
  if (rank > limits.rank)
    fail_limit(limits, &Limits::rank, formatted("{} has {} axes", subject, rank));
}

void check_depth(const Limits& limits, int64_t depth) {
  if (depth > limits.depth) {
    fail_limit(limits, &Limits::depth,
               formatted("its functions and subgraphs are nested {} deep", depth));
  }
}

void check_function_nodes(const Limits& limits, int64_t nodes) {
  if (nodes > limits.function_nodes) {
    fail_limit(limits, &Limits::function_nodes,
               formatted("its functions expand to {} nodes or more", nodes));
  }
}

void check_constants(const Limits& limits, const ir::Graph& graph, ir::NodeId first) {
  for (ir::NodeId id = first; id < graph.size(); ++id) {
    const ir::Node& node = graph[id];
    if (!ir::is_static(node.type.shape)) continue;
    // This refuses a size that overflows, constant or not.
    const Dims shape = ir::evaluate(node.type.shape);
    const auto bytes = static_cast<int64_t>(byte_count(node.type.element, shape));
    if (bytes <= limits.constant_bytes || node.origin == ir::Origin::data ||
        node.is<ir::Stored>() || node.is<ir::Dequantise>())
      continue;
    const auto is_as_large = [&](ir::NodeId operand) {
      const ir::Size count = ir::product(graph[operand].type.shape);
      return count.is_constant() && count.constant_term() >= element_count(shape);
    };
    if (std::ranges::none_of(node.operands, is_as_large)) {
      fail_limit(limits, &Limits::constant_bytes,
                 formatted("it makes a constant of {} bytes", bytes));
    }
  }
}

}  // namespace tenon::lowering
