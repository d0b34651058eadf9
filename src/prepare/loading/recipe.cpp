#include "prepare/loading/recipe.hpp"

#include <map>
#include <unordered_map>

#include "base/deadline.hpp"
#include "ir/interpreter.hpp"
#include "ir/strides.hpp"
#include "system/huge_pages.hpp"
#include "system/memory.hpp"
#include "tensor/strided.hpp"

namespace tenon::prepare {
namespace {

using namespace ir;

size_t bytes_of(const Node& node) {
  return byte_count(node.type.element, evaluate(node.type.shape));
}

Graph graph_of(const Source& tensor) {
  const TensorType type{tensor->type(), shape_of(tensor->shape())};
  return {{{Stored{tensor}, {}, type, Origin::constant, {}, tensor->identity()}}, {}, {0}};
}

TensorView viewed(const TensorView& tensor, const View& view, const Dims& shape) {
  const auto [offset, strides] = strides_of(view, tensor.strides);
  const TensorView result(tensor.data, tensor.type, shape, strides);
  return result.size() > 0 ? advanced(result, offset) : result;
}

}  // namespace

void fold_by_interpreter(const Node& node, std::span<const TensorView> operands,
                         const TensorView& result) {
  ir::evaluate(node, {}, operands, result);
}

Tensor new_tensor(ElementType type, const Dims& shape) {
  return {type, shape, allocate_quickest_pages(byte_count(type, shape))};
}

Recipe::Recipe(const Source& tensor) : Recipe(graph_of(tensor), std::array{0}) {}

Recipe::Recipe(const Graph& graph, std::span<const NodeId> roots) : name_(graph[roots[0]].name) {
  const std::vector<NodeId> order = ancestors(graph, roots);
  const auto moved = [&](NodeId id) {
    return static_cast<NodeId>(std::ranges::lower_bound(order, id) - order.begin());
  };
  check_deadline();
  size_t largest = 0;
  for (const NodeId id : order) {
    Node& node = graph_.nodes.emplace_back(graph[id]);
    for (NodeId& operand : node.operands) operand = moved(operand);
    if (!node.is<Stored>()) continue;
    sources_.push_back(node.as<Stored>()->tensor);
    if (bytes_of(node) > largest) std::tie(largest, name_) = std::pair(bytes_of(node), node.name);
  }
  const auto label = [](const Source& tensor) {
    return formatted("{} {}{}", tensor->identity(), tensor->type(), tensor->shape());
  };
  std::multimap<std::string, Source> by_label;
  for (const Source& tensor : sources_) by_label.emplace(label(tensor), tensor);
  sources_.clear();
  for (const auto& entry : by_label) sources_.push_back(entry.second);

  std::string structure;
  for (const NodeId root : roots) {
    graph_.outputs.push_back(moved(root));
    structure += is_plain() ? label(sources_[0]) : to_string(graph[root].digest);
  }
  digest_ = digest_of(structure);
}

bool Recipe::owns_value() const {
  const Node& root = graph_[graph_.outputs[0]];
  return !root.is<View>() && !root.is<Reshape>();
}

size_t Recipe::work_bytes() const {
  size_t total = 0;
  for (const Node& node : graph_.nodes) {
    const bool is_alias =
        node.is<View>() || (node.is<Reshape>() && !graph_[node.operands[0]].is<View>());
    if (!is_alias) total += bytes_of(node);
  }
  return total;
}

size_t Recipe::viewed_bytes() const {
  size_t total = 0;
  for (const NodeId root : graph_.outputs)
    total += graph_[root].is<View>() ? bytes_of(graph_[root]) : 0;
  return total;
}

Recipe::Values Recipe::evaluate(std::span<const Tensor> elements, Folder fold) const {
  std::unordered_map<Source, size_t> positions;
  for (size_t i = 0; i < sources_.size(); ++i) positions.emplace(sources_[i], i);
  Values all;
  for (const Node& node : graph_.nodes) {
    check_deadline();
    const Dims shape = ir::evaluate(node.type.shape);
    std::vector<TensorView> operands;
    for (const NodeId operand : node.operands) operands.push_back(all.views[operand]);
    if (const auto* stored = node.as<Stored>()) {
      all.owners.push_back(elements[positions.at(stored->tensor)]);
      all.views.push_back(all.owners.back().view());
    } else if (node.is<View>() || (node.is<Reshape>() && operands[0].is_contiguous())) {
      all.owners.push_back(all.owners[node.operands[0]]);
      all.views.push_back(node.is<View>() ? viewed(operands[0], *node.as<View>(), shape)
                                          : TensorView(operands[0].data, operands[0].type, shape));
    } else {
      const TensorView result =
          all.owners.emplace_back(new_tensor(node.type.element, shape)).view();
      all.views.push_back(result);
      try {
        fold(node, operands, result);
      } catch (const Error& error) {
        throw error.at("node " + in_quotes(node.name));
      }
    }
  }
  Values roots;
  for (const NodeId root : graph_.outputs) {
    roots.views.push_back(all.views[root]);
    roots.owners.push_back(all.owners[root]);
  }
  return roots;
}

}  // namespace tenon::prepare
