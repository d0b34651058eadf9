// Applies the steps of the option `derive` to a graph.
#pragma once

#include "derive/request.hpp"
#include "ir/facts.hpp"
#include "ir/graph.hpp"

namespace tenon::derive {

/// A graph, and a name for each of its inputs and outputs.
struct NamedGraph {
  ir::Graph graph;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// The steps' inputs and outputs come after the graph's own. The result is an ordinary graph, which
/// the passes have yet to optimise.
NamedGraph apply_steps(NamedGraph model, const std::vector<Step>& steps, ir::Facts& facts,
                       const std::vector<std::string>& disabled_passes);

}  // namespace tenon::derive
