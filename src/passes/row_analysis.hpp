// Finds the nodes that work on each row alone, between gathers of rows and sums into rows, and
// divides them into regions.
#pragma once

#include "ir/operations.hpp"
#include "passes/passes.hpp"

namespace tenon::passes {

/// Whether the node is data[indices], for float data and one index for each row of the result.
bool gathers_rows(const ir::Graph& graph, const ir::Node& node);
/// Whether the node is a Scatter that adds whole rows of floats.
bool sums_rows(const ir::Graph& graph, const ir::Node& node);

/// The vector of indices that `gathers_rows` or `sums_rows` found to be repeated along each row.
ir::Value index_of_each_row(const ir::Value& indices);

/// The work that a region may hold. Each includes those after it.
enum class Reach { layers, reductions, maps, nothing };

enum class RowRole {
  outside,   ///< A region that reads it takes it as an operand.
  inside,    ///< The one region that reads it computes it.
  repeated,  ///< It is so cheap that each region that reads it computes it anew.
};

struct RowNode {
  RowRole role = RowRole::outside;
  /// Whether a region may end here, because something that is no part of a region reads the node.
  bool ends_region = false;
};

std::vector<RowNode> analyse_rows(const ir::Graph& graph, ir::Facts& facts, const Target& target,
                                  Reach reach);

/// Whether the first axis of `type` is known to have the size `rows`.
bool has_rows(const ir::TensorType& type, const ir::Size& rows, const ir::Facts& facts);

/// Whether the node is a View that only gives the size of its first axis another name.
bool restates_rows(const ir::Graph& graph, const ir::Node& node, const ir::Facts& facts);

}  // namespace tenon::passes
