#include "backends/cuda/runtime/runnable.hpp"

#include "backends/cuda/runtime/host_transfer.hpp"
#include "backends/cuda/runtime/replayer.hpp"
#include "base/interruption.hpp"

namespace tenon::cuda {
namespace {

// A host batch goes in slices of this many bytes: a copy of 8 MiB reaches the bus's rate. A slice
// still has enough samples to fill the GPU with large images.
constexpr int64_t slice_bytes = 8 << 20;
constexpr int64_t fewest_slice_samples = 32;
// While one slice is computed, one is on its way in and one on its way out.
constexpr size_t transfer_count = 3;

class Transferring final : public plan::Runnable {
 public:
  Transferring(const plan::Plan& plan, GpuQueue& queue)
      : plan_(plan), queue_(queue), replayer_(plan, queue), direct_(queue, false) {}

  void run(ir::Symbols symbols, std::span<const TensorView> inputs,
           std::span<const TensorView> outputs, Scratch& arena,
           plan::Resources& resources) override {
    const auto submit = [&](HostTransfer& transfer, ir::Symbols sizes, auto from, auto to) {
      check_for_stop();
      const std::span<const TensorView> tensors = transfer.upload(from, to, resources.workers);
      replayer_.run(sizes, tensors.first(from.size()), tensors.subspan(from.size()), arena,
                    resources);
      transfer.download();
    };
    direct_.abandon();
    for (HostTransfer& transfer : transfers_) transfer.abandon();

    const int64_t samples = slice_samples(symbols, inputs, outputs);
    if (samples == 0) {
      submit(direct_, symbols, inputs, outputs);
      return direct_.finish(resources.workers);
    }
    while (transfers_.size() < transfer_count) transfers_.emplace_back(queue_, true);
    size_t turn = 0;
    slicer_.for_each(*plan_.slicing, samples, symbols, inputs, outputs,
                     [&](ir::Symbols sizes, auto from, auto to) {
                       HostTransfer& transfer = transfers_[turn++ % transfer_count];
                       transfer.finish(resources.workers);
                       submit(transfer, sizes, from, to);
                     });
    for (size_t i = 0; i < transfer_count; ++i)
      transfers_[turn++ % transfer_count].finish(resources.workers);
  }

 private:
  /// Zero if the batch goes in one piece.
  int64_t slice_samples(ir::Symbols symbols, std::span<const TensorView> inputs,
                        std::span<const TensorView> outputs) const {
    if (!plan_.slicing) return 0;
    int64_t host_bytes = 0;
    for (const auto tensors : {inputs, outputs}) {
      for (const TensorView& tensor : tensors) {
        if (tensor.location == Location::host)
          host_bytes += static_cast<int64_t>(byte_count(tensor.type, tensor.shape));
      }
    }
    if (host_bytes <= 2 * slice_bytes) return 0;
    const int64_t samples = symbols[plan_.slicing->symbol];
    const int64_t most =
        round_up(ceil_divide(slice_bytes, ceil_divide(host_bytes, samples)), fewest_slice_samples);
    return most < samples ? most : 0;
  }

  const plan::Plan& plan_;
  GpuQueue& queue_;
  Replayer replayer_;
  HostTransfer direct_;
  std::deque<HostTransfer> transfers_;
  plan::Slicer slicer_;
};

}  // namespace

std::unique_ptr<plan::Runnable> make_runnable(const plan::Plan& plan, GpuQueue& queue) {
  return std::make_unique<Transferring>(plan, queue);
}

}  // namespace tenon::cuda
