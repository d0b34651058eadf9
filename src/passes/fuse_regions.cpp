// A graph network gathers rows for its edges, works on each edge alone, and sums the edges at their
// receivers. As one Region, that writes no tensor with a row for each edge.
#include <algorithm>
#include <map>

#include "passes/rewrite.hpp"
#include "passes/row_analysis.hpp"

namespace tenon::passes {
namespace {

/// The vector of indices that `gathers_rows` or `sums_rows` found to be repeated along each row.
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

/// Builds the region that ends at a site.
class RegionBuilder {
 public:
  RegionBuilder(const Site& site, const std::vector<RowNode>& roles, const Size& rows)
      : site_(site), old_(site.old), roles_(roles), rows_(rows), body_(site.builder.facts()) {}

  /// Empty if the target does better with separate steps.
  Value build(const Target& target) {
    Facts& facts = body_.facts();
    region_.sums = site_.node.is<Scatter>();
    const Value rows = region_.sums ? read(site_.node.operands[2]) : compute(site_.id(), {});
    region_.body = std::make_shared<Graph>(
        fuse_maps(expand_composites(body_.finish({rows}), facts, {}), facts, {}));
    const auto gathers = [](const Region::Entry& entry) {
      return entry.indices != Region::Entry::direct;
    };
    const bool only_gathers = rows.node().is<Input>() || !has_work_;
    if (!region_.sums && (only_gathers || std::ranges::none_of(region_.entries, gathers)))
      return {};
    TensorType type = site_.node.type;
    if (region_.sums) {
      operands_.push_back(site_.operands[0]);
      operands_.push_back(segments(restated(index_of_each_row(site_.operands[1])), type.shape[0]));
    }
    const Value region = site_.builder.add(region_, operands_, type);
    return target.keeps(site_.builder.graph(), region.node()) ? region : Value();
  }

 private:
  /// Some of the last axis.
  struct Columns {
    int64_t first;
    int64_t count;
    friend auto operator<=>(const Columns&, const Columns&) = default;
  };
  using Part = std::optional<Columns>;

  static Value narrowed(const Value& x, const Part& part) {
    return part && x.size(-1) != 1 ? slice(x, -1, part->first, part->count) : x;
  }

  Value restated(const Value& x) const {
    Shape shape = x.shape();
    shape[0] = rows_;
    return with_shape(x, shape);
  }

  /// An old node, in the body.
  Value read(NodeId id, Part part = {}) {
    const Node& node = old_[id];
    if (part && node.type.shape.back() == 1) part.reset();
    if (const auto found = values_.find({id, part}); found != values_.end()) return found->second;
    const RowRole role = roles_[id].role;
    // A region that repeats work needs to do only the part that it reads.
    const bool splits = role == RowRole::repeated &&
                        (node.is<Map>() || node.is<MatMul>() || gathers_rows(old_, node));
    return values_[{id, part}] = node.is_constant() && !has_rows(node.type, rows_, body_.facts())
                                     ? narrowed(body_.copy(old_, id), part)
                                 : role == RowRole::outside
                                     ? enter(restated(narrowed(site_.moved[id], part)), {})
                                 : part && !splits ? narrowed(read(id), part)
                                                   : compute(id, part);
  }

  Value compute(NodeId id, const Part& part) {
    const Node& node = old_[id];
    if (gathers_rows(old_, node)) {
      return enter(narrowed(site_.moved[node.operands[0]], part),
                   restated(index_of_each_row(site_.moved[node.operands[1]])));
    }
    if (restates_rows(old_, node, body_.facts())) return read(node.operands[0]);
    if (const Part columns = columns_of(node)) return read(node.operands[0], columns);
    Values operands;
    for (const NodeId operand : node.operands)
      operands.push_back(read(operand, node.is<MatMul>() && operands.empty() ? Part() : part));
    TensorType type = node.type;
    type.shape[0] = rows_;
    if (part) type.shape.back() = part->count;
    has_work_ = has_work_ || !(node.is<View>() || node.is<Reshape>() || node.is<Concat>());
    body_.set_name(node.name);
    return body_.add(node.primitive, operands, type);
  }

  /// If the node only slices the columns of a matrix, those columns.
  Part columns_of(const Node& node) const {
    const auto* view = node.as<View>();
    if (view == nullptr || view->start.size() != 2 || view->axes != identity_view(2).axes)
      return std::nullopt;
    return Columns{view->start[1].constant_term(), node.type.shape[1].constant_term()};
  }

  /// Truth values enter as numbers.
  Value enter(const Value& data, const Value& indices) {
    const Value numbers = cast(data, is_float(data.type()) ? data.type() : site_.node.type.element);
    region_.entries.push_back(
        {position_of(numbers), indices ? position_of(indices) : Region::Entry::direct});
    TensorType type = numbers.node().type;
    type.shape[0] = rows_;
    body_.set_name(data.node().name);
    return cast(body_.input(type), data.type());
  }

  int position_of(const Value& operand) {
    const auto position =
        std::ranges::find(operands_, operand.id(), &Value::id) - operands_.begin();
    if (position == std::ssize(operands_)) operands_.push_back(operand);
    return static_cast<int>(position);
  }

  const Site& site_;
  const Graph& old_;
  const std::vector<RowNode>& roles_;
  Size rows_;
  Builder body_;
  Region region_;
  Values operands_;
  std::map<std::pair<NodeId, Part>, Value> values_;
  bool has_work_ = false;
};

}  // namespace

bool may_have_regions(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return gathers_rows(graph, node) || sums_rows(graph, node) ||
           (node.is<Loop>() && may_have_regions(*node.body()));
  });
}

Graph fuse_regions(const Graph& graph, Facts& facts, const Target& target) {
  Graph result = graph;
  // Where the target refuses a region, it may take a smaller one.
  for (const Reach reach : {Reach::layers, Reach::reductions, Reach::maps, Reach::nothing}) {
    if (!has_graph_kernels || !target.has_regions || !may_have_regions(result)) break;
    const std::vector<RowNode> roles = analyse_rows(result, facts, reach);
    result = rewrite(result, facts, [&](const Site& site) {
      if (!roles[site.id()].ends_region) return Value();
      const Node& rows = site.node.is<Scatter>() ? site.old[site.node.operands[2]] : site.node;
      return RegionBuilder(site, roles, rows.type.shape[0]).build(target);
    });
  }
  return result;
}

}  // namespace tenon::passes
