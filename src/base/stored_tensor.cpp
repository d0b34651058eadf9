#include "base/stored_tensor.hpp"

#include "base/hash.hpp"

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
  Tensor tensor(type_, shape_);
  source_->read(offset_, tensor.byte_size(), tensor.data());
  return tensor;
}

void StoredTensor::detach() {
  resident_ = read();
  source_.reset();
}

}  // namespace tenon
