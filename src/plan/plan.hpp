// A plan: a flat list of steps over buffers. Its sizes are symbolic, so a new batch or sequence
// length only binds symbols and offsets.
#pragma once

#include "plan/backend.hpp"
#include "plan/growth.hpp"

namespace tenon::plan {

struct Plan;

struct Buffer {
  enum class Kind { input, output, arena, constant };

  Kind kind;
  int position = 0;    ///< Of an input or an output.
  ir::Size bytes;      ///< In the arena, where it is held from `first_step` through `last_step`.
  bool grows = false;  ///< Whether those bytes grow with the plan's states.
  int first_step = -1;
  int last_step = -1;
  prepare::Object constant;
};

/// A loop's body, and how its values pass from trip to trip. Each of the step's results holds one
/// output of the body, in a row for each trip, in two rows that the trips take in turn, or in one
/// row that they all update. With one row or two, the last trip writes the first.
struct Repetition {
  std::unique_ptr<Plan> body;
  ir::Loop loop;
  std::vector<bool> is_stacked;  ///< Whether a result has a row for each trip.
};

struct Step {
  std::string name;  ///< Of the model's node.
  std::unique_ptr<Kernel> kernel;
  std::vector<Place> operands;
  std::vector<Place> results;
  bool is_copy = false;
  /// Whether its places are the same for any length of the plan's growing states.
  bool is_steady = false;
  int number = 0;  ///< As the buffers count steps.
  /// A loop has a child plan in place of a kernel.
  std::optional<Repetition> repetition;
  /// The weights that the step waits for, or null for none. A loop waits for all its body's.
  const prepare::StepWeights* weights = nullptr;
};

/// A plan whose samples are independent may run on part of a batch at a time.
struct Slicing {
  int symbol;  ///< The batch size.
  std::vector<int> input_axes;
  std::vector<int> output_axes;
};

struct Plan {
  ir::Graph graph;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  /// If set, there are no steps: this takes the inputs and the outputs as they are.
  std::unique_ptr<Kernel> whole;
  std::optional<Slicing> slicing;
  Growth growth;
  /// For inputs and outputs that are not contiguous.
  std::unique_ptr<Kernel> copy;
  const prepare::StepWeights* whole_weights = nullptr;
  std::shared_ptr<prepare::PlanWeights> plan_weights;
  /// Under a memory budget, a step's weights may be evicted once it ends, and be at another address
  /// in the next run.
  bool weights_move = false;
};

/// `optimise` gives `graph`, optimised. States can grow in place only if the number of the graph's
/// symbols is given.
Plan make_plan(const ir::Graph& graph, Optimiser optimise, const Backend& backend,
               prepare::Store& store, int symbol_count = 0);

/// One line a step.
std::vector<std::string> describe(const Plan& plan);

}  // namespace tenon::plan
