#include "backends/cuda/runtime/host_transfer.hpp"

#include <cstring>

#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

// One core copies several times slower than the bus, so threads share a copy in pieces.
constexpr int64_t piece_bytes = 256 * 1024;

void copy_on_host(const TensorView& source, const TensorView& target, Workers& workers) {
  if (!source.is_contiguous() || !target.is_contiguous()) return copy_elements(source, target);
  const auto bytes = static_cast<int64_t>(byte_count(source.type, source.shape));
  workers.parallel_for(ceil_divide(bytes, piece_bytes), [&](int64_t piece, int /*worker*/) {
    const int64_t start = piece * piece_bytes;
    std::memcpy(target.as<char>() + start, source.as<char>() + start,
                std::min(piece_bytes, bytes - start));
  });
}

}  // namespace

HostTransfer::HostTransfer(GpuQueue& queue, bool overlaps)
    : queue_(queue),
      pinned_memory_(queue.gpu()),
      own_stream_(overlaps ? queue.gpu().make_stream() : nullptr),
      copied_(queue.gpu().make_event()) {}

void HostTransfer::order(StreamHandle first, StreamHandle second) const {
  driver().record_event(copied_.get(), first);
  if (first != second) driver().order_after_event(second, copied_.get(), 0);
}

std::span<const TensorView> HostTransfer::upload(std::span<const TensorView> inputs,
                                                 std::span<const TensorView> outputs,
                                                 Workers& workers) {
  if (is_copying_) driver().wait_for_event(copied_.get());
  is_copying_ = false;
  on_device_.assign(inputs.begin(), inputs.end());
  on_device_.insert(on_device_.end(), outputs.begin(), outputs.end());
  buffers_.resize(on_device_.size(), {Scratch(&pinned_memory_), Scratch(&queue_)});
  for (size_t i = 0; i < on_device_.size(); ++i) {
    const TensorView given = on_device_[i];
    if (given.location == Location::device || given.size() == 0) continue;
    if (queue_.is_captured())
      fail_input("CUDA is capturing the stream, so every tensor must be on the device");
    on_device_[i] = buffers_[i].device.tensor(given.type, given.shape);
    const TensorView pinned = buffers_[i].pinned.tensor(given.type, given.shape);
    if (i >= inputs.size()) {
      awaited_.push_back({on_device_[i].data, pinned, given});
      continue;
    }
    copy_on_host(given, pinned, workers);
    driver().copy(on_device_[i].data, pinned.data, byte_count(given.type, given.shape), stream());
    is_copying_ = true;
  }
  if (is_copying_) order(stream(), queue_.stream());
  return on_device_;
}

void HostTransfer::download() {
  if (!own_stream_ && awaited_.empty()) return;
  if (own_stream_) order(queue_.stream(), stream());
  for (const auto& [device, pinned, host] : awaited_)
    driver().copy(pinned.data, device, byte_count(host.type, host.shape), stream());
  driver().record_event(copied_.get(), stream());
  is_copying_ = true;
}

void HostTransfer::finish(Workers& workers) {
  if (awaited_.empty()) return;
  driver().wait_for_event(copied_.get());
  is_copying_ = false;
  queue_.check_faults();
  for (const Output& output : awaited_) copy_on_host(output.pinned, output.host, workers);
  awaited_.clear();
}

}  // namespace tenon::cuda
