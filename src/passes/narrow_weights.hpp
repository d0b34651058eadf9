// Finds the stored codes behind a constant of floats.
#pragma once

#include "passes/rewrite.hpp"

namespace tenon::passes {

/// An equal Dequantise node, with any casts, views and splits of axes folded into it. Empty if the
/// value is not made so from narrow weights.
Value as_dequantise(const Value& constant);

/// Whether zero points come from integers. Otherwise they may be any floats.
bool is_whole(const Value& zeros);

/// The weights of a MatMul or a Conv as bytes, with at most a scale and a whole zero point for each
/// filter.
struct WeightsByFilter {
  static std::optional<WeightsByFilter> of(const Node& product, const Value& operand);

  /// A vector, from what is shaped like the scales.
  Value of_each_filter(const Value& factors) const;

  Value weights;  ///< A Dequantise.
  Size groups;
  Size scaled_groups;  ///< 1 if the groups share their scales.
};

}  // namespace tenon::passes
