// Runs a plan for one caller, and keeps what makes the next run cheap.
#pragma once

#include <chrono>

#include "plan/arena.hpp"

namespace tenon::plan {

struct StepTiming {
  const Kernel* kernel;
  std::string family;
  std::string detail;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;
};

/// What all the plans of one caller share.
struct Resources {
  Workers& workers;
  Scratch scratch;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::vector<StepTiming>* timings = nullptr;

  /// Throws if the deadline has passed.
  void check_deadline() const;
};

class Execution {
 public:
  explicit Execution(const Plan& plan);

  /// The tensors have the plan's types and shapes, and any strides. `arena` is free again after.
  void run(ir::Symbols symbols, std::span<const TensorView> inputs,
           std::span<const TensorView> outputs, Scratch& arena, Resources& resources);

 private:
  /// A step's operands and then its results, for the current symbols.
  struct BoundStep {
    std::vector<TensorView> views;
    std::vector<int64_t> byte_offsets;
    bool is_empty = false;
    std::unique_ptr<Execution> body;
    std::vector<TensorView> body_inputs;
  };

  void run_slices(const Slicing& slicing, ir::Symbols symbols, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs, Scratch& arena, Resources& resources);
  void run_steps(ir::Symbols symbols, std::span<const TensorView> inputs,
                 std::span<const TensorView> outputs, Scratch& arena, Resources& resources);
  void bind(ir::Symbols symbols);
  void locate_buffers(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                      Scratch& arena);
  void run_step(const Step& step, BoundStep& bound, Resources& resources);
  void run_loop(const Step& step, BoundStep& bound, Resources& resources);

  const Plan& plan_;
  ArenaLayout layout_;
  bool is_bound_ = false;
  std::vector<int64_t> symbols_;
  std::vector<BoundStep> steps_;
  std::vector<std::byte*> addresses_;
  std::vector<Scratch> staging_;  // For inputs and outputs that are not contiguous.
  Scratch body_arena_;
  int64_t bytes_a_sample_ = 0;
  std::vector<int64_t> slice_symbols_;
  std::vector<TensorView> slices_;
};

}  // namespace tenon::plan
