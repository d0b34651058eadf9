// Gives each value of an optimised graph a place, and each node that computes a step.
#pragma once

#include "plan/plan.hpp"

namespace tenon::plan {

using Objects = std::vector<prepare::Object>;

struct PlannedSteps {
  Plan plan;
  std::vector<Objects> objects;  ///< The prepared weights that each step reads.
};

PlannedSteps plan_steps(ir::Graph graph, const Backend& backend, prepare::Store& store,
                        int symbol_count = 0);

}  // namespace tenon::plan
