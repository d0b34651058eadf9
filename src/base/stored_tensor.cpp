#include "base/stored_tensor.hpp"

#include "base/hash.hpp"
#include "base/memory.hpp"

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

Tensor StoredTensor::read() const {
  if (!source_) return resident_;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<void> elements = last_read_.lock();
  if (!elements) {
    const std::size_t bytes = byte_count(type_, shape_);
    elements = allocate(bytes);
    source_->read(offset_, bytes, elements.get());
    last_read_ = elements;
  }
  return {type_, shape_, std::move(elements)};
}

void StoredTensor::detach() {
  resident_ = read();
  source_.reset();
}

}  // namespace tenon
