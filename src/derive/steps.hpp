// Applies the steps of the option `derive` to a graph.
#pragma once

#include "ir/facts.hpp"
#include "ir/graph.hpp"

namespace tenon::derive {

struct Step {
  /// `packed_jacobian` gives the one matrix of `Engine::jacobian`, and has no name in the option.
  enum class Kind { gradient, adjoint, tangent, jacobian, packed_jacobian };

  Kind kind;
  std::vector<std::string> names;  ///< Of inputs and weights.
  std::vector<std::string>
      outputs{};  ///< The rows of a `packed_jacobian`, whose own name is empty.
};

inline std::string gradient_name(const std::string& input) { return "grad_" + input; }
inline std::string adjoint_name(const std::string& port) { return "adj_" + port; }
inline std::string tangent_name(const std::string& port) { return "fwd_" + port; }
inline std::string jacobian_name(const std::string& output, const std::string& input) {
  return "jac_" + output + "_" + input;
}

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
