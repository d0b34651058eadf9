// Aligned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "tenon/tensor.hpp"

namespace tenon {

/// A cache line, and the widest vector.
inline constexpr std::int64_t memory_alignment = 64;
inline constexpr size_t huge_page = size_t{2} << 20U;

/// Uninitialised and aligned. Throws an Error, which gives the size, when memory runs out.
std::shared_ptr<void> allocate(std::size_t bytes);

/// Checked for overflow.
std::size_t byte_count(ElementType type, const Dims& shape);

/// A source of memory other than the heap.
class Memory {
 public:
  virtual ~Memory() = default;

  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  virtual Location location() const { return Location::device; }
};

/// Memory that is kept between uses, and grows when a use needs more.
class Scratch {
 public:
  Scratch() = default;
  /// A null `memory` stands for the heap.
  explicit Scratch(Memory* memory) : memory_(memory) {}

  /// The contents are lost when it grows.
  std::byte* reserve(std::size_t bytes) {
    peak_ = std::max(peak_, bytes);
    if (bytes > capacity_ || !storage_) {
      // A block that grows a little may do so again, as a decoder's mask does with every token.
      const bool creeps = bytes - capacity_ < capacity_ / 4 || bytes < 4096;
      if (creeps) bytes = std::max<std::size_t>(capacity_ + capacity_ / 4, 4096);
      storage_.reset();
      storage_ = memory_ != nullptr ? memory_->allocate(bytes) : allocate(bytes);
      capacity_ = bytes;
    }
    return static_cast<std::byte*>(storage_.get());
  }

  TensorView tensor(ElementType type, const Dims& shape) {
    TensorView view(reserve(byte_count(type, shape)), type, shape);
    if (memory_ != nullptr) view.location = memory_->location();
    return view;
  }

  /// The most that was reserved since the last such call.
  std::size_t take_peak() { return std::exchange(peak_, 0); }

 private:
  Memory* memory_ = nullptr;
  std::shared_ptr<void> storage_;
  std::size_t capacity_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace tenon
