#include "tensor/stored_tensor.hpp"

#include "base/hash.hpp"
#include "system/memory.hpp"

namespace tenon {

StoredTensor::StoredTensor(ElementType type, const Dims& shape,
                           std::shared_ptr<const ByteSource> source, std::uint64_t offset,
                           std::string identity)
    : type_(type),
      shape_(shape),
      source_(std::move(source)),
      offset_(offset),
      identity_(std::move(identity)) {}

StoredTensor::StoredTensor(Tensor tensor, std::string identity)
    : type_(tensor.type()),
      shape_(tensor.shape()),
      identity_(identity.empty()
                    ? to_string(digest_of({tensor.view().as<char>(), tensor.byte_size()}))
                    : std::move(identity)),
      resident_(std::move(tensor)) {}

std::size_t StoredTensor::byte_size() const { return byte_count(type_, shape_); }

Tensor StoredTensor::read() const {
  if (!source_) return resident_;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<void> elements = last_read_.lock();
  if (!elements) {
    elements = allocate(byte_size());
    (copy_ ? copy_ : source_)->read(copy_ ? copy_offset_ : offset_, byte_size(), elements.get());
    was_read_eagerly_ = true;
    last_read_ = elements;
  }
  return {type_, shape_, std::move(elements)};
}

void StoredTensor::read(std::size_t start, std::size_t length, void* target) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const ByteSource> from = copy_ ? copy_ : source_;
  const std::uint64_t first = copy_ ? copy_offset_ : offset_;
  lock.unlock();
  from->read(first + start, length, target);
}

void StoredTensor::redirect(std::shared_ptr<const ByteSource> copy, std::uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  copy_ = std::move(copy);
  copy_offset_ = offset;
}

void StoredTensor::detach() {
  resident_ = read();
  source_.reset();
}

}  // namespace tenon
