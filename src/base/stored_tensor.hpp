// A tensor whose elements stay in their byte source until someone needs them.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/byte_source.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

class StoredTensor {
 public:
  /// `identity` tells it from the model's other tensors. It does not depend on the elements, so
  /// that two weights which happen to be equal stay two.
  StoredTensor(ElementType type, const Dims& shape, std::shared_ptr<const ByteSource> source,
               std::uint64_t offset, std::string identity);
  /// Elements that are already in memory. Without an identity, their digest serves as one.
  explicit StoredTensor(Tensor tensor, std::string identity = "");

  ElementType type() const { return type_; }
  const Dims& shape() const { return shape_; }
  const std::string& identity() const { return identity_; }

  /// The elements, which the caller must not change. Readers that overlap in time share them.
  Tensor read() const;

  /// Keeps the elements in memory, and lets go of the source. No other thread may be reading.
  void detach();

 private:
  ElementType type_;
  Dims shape_;
  std::shared_ptr<const ByteSource> source_;
  std::uint64_t offset_ = 0;
  std::string identity_;
  Tensor resident_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<void> last_read_;
};

}  // namespace tenon
