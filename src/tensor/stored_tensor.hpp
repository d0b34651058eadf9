// A tensor whose elements stay in their byte source until someone needs them.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "system/byte_source.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

class StoredTensor {
 public:
  /// `identity` distinguishes this tensor from the model's others. It does not depend on the
  /// elements, so two weights that happen to be equal are never merged.
  StoredTensor(ElementType type, const Dims& shape, std::shared_ptr<const ByteSource> source,
               std::uint64_t offset, std::string identity);
  /// Elements that are already in memory. Without an identity, their digest serves as one.
  explicit StoredTensor(Tensor tensor, std::string identity = "");

  /// Of a type that nothing computes with, such as int4. `codes` has its bytes, as uint8.
  StoredTensor(ElementType type, const Dims& shape, std::shared_ptr<const StoredTensor> codes)
      : type_(type), shape_(shape), identity_("unsupported"), codes_(std::move(codes)) {}

  /// Null unless the last constructor made it.
  const std::shared_ptr<const StoredTensor>& codes() const { return codes_; }
  ElementType type() const { return type_; }
  const Dims& shape() const { return shape_; }
  const std::string& identity() const { return identity_; }
  /// Whether the model's file has it. The reader numbers those as #0, #1 and so on.
  bool is_of_model() const { return identity_.starts_with('#'); }

  std::size_t byte_size() const;
  /// Where the model has the elements. Null if they were kept in memory while it was parsed.
  const std::shared_ptr<const ByteSource>& source() const { return source_; }
  std::uint64_t offset() const { return offset_; }

  /// Reads all the elements now. Callers that hold the result at the same time share one copy, so
  /// they must not change it.
  Tensor read() const;
  bool was_read_eagerly() const { return was_read_eagerly_; }

  /// Some bytes of a tensor that has a source.
  void read(std::size_t start, std::size_t length, void* target) const;
  /// Later reads go to `copy`, which has the same bytes from `offset` on.
  void redirect(std::shared_ptr<const ByteSource> copy, std::uint64_t offset) const;

  /// Keeps the elements in memory, and lets go of the source. No other thread may be reading.
  void detach();

 private:
  ElementType type_;
  Dims shape_;
  std::shared_ptr<const ByteSource> source_;
  std::uint64_t offset_ = 0;
  std::string identity_;
  std::shared_ptr<const StoredTensor> codes_;
  Tensor resident_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<void> last_read_;
  mutable std::atomic<bool> was_read_eagerly_ = false;
  mutable std::shared_ptr<const ByteSource> copy_;
  mutable std::uint64_t copy_offset_ = 0;
};

}  // namespace tenon
