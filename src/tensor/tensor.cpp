#include "tenon/tensor.hpp"

#include <numeric>

#include "system/memory.hpp"
#include "tensor/heap.hpp"
#include "tensor/strided.hpp"

namespace tenon {

namespace {

void expect_host(Location location) {
  if (location != Location::host) fail_input("the tensor is on a GPU; copy it to the host first");
}

}  // namespace

std::string to_string(const Dims& dims) { return formatted("[{}]", joined(dims)); }

int64_t element_count(const Dims& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail_invalid("the shape {} has a negative size", shape);
    count = checked_multiply(count, size);
  }
  return count;
}

Dims row_major_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_multiply(stride, shape[axis]);
  }
  return strides;
}

bool is_row_major(const Dims& shape, const Dims& strides) {
  int64_t stride = 1;
  bool matches = true;
  for (size_t axis = shape.size(); axis-- > 0;) {
    matches = matches && (shape[axis] == 1 || strides[axis] == stride);
    stride *= shape[axis];
  }
  return matches || stride == 0;
}

Tensor::Tensor(ElementType type, const Dims& shape)
    : Tensor(type, shape, allocate(byte_count(carrier_of(type), shape))) {}

Tensor Tensor::copy_of(const ConstTensorView& source) {
  expect_host(source.location);
  Tensor copy(source.type, source.shape);
  copy_elements(as_carried(source), as_carried(copy.view()));
  return copy;
}

Tensor Tensor::of_strings(Tensor positions,
                          std::shared_ptr<const std::vector<std::string>> classes) {
  if (positions.view_.type != ElementType::int64 || !classes)
    fail_input("a tensor of strings is made of int64 positions, and a list of classes");
  positions.classes_ = std::move(classes);
  return positions;
}

Tensor Tensor::of_strings(const Dims& shape, std::vector<std::string> elements) {
  if (std::ssize(elements) != element_count(shape))
    fail_input("{} strings do not fill the shape {}", elements.size(), shape);
  const Tensor positions(ElementType::int64, shape);
  std::iota(positions.values<int64_t>().begin(), positions.values<int64_t>().end(), 0);
  return of_strings(positions, std::make_shared<std::vector<std::string>>(std::move(elements)));
}

std::vector<std::string> Tensor::strings() const {
  expect_type(ElementType::text);
  std::vector<std::string> elements;
  elements.reserve(size());
  for (const int64_t position : std::span(view_.as<int64_t>(), size())) {
    if (position < 0 || position >= std::ssize(*classes_))
      fail_input("there is no class {}, of {} classes", position, classes_->size());
    elements.push_back((*classes_)[position]);
  }
  return elements;
}

void Tensor::expect_type(ElementType expected) const {
  expect_host(location());
  if (type() != expected) fail_input("the tensor holds {}, not {}", type(), expected);
}

}  // namespace tenon
