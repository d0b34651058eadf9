// A graph network gathers rows for its edges, works on each edge alone, and sums the edges at their
// receivers. As one Region, that writes no tensor with a row for each edge.
#include <algorithm>
#include <map>
#include <set>

#include "passes/rewrite.hpp"
#include "passes/row_analysis.hpp"

namespace tenon::passes {
namespace {

/// Builds the region that ends at a site.
class RegionBuilder {
 public:
  RegionBuilder(const Site& site, const std::vector<RowNode>& roles, const Size& rows)
      : site_(site), old_(site.old), roles_(roles), rows_(rows), body_(site.builder.facts()) {
    find_whole_values(site.node.is<Scatter>() ? site.node.operands[2] : site.id());
  }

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

  /// Finds nodes of which the body reads all the columns.
  void find_whole_values(NodeId id) {
    const Node& node = old_[id];
    const bool is_computed = id == site_.id() || roles_[id].role != RowRole::outside;
    if (!whole_.insert(id).second || !is_computed || gathers_rows(old_, node)) return;
    if (columns_of(node) && !restates_rows(old_, node, body_.facts())) return;
    for (const NodeId operand : node.operands) find_whole_values(operand);
  }

  /// An old node, in the body.
  Value read(NodeId id, Part part = {}) {
    const Node& node = old_[id];
    if (part && node.type.shape.back() == 1) part.reset();
    if (const auto found = values_.find({id, part}); found != values_.end()) return found->second;
    const RowRole role = roles_[id].role;
    if (part && whole_.contains(id) && !node.is_constant()) return narrowed(read(id), part);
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
    if (const Part columns = columns_of(node))
      return with_axes_of(node, read(node.operands[0], columns));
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

  /// If the node only slices the columns of a matrix, and perhaps repeats them along new axes in
  /// between, those columns.
  static Part columns_of(const Node& node) {
    const auto* view = node.as<View>();
    if (view == nullptr || view->start.size() != 2 || view->axes.size() < 2 ||
        view->axes.front() != View::Axis{0} || view->axes.back() != View::Axis{1})
      return std::nullopt;
    const auto is_new = [](const View::Axis& axis) { return axis.source == View::no_source; };
    if (!std::all_of(view->axes.begin() + 1, view->axes.end() - 1, is_new)) return std::nullopt;
    return Columns{view->start[1].constant_term(), node.type.shape.back().constant_term()};
  }

  /// That View, of just those columns.
  Value with_axes_of(const Node& slice, const Value& columns) {
    TensorType type = slice.type;
    type.shape[0] = rows_;
    return body_.add(View{{0, 0}, slice.as<View>()->axes}, {columns}, type);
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
  std::set<NodeId> whole_;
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
    const std::vector<RowNode> roles = analyse_rows(result, facts, target, reach);
    result = rewrite(result, facts, [&](const Site& site) {
      if (!roles[site.id()].ends_region) return Value();
      const Node& rows = site.node.is<Scatter>() ? site.old[site.node.operands[2]] : site.node;
      return RegionBuilder(site, roles, rows.type.shape[0]).build(target);
    });
  }
  return result;
}

}  // namespace tenon::passes
