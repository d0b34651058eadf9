// Device memory behind made-up addresses, so that plans can do pointer arithmetic on it. A block
// that is larger than the adapter allows for one buffer is split into several buffers, its pages.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "backends/webgpu/runtime/gpu.hpp"
#include "base/function_ref.hpp"
#include "system/memory.hpp"

namespace tenon::webgpu {

using std::int64_t;

struct Block {
  int64_t words;
  std::vector<int> pages;
};

/// A word of a block.
struct Address {
  const Block* block;
  int64_t word;
};

/// Each allocation keeps the heap alive, and so the device too.
class Heap final : public Memory, public std::enable_shared_from_this<Heap> {
 public:
  /// Throws if the limits leave no room to work.
  explicit Heap(std::unique_ptr<Gpu> gpu);

  Gpu& gpu() const { return *gpu_; }
  const Limits& limits() const { return limits_; }
  int64_t page_words() const { return page_words_; }

  std::shared_ptr<void> allocate(std::size_t bytes) override;
  Address find(const void* address) const;

  /// Calls `visit(spot, done, count)` for the part of a range that each page has.
  void for_each_page(Address start, int64_t words,
                     FunctionRef<void(Spot, int64_t done, int count)> visit) const;
  void write(const void* target, std::span<const Word> words) const;

 private:
  std::uintptr_t free_range(std::uint64_t bytes) const;
  void release(std::uintptr_t start) noexcept;

  std::unique_ptr<Gpu> gpu_;
  Limits limits_;
  int64_t page_words_;
  mutable std::mutex mutex_;
  std::map<std::uintptr_t, Block> blocks_;
};

}  // namespace tenon::webgpu
