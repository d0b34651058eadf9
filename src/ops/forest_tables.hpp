// Turns decision trees with any kind of test into the checked tables of ir::Forest.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// In the order of ONNX's numbers for them.
enum class Comparison { less_equal, less, greater_equal, greater, equal, not_equal, member };

struct Decision {
  Comparison comparison;
  int64_t feature;
  std::vector<double> values;  ///< One, except for `member`.
  int64_t yes;
  int64_t no;
  bool missing_is_yes;
};

class ForestTables {
 public:
  /// `count` nodes, which start as leaves without a score, for the floats x[samples, features].
  ForestTables(const Value& x, int64_t count, int64_t targets, Reduction combine);

  void set_decision(int64_t node, Decision decision);
  void add_score(int64_t node, int64_t target, double score);

  /// The combined scores of the trees at `roots`. Throws if a tree has a cycle.
  Value evaluate(const std::vector<int64_t>& roots);

 private:
  struct Row {
    int64_t feature;
    int64_t low;  ///< Next if x <= threshold.
    int64_t high;
    int64_t missing;
    double threshold = 0;
    bool is_leaf = false;
  };

  int64_t checked_node(int64_t node) const;
  /// The row that tests x <= limit, or x < limit if `is_strict`.
  Row split(const Decision& decision, double limit, bool is_strict, int64_t low,
            int64_t high) const;
  /// A binary search among sorted values.
  Row search(const Decision& decision, std::span<const double> values, int64_t found,
             int64_t other);
  int64_t append(const Row& row);
  int depth() const;

  Value x_;
  int64_t count_;
  int64_t targets_;
  Reduction combine_;
  int64_t features_ = 0;
  std::vector<Row> rows_;
  std::vector<double> scores_;
};

}  // namespace tenon::ops
