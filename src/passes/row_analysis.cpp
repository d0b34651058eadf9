#include "passes/row_analysis.hpp"

#include <algorithm>
#include <set>

#include "ir/strides.hpp"
#include "sample/independence.hpp"

namespace tenon::passes {
namespace {

using namespace ir;

// Fewer rows do not fill a tile.
constexpr int64_t fewest_region_rows = 32;
// A larger stored table, such as an embedding, is read a row at a time by a Gather of its own.
constexpr int64_t largest_region_table = 1 << 16;
// Writing a value to memory and reading it back takes about as long as this many multiply-adds for
// each element, and this many more for each row.
constexpr int64_t repeated_work_an_element = 32;
constexpr int64_t repeated_work_a_row = 256;
// A value that would wait in memory while other regions run, as for a reverse pass, is worth more.
constexpr int64_t repeated_work_of_waiting = 256;
// That is only worth this much while the value fits in the cache.
constexpr int64_t repeated_work_of_cached = 64;

/// The elements of one row, or 0 if that is not a fixed number.
int64_t row_width(const TensorType& type) {
  if (type.shape.empty()) return 0;
  const Size width = product(std::span(type.shape).subspan(1));
  return width.is_constant() ? width.constant_term() : 0;
}

bool has_float_rows(const TensorType& type) {
  return is_float(type.element) && row_width(type) > 0 &&
         (!type.shape[0].is_constant() || type.shape[0].constant_term() >= fewest_region_rows);
}

/// Whether the indices are the same all along each row.
bool is_one_index_a_row(const Graph& graph, const Node& indices) {
  if (row_width(indices.type) == 1) return true;
  if (const auto* view = indices.as<View>()) {
    return std::ranges::all_of(std::span(view->axes).subspan(1), [](const View::Axis& axis) {
      return axis.source == View::no_source;
    });
  }
  // Such as a cast from int32.
  return indices.is<Map>() && indices.operands.size() == 1 &&
         graph[indices.operands[0]].type.shape == indices.type.shape &&
         is_one_index_a_row(graph, graph[indices.operands[0]]);
}

class RowAnalysis {
 public:
  RowAnalysis(const Graph& graph, Facts& facts, const Target& target, Reach reach)
      : graph_(graph), facts_(facts), target_(target), reach_(reach), nodes_(graph.nodes.size()) {}

  std::vector<RowNode> run() {
    // Where the layers on nodes stay separate steps, their epilogues take the work between them.
    const auto totalled = std::ranges::find_if(graph_.nodes, [](const Node& node) {
      return node.is<MatMul>() && node.as<MatMul>()->is_totalled;
    });
    const auto is_on_those_nodes = [&](const Node& node) {
      return totalled != graph_.nodes.end() && has_rows(node.type, totalled->type.shape[0], facts_);
    };
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (sums_rows(graph_, graph_[id])) sums_.push_back(id);
      const bool gathers = reach_ != Reach::nothing && gathers_rows(graph_, graph_[id]) &&
                           !is_on_those_nodes(graph_[id]);
      nodes_[id].is_rowwise = gathers || works_on_rows(graph_[id]);
      const auto follows = [&](NodeId operand) { return nodes_[operand].follows_gather; };
      nodes_[id].follows_gather =
          gathers || (nodes_[id].is_rowwise && std::ranges::any_of(graph_[id].operands, follows));
    }
    for (const NodeId output : graph_.outputs) nodes_[output].readers.insert(no_region);
    std::vector<RowNode> roles(nodes_.size());
    for (NodeId id = graph_.size(); id-- > 0;) roles[id] = decide(id);
    return roles;
  }

 private:
  static constexpr NodeId no_region = -1;

  struct Found {
    bool is_rowwise = false;
    bool follows_gather = false;
    std::set<NodeId> readers;  ///< The regions that read it, each by the node at which it ends.
  };

  /// Called from the last node to the first.
  RowNode decide(NodeId id) {
    const Node& node = graph_[id];
    std::set<NodeId> readers = nodes_[id].readers;
    const bool is_read_outside = readers.erase(no_region) > 0;
    RowNode found;
    if (nodes_[id].is_rowwise && !readers.empty()) {
      found.role = readers.size() == 1 && !is_read_outside ? RowRole::inside
                   : is_cheap(id, readers)                 ? RowRole::repeated
                                                           : RowRole::outside;
    }
    if (found.role == RowRole::outside) readers.clear();
    if (found.role == RowRole::outside || is_read_outside) {
      found.ends_region =
          sums_rows(graph_, node) || (nodes_[id].follows_gather && is_float(node.type.element) &&
                                      !node.is<View>() && !node.is<Reshape>());
      readers.insert(found.ends_region ? id : no_region);
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const bool is_in_body = node.is<Scatter>() ? i == 2 : !gathers_rows(graph_, node);
      std::set<NodeId>& theirs = nodes_[node.operands[i]].readers;
      if (is_in_body) theirs.insert(readers.begin(), readers.end());
      if (!is_in_body) theirs.insert(no_region);
    }
    return found;
  }

  /// Whether a sum of rows ends between the node and its last reader.
  bool waits(NodeId id, const std::set<NodeId>& readers) const {
    return std::ranges::any_of(sums_,
                               [&](NodeId sum) { return id < sum && sum < *readers.rbegin(); });
  }

  bool is_cheap(NodeId root, const std::set<NodeId>& readers) const {
    if (!waits(root, readers)) return costs_at_most(root, repeated_work_an_element);
    if (costs_at_most(root, repeated_work_of_cached)) return true;
    return costs_at_most(root, repeated_work_of_waiting) && !stays_cached(graph_[root].type);
  }

  bool stays_cached(const TensorType& type) const {
    const auto most = target_.cached_bytes / static_cast<int64_t>(byte_width(type.element));
    return most > 0 && facts_.decide(at_most(product(type.shape), most), false);
  }

  /// `worth` is in multiply-adds for each element.
  bool costs_at_most(NodeId root, int64_t worth) const {
    int64_t allowance = repeated_work_a_row + worth * row_width(graph_[root].type);
    std::set<NodeId> pending{root};
    while (!pending.empty() && allowance >= 0) {
      const NodeId id = pending.extract(std::prev(pending.end())).value();
      const Node& node = graph_[id];
      if (node.is_constant()) continue;
      const bool is_loaded = !nodes_[id].is_rowwise || gathers_rows(graph_, node);
      const int64_t each = is_loaded ? repeated_work_an_element / 4
                           : node.is<MatMul>()
                               ? graph_[node.operands[0]].type.shape.back().constant_term()
                               : 1;
      allowance -= each * row_width(node.type);
      if (!is_loaded) pending.insert(node.operands.begin(), node.operands.end());
    }
    return allowance >= 0;
  }

  bool is_in_reach(const Node& node) const {
    const bool reduces = reach_ <= Reach::reductions;
    return match(
        node.primitive, [&](const AnyOf<Map, View> auto&) { return reach_ <= Reach::maps; },
        [&](const AnyOf<Reshape, Concat, Reduce, Softmax, LayerNorm> auto&) { return reduces; },
        [&](const Gather&) { return reduces && graph_[node.operands[1]].is_constant(); },
        [&](const MatMul& layer) {
          return reach_ == Reach::layers && !layer.is_totalled &&
                 graph_[node.operands[1]].is_constant();
        },
        [](const AnySource auto&) { return false; },
        [](const AnyOf<GatherElements, Scatter, PrefixScan, Sort, Loop, Result, Conv, Pool,
                       Attention, Append, Resample, Forest, Lookup, Recurrent, RecurrentSweep,
                       Segments, Region, Dequantise, IntegerConv, Translate, BytePool> auto&) {
          return false;
        });
  }

  /// Whether each row of the result needs only constants, and the same row of other operands.
  bool works_on_rows(const Node& node) const {
    const auto is_number = [](const TensorType& type) {
      return is_float(type.element) || type.element == ElementType::boolean;
    };
    if (node.is_constant() || !is_in_reach(node) || row_width(node.type) == 0 ||
        !is_number(node.type)) {
      return false;
    }
    if (restates_rows(graph_, node, facts_)) return true;
    // The proof is made on a graph of this node alone.
    const Size& rows = node.type.shape[0];
    Graph alone;
    Node copy = node;
    std::set<ElementType> types{ElementType::boolean, node.type.element};
    for (NodeId& operand : copy.operands) {
      const Node& given = graph_[operand];
      operand = alone.size();
      if (has_rows(given.type, rows, facts_) && is_number(given.type)) {
        alone.nodes.push_back({Input{static_cast<int>(alone.inputs.size())}, {}, given.type});
        alone.nodes.back().type.shape[0] = rows;
        alone.inputs.push_back(operand);
        types.insert(given.type.element);
      } else if (given.is_constant()) {
        alone.nodes.push_back({Iota{}, {}, given.type, Origin::constant});
      } else {
        return false;
      }
    }
    alone.nodes.push_back(std::move(copy));
    constexpr sample::BatchAxis first{0};
    const sample::Independence proof =
        sample::prove_independence(alone, rows, std::vector(alone.inputs.size(), first));
    return types.size() <= 2 && proof.obstacles.empty() && proof.axes.back() == first;
  }

  const Graph& graph_;
  Facts& facts_;
  const Target& target_;
  Reach reach_;
  std::vector<Found> nodes_;
  std::vector<NodeId> sums_;
};

}  // namespace

bool gathers_rows(const Graph& graph, const Node& node) {
  const auto picks = ir::as_picking(node.primitive);
  if (!picks || picks->axis != 0 || node.is_constant() || !has_float_rows(node.type)) return false;
  const Node& data = graph[node.operands[0]];
  const Node& indices = graph[node.operands[1]];
  if (data.is_constant() && product(data.type.shape).constant_term() > largest_region_table)
    return false;
  return picks->is_elementwise ? is_one_index_a_row(graph, indices)
                               : indices.type.shape.size() == 1;
}

bool sums_rows(const Graph& graph, const Node& node) {
  const auto* scatter = node.as<Scatter>();
  if (scatter == nullptr || scatter->axis != 0 || scatter->combine != Reduction::sum ||
      node.is_constant()) {
    return false;
  }
  const TensorType& updates = graph[node.operands[2]].type;
  return has_float_rows(updates) && row_width(updates) == row_width(node.type) &&
         is_one_index_a_row(graph, graph[node.operands[1]]);
}

Value index_of_each_row(const Value& indices) {
  const Size rows = indices.size(0);
  if (indices.node().is<Map>() && product(indices.shape()) != rows) {
    const Value narrower = index_of_each_row(indices.operand(0));
    return indices.builder().add(Primitive(indices.node().primitive), {narrower},
                                 {indices.type(), {rows}});
  }
  Value first = indices;
  while (first.rank() > 1) first = element(first, 1, 0);
  return first;
}

bool has_rows(const TensorType& type, const Size& rows, const Facts& facts) {
  return !type.shape.empty() &&
         (facts.is_known(equal(type.shape[0], rows)) || facts.is_known(equal(rows, type.shape[0])));
}

bool restates_rows(const Graph& graph, const Node& node, const Facts& facts) {
  const auto* view = node.as<View>();
  if (view == nullptr || node.type.shape.empty()) return false;
  TensorType before = graph[node.operands[0]].type;
  if (!has_rows(before, node.type.shape[0], facts)) return false;
  before.shape[0] = node.type.shape[0];
  bool is_same = before == node.type;
  for (int axis = 0; is_same && axis < std::ssize(view->axes); ++axis)
    is_same =
        view->start[axis] == 0 && (before.shape[axis] == 1 || view->axes[axis] == View::Axis{axis});
  return is_same;
}

std::vector<RowNode> analyse_rows(const Graph& graph, Facts& facts, const Target& target,
                                  Reach reach) {
  return RowAnalysis(graph, facts, target, reach).run();
}

}  // namespace tenon::passes
