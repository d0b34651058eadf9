#include "backends/cuda/runtime/gpu.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "base/arithmetic.hpp"

namespace tenon::cuda {
namespace {

// Results that callers have released are kept for their next runs, up to these limits. The newest
// is kept whatever its size.
constexpr size_t most_free_blocks = 256;
constexpr size_t most_free_bytes = size_t{1} << 30U;

/// Rounds up by at most an eighth, so that results of nearly the same size share blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::max<size_t>(512, std::bit_floor(bytes) / 8);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

}  // namespace

StreamIdentity StreamIdentity::of(StreamHandle handle) {
  constexpr std::uintptr_t per_thread = 2;  // CU_STREAM_PER_THREAD
  if (reinterpret_cast<std::uintptr_t>(handle) != per_thread) return {handle};
  // A counter, because a new thread may reuse a std::thread::id while the old thread's work is
  // still running.
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t thread = ++threads;
  return {handle, thread};
}

int Gpu::count() {
  driver().initialise(0);
  int count = 0;
  driver().device_count(&count);
  return count;
}

Gpu& Gpu::get(int ordinal) {
  static std::mutex mutex;
  static auto* const gpus = new std::map<int, Gpu*>;
  const std::lock_guard lock(mutex);
  Gpu*& gpu = (*gpus)[ordinal];
  if (gpu == nullptr) gpu = new Gpu(ordinal);
  return *gpu;
}

Gpu::Gpu(int ordinal) : ordinal_(ordinal) {
  if (const int seen = count(); ordinal >= seen)
    fail_input("there is no CUDA device {}: this process sees {}, from 0", ordinal, seen);
  driver().device(&device_, ordinal);
  driver().primary_context(&context_, device_);
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size() - 1, device_);
  name_ = name.data();
  architecture_ =
      Architecture::of(10 * attribute(DeviceAttribute::major) + attribute(DeviceAttribute::minor));
  free_blocks_.reserve(most_free_blocks + 1);
}

int Gpu::attribute(DeviceAttribute which) const {
  int value = 0;
  driver().device_attribute(&value, which, device_);
  return value;
}

void Gpu::leave() noexcept {
  ContextHandle left = nullptr;
  driver().pop_context.unchecked(&left);
}

std::shared_ptr<void> Gpu::allocate(size_t bytes) {
  const Scope scope(*this);
  void* block = nullptr;
  const auto attempt = [&] {
    return driver().allocate.unchecked(&block, std::max<size_t>(bytes, 1));
  };
  int status = attempt();
  if (status == out_of_memory) {
    const std::lock_guard lock(mutex_);
    free_blocks_.clear();
    status = attempt();
  }
  if (status == out_of_memory) {
    size_t free = 0;
    size_t total = 0;
    driver().memory_info(&free, &total);
    fail_system("CUDA device {} is out of memory: {} more bytes are needed, and {} of {} are free",
                ordinal_, bytes, free, total);
  }
  if (status != 0) fail_in_driver(driver().allocate.symbol, status);
  return own(block, driver().release);
}

std::shared_ptr<void> Gpu::allocate_in(StreamHandle stream, size_t bytes) {
  FreeBlock taken{StreamIdentity::of(stream), size_class(bytes)};
  {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(free_blocks_, [&](const FreeBlock& free) {
      return free.stream == taken.stream && free.bytes == taken.bytes;
    });
    if (found != free_blocks_.end()) {
      taken = std::move(*found);
      free_blocks_.erase(found);
    }
  }
  if (!taken.block) taken.block = allocate(taken.bytes);
  void* address = taken.block.get();
  return {address,
          [this, free = std::move(taken)](void*) mutable { keep_for_reuse(std::move(free)); }};
}

void Gpu::keep_for_reuse(FreeBlock free) noexcept {
  const std::lock_guard lock(mutex_);
  size_t older_bytes = 0;
  for (const FreeBlock& kept : free_blocks_) older_bytes += kept.bytes;
  while (free_blocks_.size() >= most_free_blocks || older_bytes > most_free_bytes) {
    older_bytes -= free_blocks_.front().bytes;
    free_blocks_.erase(free_blocks_.begin());
  }
  free_blocks_.push_back(std::move(free));
}

std::shared_ptr<void> Gpu::allocate_pinned(size_t bytes) const {
  const Scope scope(*this);
  void* block = nullptr;
  driver().allocate_pinned(&block, std::max<size_t>(bytes, 1), portable_mapped_memory);
  return own(block, driver().release_pinned);
}

std::shared_ptr<OpaqueStream> Gpu::make_stream() const {
  const Scope scope(*this);
  StreamHandle stream = nullptr;
  driver().create_stream(&stream, non_blocking_stream);
  return own(stream, driver().destroy_stream);
}

std::shared_ptr<OpaqueEvent> Gpu::make_event(unsigned flags) const {
  const Scope scope(*this);
  EventHandle event = nullptr;
  driver().create_event(&event, flags);
  return own(event, driver().destroy_event);
}

void Gpu::check_owns(const void* address) const {
  int owner = 0;
  if (driver().pointer_attribute.unchecked(&owner, PointerAttribute::ordinal, address) != 0)
    fail_input("a tensor is said to be on the device, but CUDA does not know its address");
  int is_managed = 0;
  driver().pointer_attribute.unchecked(&is_managed, PointerAttribute::is_managed, address);
  if (owner != ordinal_ && is_managed == 0)
    fail_input("a tensor is on CUDA device {}, but the Engine is on {}", owner, ordinal_);
}

FunctionHandle Gpu::find_kernel(const Digest& key) {
  const std::lock_guard lock(mutex_);
  const auto found = kernels_.find(key);
  return found == kernels_.end() ? nullptr : found->second;
}

FunctionHandle Gpu::load_kernel(const Digest& key, const std::string& cubin,
                                const std::string& entry) {
  const Scope scope(*this);
  const std::lock_guard lock(mutex_);
  if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
  ModuleHandle module = nullptr;
  driver().load_module(&module, cubin.data());
  FunctionHandle kernel = nullptr;
  driver().module_function(&kernel, module, entry.c_str());
  int taken = 0;
  driver().function_attribute(&taken, FunctionAttribute::static_shared_bytes, kernel);
  driver().set_function_attribute(kernel, FunctionAttribute::most_dynamic_shared_bytes,
                                  attribute(DeviceAttribute::most_shared_bytes) - taken);
  return kernels_[key] = kernel;
}

}  // namespace tenon::cuda
