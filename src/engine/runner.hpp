// Runs a Program for one caller. It remembers the variants that it has met, so that a call like an
// earlier one takes no lock and allocates nothing.
#pragma once

#include "engine/feedback.hpp"
#include "engine/overlap.hpp"
#include "engine/program.hpp"
#include "plan/execution.hpp"

namespace tenon::engine {

class Runner {
 public:
  /// Where output `position` is to be written.
  using PlaceOutput = FunctionRef<TensorView(size_t position, ElementType type, const Dims& shape)>;

  Runner(Program& program, plan::Resources& resources, Heap& heap);
  ~Runner();

  /// The next run's inputs, for the caller to fill.
  std::span<TensorView> inputs(size_t count);
  /// Whether inputs like these have run before.
  bool knows_inputs();

  /// Whether a call differs from the last only in its addresses, and its outputs overlap no input
  /// or other output. If so, the new addresses are stored for `repeat`. This check is much quicker
  /// than finding a variant, which takes about as long as running a small network.
  bool takes_as_repeat(std::span<const ConstTensorView> inputs,
                       std::span<const TensorView> outputs);
  void repeat();

  /// Returns the outputs as they were placed. `feedback` places those that it keeps.
  std::span<const TensorView> run(PlaceOutput place_output, Feedback* feedback = nullptr);
  /// The Runner owns these outputs, which are valid until its next run.
  std::span<const TensorView> run(Location location = Location::host);
  TensorView own_output(size_t position, Location location, ElementType type, const Dims& shape) {
    return output_memory_.tensor(position, location, type, shape);
  }
  /// As `Caller::take_working_bytes`.
  size_t take_working_bytes() { return arena_.take_peak() + slot_memory_.take_peak(); }

 private:
  struct Visit;
  /// Room for each of a list of tensors, on the host and on the device.
  class Storage {
   public:
    explicit Storage(Memory* device) : device_(device) {}
    TensorView tensor(size_t number, Location location, ElementType type, const Dims& shape);
    size_t take_peak();

   private:
    Memory* device_;
    std::vector<std::array<Scratch, 2>> blocks_;
  };
  using Visits = std::vector<std::unique_ptr<Visit>>;

  Visit* find(const Visits& visits);
  Visit& enter(Program& program, Visits& visits);
  void run_host_step(const lowering::HostStep& step, Visit& visit);
  TensorView& slot(lowering::Slot number);
  TensorView place_slot(const lowering::Stage& stage, lowering::Slot number, ElementType type,
                        const Dims& shape);
  void fetch(lowering::Slot number);

  Program& program_;
  plan::Resources& resources_;
  Heap& heap_;
  Visits visits_;
  Visit* entry_ = nullptr;       // Matched by `knows_inputs`.
  Visit* repeatable_ = nullptr;  // The last run's only stage, if no input's value shaped it.
  Footprints footprints_;        // Of its tensors.
  std::vector<int64_t> symbols_;
  std::vector<TensorView> slots_;
  Storage slot_memory_{resources_.queue};
  std::vector<Tensor> host_results_;
  std::vector<TensorView> stage_inputs_;
  std::vector<TensorView> stage_outputs_;
  Storage output_memory_{resources_.queue};
  Scratch arena_{resources_.queue};
};

}  // namespace tenon::engine
