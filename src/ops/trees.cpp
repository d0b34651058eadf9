// The tree ensembles of ai.onnx.ml.
#include <cmath>
#include <set>

#include "ops/forest_tables.hpp"
#include "ops/scores.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

enum class Aggregate { average, sum, minimum, maximum };

Reduction reduction_of(Aggregate aggregate) {
  return aggregate == Aggregate::minimum   ? Reduction::minimum
         : aggregate == Aggregate::maximum ? Reduction::maximum
                                           : Reduction::sum;
}

Value aggregated(ForestTables& tables, const std::vector<int64_t>& roots, Aggregate aggregate) {
  const Value scores = tables.evaluate(roots);
  return aggregate == Aggregate::average ? scores / static_cast<double>(roots.size()) : scores;
}

/// Attributes that have one value for each node, or for each leaf.
struct Columns {
  const Node& node;
  std::string prefix;
  size_t count;

  template <class Column>
  Column checked(const char* name, Column column) const {
    if (column.size() != count)
      fail_invalid("{}{} has {} values, not {}", prefix, name, column.size(), count);
    return column;
  }
  std::vector<int64_t> integers(const char* name) const {
    return checked(name, node.attribute<std::vector<int64_t>>(prefix + name, {}));
  }
  std::vector<double> reals(const char* name) const {
    return checked(name, numbers_of(node, prefix + name));
  }
};

Columns columns_of(const Node& node, const std::string& prefix, const char* first) {
  return {node, prefix, node.attribute<std::vector<int64_t>>(prefix + first, {}).size()};
}

std::vector<int64_t> missing_directions(const Columns& nodes) {
  auto given = nodes.node.attribute<std::vector<int64_t>>("nodes_missing_value_tracks_true", {});
  if (given.empty()) given.resize(nodes.count);
  return nodes.checked("missing_value_tracks_true", given);
}

Comparison comparison_named(const std::string& mode) {
  constexpr std::array names{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                             "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto position = std::ranges::find(names, mode) - names.begin();
  if (position == std::ssize(names)) fail_invalid("{} is not a node mode", in_quotes(mode));
  return static_cast<Comparison>(position);
}

/// For the classifier and the regressor, whose nodes are named by a tree and a number. With
/// `is_single`, every leaf scores target 0.
Value numbered_tree_scores(const Node& node, const Columns& leaves, int64_t targets,
                           Aggregate aggregate, bool is_single = false) {
  const Columns nodes = columns_of(node, "nodes_", "nodeids");
  const auto trees = nodes.integers("treeids");
  const auto numbers = nodes.integers("nodeids");
  std::map<std::pair<int64_t, int64_t>, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (!positions.try_emplace({trees[i], numbers[i]}, i).second)
      fail_invalid("tree {} has two nodes numbered {}", trees[i], numbers[i]);
  }
  const auto position_of = [&](int64_t tree, int64_t number) {
    const auto found = positions.find({tree, number});
    if (found == positions.end()) fail_invalid("tree {} has no node {}", tree, number);
    return found->second;
  };

  ForestTables tables(features_of(node), std::ssize(trees), targets, reduction_of(aggregate));
  const auto modes =
      nodes.checked("modes", node.attribute<std::vector<std::string>>("nodes_modes"));
  const auto features = nodes.integers("featureids");
  const auto values = nodes.reals("values");
  const auto yes = nodes.integers("truenodeids");
  const auto no = nodes.integers("falsenodeids");
  const auto missing = missing_directions(nodes);
  std::vector<bool> is_child(nodes.count);
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (modes[i] == "LEAF") continue;
    const int64_t first = position_of(trees[i], yes[i]);
    const int64_t second = position_of(trees[i], no[i]);
    is_child[first] = is_child[second] = true;
    tables.set_decision(
        i, {comparison_named(modes[i]), features[i], {values[i]}, first, second, missing[i] != 0});
  }
  std::vector<int64_t> roots;
  std::set<int64_t> rooted;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (!is_child[i] && rooted.insert(trees[i]).second) roots.push_back(i);
  }
  if (rooted != std::set(trees.begin(), trees.end())) fail_invalid("a tree has a cycle");

  const auto leaf_trees = leaves.integers("treeids");
  const auto leaf_numbers = leaves.integers("nodeids");
  const auto leaf_targets = leaves.integers("ids");
  const auto weights = leaves.reals("weights");
  for (size_t i = 0; i < leaves.count; ++i) {
    tables.add_score(position_of(leaf_trees[i], leaf_numbers[i]), is_single ? 0 : leaf_targets[i],
                     weights[i]);
  }
  const Value scores = aggregated(tables, roots, aggregate);
  std::vector<double> base = numbers_of(node, "base_values");
  if (base.empty()) return scores;
  if (is_single) base = {base.back()};
  return scores + broadcast_operand(table_of(node, base, scores.type()), scores.shape());
}

Results tree_ensemble_regressor(Node& node) {
  const auto aggregate =
      node.has_attribute("aggregate_function")
          ? node.choice<Aggregate>("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"})
          : Aggregate::sum;
  const Value scores = numbered_tree_scores(node, columns_of(node, "target_", "ids"),
                                            node.attribute("n_targets", 1), aggregate);
  return float_result(node, 0, transformed_scores(node, scores));
}

Results tree_ensemble_classifier(Node& node) {
  const std::vector<int64_t> labels = class_labels(node, "classlabels_int64s");
  const Columns leaves = columns_of(node, "class_", "ids");
  const auto classes = leaves.integers("ids");
  if (labels.size() != 2 || std::set(classes.begin(), classes.end()).size() != 1)
    return classify(node, numbered_tree_scores(node, leaves, std::ssize(labels), Aggregate::sum),
                    labels);

  // Exporters store only the second class's score: a probability p, which leaves 1 - p for the
  // first, or a margin m, which leaves -m.
  const Value second = numbered_tree_scores(node, leaves, 1, Aggregate::sum, true);
  const std::string transform = node.attribute("post_transform", "NONE");
  const bool is_probability = (transform == "NONE" || transform == "PROBIT") &&
                              std::ranges::min(leaves.reals("weights")) >= 0;
  const Value total = table_of(node, std::array{is_probability ? 1.0 : 0.0}, second.type());
  return classify(node, concat({total - second, second}, 1), labels);
}

/// TreeEnsemble numbers its leaves apart from its nodes. In the tables the leaves follow the nodes.
Results tree_ensemble(Node& node) {
  const Columns nodes = columns_of(node, "nodes_", "featureids");
  const Columns leaves = columns_of(node, "leaf_", "targetids");
  const auto aggregate =
      node.numbered_choice("aggregate_function", Aggregate::sum, Aggregate::maximum);
  const auto first_leaf = static_cast<int64_t>(nodes.count);
  ForestTables tables(features_of(node), first_leaf + static_cast<int64_t>(leaves.count),
                      node.attribute("n_targets", 1), reduction_of(aggregate));

  const auto children = [&](const char* positions, const char* kinds) {
    std::vector<int64_t> next = nodes.integers(positions);
    const auto is_leaf = nodes.integers(kinds);
    for (size_t i = 0; i < nodes.count; ++i) {
      if (static_cast<size_t>(next[i]) >= (is_leaf[i] != 0 ? leaves.count : nodes.count))
        fail_invalid("nodes_{} holds {}, which does not exist", positions, next[i]);
      if (is_leaf[i] != 0) next[i] += first_leaf;
    }
    return next;
  };
  const auto yes = children("truenodeids", "trueleafs");
  const auto no = children("falsenodeids", "falseleafs");
  const auto modes = nodes.reals("modes");
  const auto features = nodes.integers("featureids");
  const auto splits = nodes.reals("splits");
  const auto missing = missing_directions(nodes);
  const std::vector<double> members = numbers_of(node, "membership_values");
  auto next_set = members.begin();
  for (int64_t i = 0; i < first_leaf; ++i) {
    if (!(modes[i] >= 0 && modes[i] <= 6)) fail_invalid("{} is not a node mode", modes[i]);
    const auto comparison = static_cast<Comparison>(static_cast<int>(modes[i]));
    std::vector<double> values{splits[i]};
    if (comparison == Comparison::member) {
      const auto end =
          std::find_if(next_set, members.end(), [](double x) { return std::isnan(x); });
      values.assign(next_set, end);
      next_set = end == members.end() ? end : end + 1;
    }
    tables.set_decision(i, {comparison, features[i], values, yes[i], no[i], missing[i] != 0});
  }
  const auto targets = leaves.integers("targetids");
  const auto weights = leaves.reals("weights");
  for (int64_t i = 0; i < std::ssize(targets); ++i)
    tables.add_score(first_leaf + i, targets[i], weights[i]);
  const auto roots = node.attribute<std::vector<int64_t>>("tree_roots");
  return cast(transformed_scores(node, aggregated(tables, roots, aggregate)), node.input(0).type());
}

}  // namespace

Operators tree_operators() {
  return {
      {"TreeEnsemble", 5, tree_ensemble, "", ml_domain},
      with_rule(rules::tree_classifier,
                {"TreeEnsembleClassifier", 1, tree_ensemble_classifier, "", ml_domain}),
      {"TreeEnsembleRegressor", 1, tree_ensemble_regressor, "", ml_domain},
  };
}

}  // namespace tenon::ops
