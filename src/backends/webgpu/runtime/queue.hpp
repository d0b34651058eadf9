// One caller's segments. Each uploads its inputs, records its kernels, and is one submission and
// one read-back.
#pragma once

#include "backends/webgpu/runtime/heap.hpp"
#include "base/deadline.hpp"
#include "plan/census.hpp"
#include "plan/execution.hpp"

namespace tenon::webgpu {

class Queue : public plan::Queue {
 public:
  explicit Queue(Heap& heap) : heap_(heap) {}

  void begin(std::optional<void*> /*stream*/) override {
    has_begun_ = false;
    resident_count_ = 0;
  }
  void end() noexcept override {}
  void synchronize() override {}
  /// For a tensor that stays on the device between segments. Only this queue can make sense of it.
  std::shared_ptr<void> allocate(size_t bytes) override;
  std::unique_ptr<plan::Runnable> make_runnable(const plan::Plan& plan) override;
  Tensor make_result(ElementType type, const Dims& shape) override;
  void copy(const ConstTensorView& source, const TensorView& target, Workers& workers) override;
  double seconds_for(FunctionRef<void()> work) override;

  // For kernels.

  Heap& heap() const { return heap_; }
  /// For use during one kernel.
  Scratch& scratch() { return memory_->scratch; }
  /// For use during one dispatch.
  Scratch& spare() { return memory_->spare; }
  int alarm_buffer() const { return heap_.find(memory_->alarm.get()).block->pages[0]; }
  /// The number by which a shader names a node when it raises the alarm.
  int number_of(const std::string& node);
  Spot add_arguments(std::span<const Word> words);
  virtual void note_launch(const char* /*shader*/) {}

 private:
  class Segments;
  using Views = std::span<const TensorView>;

  /// Dropped after a failure, since the failure may be that it was too large for the device.
  struct WorkingMemory {
    explicit WorkingMemory(Heap& heap);

    Scratch inputs, outputs, arena, scratch, spare;
    std::shared_ptr<void> alarm;
    std::vector<std::shared_ptr<void>> argument_blocks;
  };

  /// Unless the segment has its answer, calls `record` and submits. Then fills those of `outputs`
  /// that are on the host. `record` returns where they are on the device.
  void run_segment(int subject, Views outputs, FunctionRef<std::vector<TensorView>()> record);
  std::vector<TensorView> place(Views tensors, Scratch& staging, bool are_results);
  void submit(int subject, Views outputs, Views placed);
  void take_answer(Views outputs);

  Heap& heap_;
  bool has_begun_ = false;  // Whether this attempt at a run has met a segment.
  int resident_count_ = 0;  // The values that its stages have left on the device.
  std::optional<Deadline> deadline_;
  std::optional<WorkingMemory> memory_;
  std::vector<Word> arguments_;
  std::map<std::string, int> node_numbers_;
};

/// A queue for a null device, which notes its launches. The interpreter computes the outputs
/// that have storage, since later stages depend on them.
std::unique_ptr<plan::Queue> make_dry_run_queue(Heap& heap, plan::Launched& launched);

inline Queue& queue_of(const plan::Launch& launch) { return static_cast<Queue&>(*launch.queue); }

}  // namespace tenon::webgpu
