// One caller's queue of work for a device that has memory of its own.
#pragma once

#include <optional>

#include "base/function_ref.hpp"
#include "ir/size.hpp"
#include "system/memory.hpp"

namespace tenon {
class Workers;
}

namespace tenon::plan {

struct Plan;
struct Resources;

/// A plan, with whatever one caller keeps to make its next run cheap.
class Runnable {
 public:
  virtual ~Runnable() = default;

  /// The tensors have the plan's types and shapes, and any strides. `arena` is free again after.
  virtual void run(ir::Symbols symbols, std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs, Scratch& arena, Resources& resources) = 0;
};

/// Work runs in the order in which it is given. Only a result on the host is waited for. Memory
/// from a queue is only for that queue's work, and must be released before the queue is destroyed.
class Queue : public Memory {
 public:
  /// Every other call must come between `begin` and `end`. Without a stream the queue uses its own.
  virtual void begin(std::optional<void*> stream) = 0;
  virtual void end() noexcept = 0;

  /// Its tensors may be on the host or on the device.
  virtual std::unique_ptr<Runnable> make_runnable(const Plan& plan) = 0;

  /// Device memory that may outlive the queue.
  virtual Tensor make_result(ElementType type, const Dims& shape) = 0;
  /// Either tensor may be on the device. The target is contiguous.
  virtual void copy(const ConstTensorView& source, const TensorView& target, Workers& workers) = 0;

  /// How long the device takes over the kernels that `work` runs.
  virtual double seconds_for(FunctionRef<void()> work) = 0;
  /// Waits for all work, and throws if any of it failed.
  virtual void synchronize() = 0;
  /// The same, but first starts the kernels that have only been recorded.
  virtual void complete() {}
};

/// Keeps a queue open while it lives. The queue may be null.
class QueueScope {
 public:
  QueueScope(Queue* queue, std::optional<void*> stream) : queue_(queue) {
    if (queue_ != nullptr) queue_->begin(stream);
  }
  QueueScope(const QueueScope&) = delete;
  QueueScope& operator=(const QueueScope&) = delete;
  ~QueueScope() {
    if (queue_ != nullptr) queue_->end();
  }

 private:
  Queue* queue_;
};

}  // namespace tenon::plan
