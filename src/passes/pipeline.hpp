// Runs the passes on one graph for several targets.
#pragma once

#include "passes/passes.hpp"

namespace tenon::passes {

/// A back end may ask for the graph twice: to try one fused kernel, and then for separate steps.
/// The leading passes that do not depend on the target run only once.
class Pipeline {
 public:
  Pipeline(ir::Graph graph, ir::Facts& facts, std::vector<std::string> disabled,
           Observer observer = nullptr, std::span<const Pass> passes = all_passes());

  ir::Graph result_for(const Target& target);

 private:
  ir::Graph run(const Pass& pass, ir::Graph graph, const Target& target) const;

  ir::Graph shared_;
  std::span<const Pass> remaining_;  ///< The passes that `shared_` has not been through.
  ir::Facts& facts_;
  std::vector<std::string> disabled_;
  Observer observer_;
};

}  // namespace tenon::passes
