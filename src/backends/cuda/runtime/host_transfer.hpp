// Copies host tensors to a GPU and back, through pinned memory.
#pragma once

#include "backends/cuda/runtime/queue.hpp"

namespace tenon::cuda {

/// It serves one call at a time: `upload`, the kernels, `download`, and at some later time
/// `finish`.
class HostTransfer {
 public:
  /// With `overlaps` it copies in a stream of its own, while the queue's stream computes.
  HostTransfer(GpuQueue& queue, bool overlaps);

  /// Returns the inputs and then the outputs, all on the device.
  std::span<const TensorView> upload(std::span<const TensorView> inputs,
                                     std::span<const TensorView> outputs, Workers& workers);
  void download();
  /// Waits for the outputs that are for the host, if there are any, and delivers them.
  void finish(Workers& workers);
  /// Forgets the outputs, which a failed call's caller may have freed.
  void abandon() { awaited_.clear(); }

 private:
  class PinnedMemory final : public Memory {
   public:
    explicit PinnedMemory(const Gpu& gpu) : gpu_(gpu) {}
    std::shared_ptr<void> allocate(size_t bytes) override { return gpu_.allocate_pinned(bytes); }
    Location location() const override { return Location::host; }

   private:
    const Gpu& gpu_;
  };
  struct Buffers {
    Scratch pinned;
    Scratch device;
  };
  struct Output {
    const void* device;
    TensorView pinned;
    TensorView host;
  };

  StreamHandle stream() const { return own_stream_ ? own_stream_.get() : queue_.stream(); }
  void order(StreamHandle first, StreamHandle second) const;

  GpuQueue& queue_;
  PinnedMemory pinned_memory_;
  std::shared_ptr<OpaqueStream> own_stream_;
  std::shared_ptr<OpaqueEvent> copied_;
  bool is_copying_ = false;
  std::vector<Buffers> buffers_;
  std::vector<TensorView> on_device_;
  std::vector<Output> awaited_;
};

}  // namespace tenon::cuda
