// One GPU, as the whole process shares it: its primary context, memory and loaded kernels.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/cuda/runtime/architecture.hpp"
#include "backends/cuda/runtime/driver.hpp"
#include "base/hash.hpp"

namespace tenon::cuda {

/// Tells streams apart. Handles do not: cudaStreamPerThread names another stream in each thread.
struct StreamIdentity {
  StreamHandle handle = nullptr;
  std::uint64_t thread = 0;

  /// As this thread sees it.
  static StreamIdentity of(StreamHandle handle);
  friend bool operator==(const StreamIdentity&, const StreamIdentity&) = default;
};

/// Any thread may use it. It lasts until the process ends.
class Gpu {
 public:
  /// Makes the GPU's context the thread's current one, and then puts back what was there.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu) { gpu.enter(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { leave(); }
  };

  /// How many GPUs the process sees.
  static int count();
  static Gpu& get(int ordinal);

  int ordinal() const { return ordinal_; }
  const std::string& name() const { return name_; }
  const Architecture& architecture() const { return architecture_; }

  void enter() const { driver().push_context(context_); }
  static void leave() noexcept;

  /// Releasing the memory waits for the GPU's work.
  std::shared_ptr<void> allocate(std::size_t bytes);
  /// Releasing the memory does not wait: the block is kept, for later work in the same stream.
  std::shared_ptr<void> allocate_in(StreamHandle stream, std::size_t bytes);
  /// Host memory that the GPU can read and write, at the same address.
  std::shared_ptr<void> allocate_pinned(std::size_t bytes) const;

  std::shared_ptr<OpaqueStream> make_stream() const;
  std::shared_ptr<OpaqueEvent> make_event(unsigned flags = event_without_timing) const;

  /// Throws unless this GPU's kernels can use the address.
  void check_owns(const void* address) const;

  /// Null if no kernel was loaded under this key.
  FunctionHandle find_kernel(const Digest& key);
  FunctionHandle load_kernel(const Digest& key, const std::string& cubin, const std::string& entry);

  /// For destructors: calls the driver in this GPU's context, though it may have shut down.
  template <class Handle>
  void call_quietly(const DriverFunction<Handle>& function, Handle handle) const noexcept {
    if (driver().push_context.unchecked(context_) != 0) return;
    function.unchecked(handle);
    leave();
  }

  /// Owns a handle, and destroys it in this GPU's context.
  template <class Opaque>
  std::shared_ptr<Opaque> own(Opaque* handle, const DriverFunction<Opaque*>& destroy) const {
    return {handle, [this, &destroy](Opaque* owned) { call_quietly(destroy, owned); }};
  }

 private:
  struct FreeBlock {
    StreamIdentity stream;
    std::size_t bytes;
    std::shared_ptr<void> block;
  };

  explicit Gpu(int ordinal);
  int attribute(DeviceAttribute which) const;
  void keep_for_reuse(FreeBlock free) noexcept;

  int ordinal_;
  int device_ = 0;
  ContextHandle context_ = nullptr;
  std::string name_;
  Architecture architecture_{};
  std::mutex mutex_;
  std::map<Digest, FunctionHandle> kernels_;
  std::vector<FreeBlock> free_blocks_;  // Oldest first.
};

}  // namespace tenon::cuda
