// Launches that have been recorded, and may be submitted any number of times.
#pragma once

#include "backends/cuda/runtime/device.hpp"
#include "backends/cuda/runtime/routine.hpp"
#include "plan/census.hpp"

namespace tenon::cuda {

class Commands {
 public:
  void add(const Variant& variant, const Grid& grid, std::span<const std::byte> arguments);
  void clear();
  size_t size() const { return launches_.size(); }
  void list(plan::Launched& launched) const;

  /// Gets the machine code of each kernel that the process lacks, on all cores, and loads it if the
  /// device has a GPU. `note` is called for each of these kernels, on this thread.
  using Note = FunctionRef<void(const Digest& key, const KernelCache::Entry&)>;
  void compile(const Device& device, std::optional<Note> note = std::nullopt);

  /// Requires that `compile` has loaded the kernels.
  void submit(StreamHandle stream) const;
  /// As one CUDA graph. Nothing runs in `idle`, which is only a place to capture it.
  std::shared_ptr<OpaqueReplay> capture(const Gpu& gpu, StreamHandle idle) const;

 private:
  struct Entry {
    const Variant* variant;
    Grid grid;
    size_t arguments;  // Their offset in `arguments_`.
  };

  std::vector<Entry> launches_;
  std::vector<std::byte> arguments_;
  bool starts_early_ = false;
};

}  // namespace tenon::cuda
