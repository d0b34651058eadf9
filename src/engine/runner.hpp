// Runs a Program for one caller. It remembers the variants that it has met, so that a call like an
// earlier one takes no lock and allocates nothing.
#pragma once

#include "engine/program.hpp"
#include "plan/execution.hpp"

namespace tenon::engine {

class Runner {
 public:
  /// Where output `position` is to be written.
  using PlaceOutput = FunctionRef<TensorView(size_t position, ElementType type, const Dims& shape)>;

  Runner(Program& program, plan::Resources& resources);
  ~Runner();

  /// The next run's inputs, for the caller to fill.
  std::span<TensorView> inputs(size_t count);
  /// Whether inputs like these have run before.
  bool knows_inputs();

  /// Returns the outputs as they were placed.
  std::span<const TensorView> run(PlaceOutput place_output);
  /// With outputs that it owns until its next run.
  std::span<const TensorView> run();

 private:
  struct Visit;
  using Visits = std::vector<std::unique_ptr<Visit>>;

  Visit* find(const Visits& visits);
  Visit& enter(Program& program, Visits& visits);
  void run_host_step(const ops::HostStep& step, Visit& visit);
  TensorView& slot(ops::Slot number);

  Program& program_;
  plan::Resources& resources_;
  Visits visits_;
  Visit* entry_ = nullptr;  // Matched by `knows_inputs`.
  std::vector<int64_t> symbols_;
  std::vector<TensorView> slots_;
  std::vector<Scratch> slot_memory_;
  std::vector<Tensor> host_results_;
  std::vector<TensorView> stage_inputs_;
  std::vector<TensorView> stage_outputs_;
  std::vector<Scratch> output_memory_;
  Scratch arena_;
};

}  // namespace tenon::engine
