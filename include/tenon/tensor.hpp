// Tensors that own their elements, and strided views of elements that someone else owns.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "tenon/element_type.hpp"
#include "tenon/error.hpp"

namespace tenon {

inline constexpr std::size_t max_rank = 12;

/// One integer for each axis: a shape, strides or an index. It never allocates.
class Dims {
 public:
  using value_type = std::int64_t;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(values.begin(), values.end()) {}
  template <class Iterator>
  requires(!std::is_integral_v<Iterator>) Dims(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<std::int64_t>(*first));
  }
  static Dims filled(std::size_t rank, std::int64_t value) {
    Dims dims;
    while (dims.size() < rank) dims.push_back(value);
    return dims;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  std::int64_t& back() { return values_[size_ - 1]; }
  std::int64_t back() const { return values_[size_ - 1]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return begin() + size_; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return begin() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == max_rank) {
      throw Error(ErrorKind::unsupported, "a tensor has more than 12 axes, which is unsupported");
    }
    values_[size_++] = value;
  }
  void pop_back() { --size_; }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::size_t size_ = 0;
  std::array<std::int64_t, max_rank> values_{};
};

/// "[2, 3]"
std::string to_string(const Dims& dims);

/// Throws if a size is negative or the product overflows.
std::int64_t element_count(const Dims& shape);

Dims row_major_strides(const Dims& shape);
bool is_row_major(const Dims& shape, const Dims& strides);

/// Where a tensor's elements are: in ordinary memory, or in that of the Engine's GPU.
enum class Location : std::uint8_t { host, device };

/// Element (i, j, ...) is at `data + i * strides[0] + j * strides[1] + ...`. Strides count
/// elements, and may be zero or negative. `data` is aligned for its element type.
template <class Void>
struct BasicTensorView {
  Void* data = nullptr;
  ElementType type = ElementType::undefined;
  Dims shape;
  Dims strides;
  Location location = Location::host;

  BasicTensorView() = default;
  BasicTensorView(Void* data, ElementType type, const Dims& shape, const Dims& strides)
      : data(data), type(type), shape(shape), strides(strides) {}
  BasicTensorView(Void* data, ElementType type, const Dims& shape)
      : BasicTensorView(data, type, shape, row_major_strides(shape)) {}

  template <class T>
  BasicTensorView(T* data, const Dims& shape)
      : BasicTensorView(data, element_type_of<T>(), shape) {}
  template <class T>
  BasicTensorView(T* data, const Dims& shape, const Dims& strides)
      : BasicTensorView(data, element_type_of<T>(), shape, strides) {}

  template <class Other>
  requires std::is_convertible_v<Other*, Void*> BasicTensorView(const BasicTensorView<Other>& other)
      : BasicTensorView(other.data, other.type, other.shape, other.strides) {
    location = other.location;
  }

  /// The same view, with `data` marked as pointing to memory at `place`. Nothing is copied.
  BasicTensorView at(Location place) const {
    BasicTensorView view = *this;
    view.location = place;
    return view;
  }

  std::size_t rank() const { return shape.size(); }
  std::int64_t size() const { return element_count(shape); }
  bool is_contiguous() const { return is_row_major(shape, strides); }

  /// The first element, unchecked.
  template <class T>
  auto* as() const {
    return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(data);
  }
};

using TensorView = BasicTensorView<void>;
using ConstTensorView = BasicTensorView<const void>;

/// Row-major elements, aligned to 64 bytes. Copies of a Tensor share them.
///
/// A tensor of strings keeps a list of classes, and for each element its position in that list.
/// `strings()` gives the elements; `data()` and `view()` give the positions, as int64.
class Tensor {
 public:
  Tensor() = default;
  /// The elements start uninitialised.
  Tensor(ElementType type, const Dims& shape);
  /// Adopts `storage`, which holds at least `byte_size()` bytes.
  Tensor(ElementType type, const Dims& shape, std::shared_ptr<void> storage,
         Location location = Location::host)
      : storage_(std::move(storage)), view_(storage_.get(), type, shape) {
    view_.location = location;
  }
  /// Of a tensor on the host.
  static Tensor copy_of(const ConstTensorView& source);
  /// Element i is `(*classes)[positions[i]]`. It shares the elements of `positions`, which is
  /// int64.
  static Tensor of_strings(Tensor positions,
                           std::shared_ptr<const std::vector<std::string>> classes);
  /// From all the elements, in row-major order.
  static Tensor of_strings(const Dims& shape, std::vector<std::string> elements);

  ElementType type() const { return classes_ ? ElementType::text : view_.type; }
  const Dims& shape() const { return view_.shape; }
  Location location() const { return view_.location; }
  std::int64_t size() const { return view_.size(); }
  std::size_t byte_size() const {
    return static_cast<std::size_t>(size()) * byte_width(view_.type);
  }
  void* data() const { return view_.data; }
  const TensorView& view() const { return view_; }
  operator ConstTensorView() const { return view_; }

  /// Throws unless T is the element type, and the elements are on the host.
  template <class T>
  std::span<T> values() const {
    expect_type(element_type_of<T>());
    return {view_.as<T>(), static_cast<std::size_t>(size())};
  }
  /// Throws unless the elements are strings, and on the host.
  std::vector<std::string> strings() const;
  /// The list that the positions refer to. Throws unless the elements are strings, and on the host.
  const std::vector<std::string>& classes() const {
    expect_type(ElementType::text);
    return *classes_;
  }

 private:
  void expect_type(ElementType expected) const;

  std::shared_ptr<void> storage_;
  TensorView view_;
  std::shared_ptr<const std::vector<std::string>> classes_;
};

}  // namespace tenon
