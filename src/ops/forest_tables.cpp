#include "ops/forest_tables.hpp"

#include <cmath>
#include <limits>

namespace tenon::ops {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int64_t most_scores = int64_t{1} << 28;

/// The largest number of `type` that is at most `limit`, or with `is_strict` below it.
double largest_up_to(double limit, bool is_strict, ElementType type) {
  const double nearest = to_scalar(limit, type).real();
  if (is_strict ? nearest < limit : nearest <= limit) return nearest;
  if (type == ElementType::float64) return std::nextafter(nearest, -infinity);
  return std::nextafter(static_cast<float>(nearest), -std::numeric_limits<float>::infinity());
}

}  // namespace

ForestTables::ForestTables(const Value& x, int64_t count, int64_t targets, Reduction combine)
    : x_(x), count_(count), targets_(targets), combine_(combine) {
  if (targets < 1 || count < 1) fail_invalid("it has {} nodes and {} targets", count, targets);
  if (targets > most_scores / count)
    fail_unsupported("{} nodes with {} targets are too many", count, targets);
  for (int64_t node = 0; node < count; ++node) rows_.push_back({0, node, node, node, 0, true});
  scores_.assign(count * targets, identity_of(combine, x.type()).real());
}

int64_t ForestTables::checked_node(int64_t node) const {
  if (node < 0 || node >= count_) fail_invalid("a tree refers to a node that does not exist");
  return node;
}

int64_t ForestTables::append(const Row& row) {
  rows_.push_back(row);
  return std::ssize(rows_) - 1;
}

ForestTables::Row ForestTables::split(const Decision& decision, double limit, bool is_strict,
                                      int64_t low, int64_t high) const {
  const int64_t missing = decision.missing_is_yes ? decision.yes : decision.no;
  if (std::isnan(limit)) return {decision.feature, decision.no, decision.no, missing};
  if (is_strict && limit == -infinity) low = high;
  return {decision.feature, low, high, missing, largest_up_to(limit, is_strict, x_.type())};
}

// NOLINTNEXTLINE(misc-no-recursion): each call halves the values.
ForestTables::Row ForestTables::search(const Decision& decision, std::span<const double> values,
                                       int64_t found, int64_t other) {
  if (values.empty()) return split(decision, 0, false, other, other);
  const size_t middle = (values.size() - 1) / 2;
  if (values.size() == 1) {
    const int64_t rest = append(split(decision, values[0], false, found, other));
    return split(decision, values[0], true, other, rest);
  }
  const int64_t low = append(search(decision, values.first(middle + 1), found, other));
  const int64_t high = append(search(decision, values.subspan(middle + 1), found, other));
  return split(decision, values[middle], false, low, high);
}

void ForestTables::set_decision(int64_t node, Decision decision) {
  const int64_t yes = checked_node(decision.yes);
  const int64_t no = checked_node(decision.no);
  if (decision.feature < 0 || decision.feature >= INT32_MAX)
    fail_invalid("a tree tests feature {}", decision.feature);
  features_ = std::max(features_, decision.feature + 1);

  using enum Comparison;
  const Comparison test = decision.comparison;
  Row row{};
  if (test == less_equal || test == less) {
    row = split(decision, decision.values[0], test == less, yes, no);
  } else if (test == greater_equal || test == greater) {
    row = split(decision, decision.values[0], test == greater_equal, no, yes);
  } else {
    std::erase_if(decision.values, [](double value) { return std::isnan(value); });
    std::ranges::sort(decision.values);
    row = test == not_equal ? search(decision, decision.values, no, yes)
                            : search(decision, decision.values, yes, no);
  }
  rows_[checked_node(node)] = row;
}

void ForestTables::add_score(int64_t node, int64_t target, double score) {
  if (target < 0 || target >= targets_)
    fail_invalid("a leaf has target {}, but there are {}", target, targets_);
  double& total = scores_[checked_node(node) * targets_ + target];
  total = combine_ == Reduction::sum       ? total + score
          : combine_ == Reduction::maximum ? std::max(total, score)
                                           : std::min(total, score);
}

/// The longest path, by a topological sort. A node is visited after all its parents, so the nodes
/// of a cycle are never visited.
int ForestTables::depth() const {
  std::vector<int64_t> waiting(rows_.size());
  for (const Row& row : rows_) {
    for (const int64_t next : {row.low, row.high, row.missing})
      waiting[next] += row.is_leaf ? 0 : 1;
  }
  std::vector<int64_t> ready;
  for (int64_t node = 0; node < std::ssize(rows_); ++node) {
    if (waiting[node] == 0) ready.push_back(node);
  }
  std::vector<int> depths(rows_.size());
  for (size_t i = 0; i < ready.size(); ++i) {
    const Row& row = rows_[ready[i]];
    if (row.is_leaf) continue;
    for (const int64_t next : {row.low, row.high, row.missing}) {
      depths[next] = std::max(depths[next], depths[ready[i]] + 1);
      if (--waiting[next] == 0) ready.push_back(next);
    }
  }
  if (ready.size() != rows_.size()) fail_invalid("a tree has a cycle");
  return std::ranges::max(depths);
}

Value ForestTables::evaluate(const std::vector<int64_t>& roots) {
  if (roots.empty()) fail_invalid("it has no tree");
  for (const int64_t root : roots) checked_node(root);
  if (!x_.facts().require(at_most(std::max<int64_t>(features_, 1), x_.size(1)))) {
    fail_invalid("its input has {} features, but the trees read {}",
                 x_.facts().describe(x_.size(1)), features_);
  }
  std::vector<int64_t> links;
  std::vector<double> thresholds;
  for (const Row& row : rows_) {
    links.insert(links.end(), {row.feature, row.low, row.high, row.missing});
    thresholds.push_back(row.threshold);
  }
  const int64_t count = std::ssize(rows_);
  scores_.resize(count * targets_);
  Builder& builder = x_.builder();
  const Value scores =
      forest(x_,
             {builder.constant(tensor_of_integers(ElementType::int64, {std::ssize(roots)}, roots)),
              builder.constant(tensor_of_integers(ElementType::int64, {count, 4}, links)),
              builder.constant(tensor_of_reals(x_.type(), {count}, thresholds)),
              builder.constant(tensor_of_reals(x_.type(), {count, targets_}, scores_))},
             {combine_, depth()});
  // A target that no leaf scored is zero.
  if (combine_ == Reduction::sum) return scores;
  return select(equal(scores, identity_of(combine_, x_.type()).real()), 0, scores);
}

}  // namespace tenon::ops
