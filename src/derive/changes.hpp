// What both directions of differentiation share. A *change* is a tangent or an adjoint. It has its
// value's type and shape, and an empty Value stands for one that is known to be zero.
#pragma once

#include <map>

#include "passes/rewrite.hpp"

namespace tenon::derive {

using namespace ir;
using passes::operands_of;

inline Value zeros_like(const Value& x) {
  return broadcast_to(x.builder().literal(0, x.type()), x.shape());
}
inline Value or_zeros(const Value& change, const Value& x) {
  return change ? change : zeros_like(x);
}
inline Value sum_of(const Value& a, const Value& b) { return a && b ? a + b : a ? a : b; }

/// change * slope, where a zero wins over an infinity or a NaN.
Value chain(const Value& change, Operand slope);

/// matmul(change, matrix). A seed that is the same for every sample is multiplied once, in advance.
Value times_matrix(const Value& change, const Value& matrix);

/// `change` times the slope of y = function(x...) along x[position]. Empty if that slope is zero.
Value times_slope(Function function, size_t position, const Values& x, const Value& y,
                  const Value& change);

/// The same for a Softmax, or a LayerNorm that neither scales nor shifts. Their Jacobians are
/// symmetric, so this too serves both directions.
Value times_jacobian(const Value& y, const Value& change);

/// Few nodes have rules of their own. Any other is differentiated as the nodes that this gives,
/// which compute the same. `changes` says which operands do. Empty for a node that has a rule.
Value simpler_form(const Value& y, const std::vector<bool>& changes);

/// One Map for each function of the expression.
Value one_function_at_a_time(const Expression& expression, const Values& operands);

/// Which nodes of a growing graph change when some of its inputs do.
class Dependence {
 public:
  explicit Dependence(const Values& inputs) {
    for (const Value& input : inputs) add(input);
  }

  /// Before any node that reads it has been made or asked about.
  void add(const Value& input);
  bool has(const Value& value);
  std::vector<bool> of_operands(const Value& value);

 private:
  std::vector<bool> changes_;
};

/// Which of a loop's operands change on some trip, given those that do at its start, and then which
/// of its results do.
struct LoopDependence {
  LoopDependence(const Loop& loop, std::vector<bool> given);

  std::vector<bool> operands;
  std::vector<bool> results;
};

}  // namespace tenon::derive
