#include "backends/cuda/runtime/offline.hpp"

#include "plan/dry_run.hpp"
#include "plan/execution.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

class OfflineQueue final : public Recorder {
 public:
  OfflineQueue(const Device& device, TakeLaunches take) : device_(device), take_(std::move(take)) {}

  void begin(std::optional<void*> /*stream*/) override {}
  void end() noexcept override { commands_.clear(); }
  void synchronize() override {}
  Alarm alarm_for(const std::string& /*node*/) override { return {}; }

  unsigned* counters() override { return nullptr; }

  // Values between stages are interpreted, so they need real memory. Untouched pages cost nothing.
  std::shared_ptr<void> allocate(size_t bytes) override { return tenon::allocate(bytes); }
  Location location() const override { return Location::host; }
  Tensor make_result(ElementType type, const Dims& shape) override { return {type, shape}; }
  void copy(const ConstTensorView& source, const TensorView& target,
            Workers& /*workers*/) override {
    copy_elements(source, target);
  }

  double seconds_for(FunctionRef<void()> work) override {
    work();
    return 0;
  }

  std::unique_ptr<plan::Runnable> make_runnable(const plan::Plan& plan) override;

  void hand_over() {
    take_(device_, commands_);
    commands_.clear();
  }

 private:
  const Device& device_;
  TakeLaunches take_;
};

class OfflineRun final : public plan::Runnable {
 public:
  OfflineRun(const plan::Plan& plan, OfflineQueue& queue) : queue_(queue), execution_(plan) {}

  void run(ir::Symbols symbols, std::span<const TensorView> inputs,
           std::span<const TensorView> outputs, Scratch& arena,
           plan::Resources& resources) override {
    execution_.run(symbols, as_uploaded(inputs), as_uploaded(outputs), arena, resources);
    queue_.hand_over();
  }

 private:
  static std::vector<TensorView> as_uploaded(std::span<const TensorView> tensors) {
    std::vector<TensorView> views;
    for (const TensorView& tensor : tensors)
      views.emplace_back(placeholder_memory().get(), tensor.type, tensor.shape);
    return views;
  }

  OfflineQueue& queue_;
  plan::Execution execution_;
};

std::unique_ptr<plan::Runnable> OfflineQueue::make_runnable(const plan::Plan& plan) {
  return plan::dry_run(plan, std::make_unique<OfflineRun>(plan, *this));
}

}  // namespace

std::unique_ptr<plan::Queue> make_offline_queue(const Device& device, TakeLaunches take) {
  return std::make_unique<OfflineQueue>(device, std::move(take));
}

std::shared_ptr<void> placeholder_memory() {
  alignas(256) static std::byte place;
  return {&place, [](void*) {}};
}

}  // namespace tenon::cuda
