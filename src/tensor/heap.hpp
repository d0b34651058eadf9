// The strings and the sequences of one run. A plan has only numbers, so it holds each of those as
// an int64: a string as its position here, and a sequence as a handle.
#pragma once

#include <deque>
#include <string_view>
#include <unordered_map>

#include "tenon/tensor.hpp"

namespace tenon {

/// The type of the numbers that stand for a type's elements. A narrow one has a code in each byte.
inline ElementType carrier_of(ElementType type) {
  if (type == ElementType::text) return ElementType::int64;
  return is_narrow(type) ? ElementType::uint8 : type;
}

template <class View>
View as_carried(View view) {
  view.type = carrier_of(view.type);
  return view;
}

class Heap {
 public:
  using Handle = std::int64_t;
  /// The handle of an optional that has no value.
  static constexpr Handle none = -1;

  /// The model's own strings come first, and outlast `clear`.
  explicit Heap(const std::vector<std::string>& constants = {});
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  void clear();

  /// Equal strings get the same position.
  std::int64_t add(std::string_view text);
  const std::string& text(std::int64_t position) const;

  Handle add(std::vector<Tensor> items);
  std::int64_t length(Handle sequence) const { return list(sequence).length; }
  /// The position must be in range, here and below.
  const Tensor& item(Handle sequence, std::int64_t position) const;
  /// These two leave `sequence` as it is. At its end they take constant time.
  Handle inserted(Handle sequence, std::int64_t position, Tensor item);
  Handle erased(Handle sequence, std::int64_t position);

 private:
  /// The first `length` of `members`, which are positions in `tensors_`.
  struct List {
    std::shared_ptr<std::vector<std::uint32_t>> members;
    std::int64_t length;

    List copy() const;
  };

  const List& list(Handle sequence) const;
  Handle add(List list);
  std::uint32_t keep(Tensor tensor);

  std::deque<std::string> strings_;
  std::unordered_map<std::string_view, std::int64_t> positions_;
  std::size_t constant_count_ = 0;
  std::vector<Tensor> tensors_;
  std::vector<List> lists_;
};

/// A handle as a tensor of rank 0, and back.
Tensor tensor_of(Heap::Handle handle);
Heap::Handle handle_in(const ConstTensorView& tensor);

}  // namespace tenon
