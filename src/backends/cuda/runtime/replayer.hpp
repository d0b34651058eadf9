// Runs a plan on device tensors, and repeats a call like an earlier one as a CUDA graph.
#pragma once

#include "backends/cuda/runtime/queue.hpp"
#include "plan/execution.hpp"

namespace tenon::cuda {

class Replayer final : public plan::Runnable {
 public:
  Replayer(const plan::Plan& plan, GpuQueue& queue)
      : plan_(plan), queue_(queue), execution_(plan, &queue) {}

  void run(ir::Symbols symbols, std::span<const TensorView> inputs,
           std::span<const TensorView> outputs, Scratch& arena,
           plan::Resources& resources) override;

 private:
  struct Recording {
    std::vector<int64_t> key;  ///< All that the launches depend on.
    Commands commands;
    std::shared_ptr<OpaqueReplay> graph;
  };

  void describe_call(ir::Symbols symbols, std::span<const TensorView> inputs,
                     std::span<const TensorView> outputs);
  bool grows_in_place(std::span<const TensorView> inputs,
                      std::span<const TensorView> outputs) const;
  void run_growing(ir::Symbols symbols, std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs, Scratch& arena, plan::Resources& resources);
  /// The one that has `key_`, or else the oldest, emptied. It becomes the latest.
  Recording& find_recording();
  void repeat(Recording& recording);

  const plan::Plan& plan_;
  GpuQueue& queue_;
  plan::Execution execution_;
  std::vector<int64_t> key_;
  // The latest first. There are several because a framework's allocator cycles through a few
  // addresses, and each needs its own recording.
  std::array<Recording, 8> recordings_;
};

}  // namespace tenon::cuda
