#include "tensor/heap.hpp"

#include "base/text.hpp"

namespace tenon {

Heap::Heap(const std::vector<std::string>& constants) : constant_count_(constants.size()) {
  for (const std::string& constant : constants) add(constant);
}

void Heap::clear() {
  for (; strings_.size() > constant_count_; strings_.pop_back()) positions_.erase(strings_.back());
  tensors_.clear();
  lists_.clear();
}

int64_t Heap::add(std::string_view text) {
  if (const auto known = positions_.find(text); known != positions_.end()) return known->second;
  const int64_t position = std::ssize(strings_);
  positions_.emplace(strings_.emplace_back(text), position);
  return position;
}

const std::string& Heap::text(int64_t position) const {
  if (position < 0 || position >= std::ssize(strings_)) fail_invalid("it reads no string");
  return strings_[position];
}

Heap::List Heap::List::copy() const {
  return {std::make_shared<std::vector<std::uint32_t>>(members->begin(), members->begin() + length),
          length};
}

const Heap::List& Heap::list(Handle sequence) const {
  if (sequence < 0 || sequence >= std::ssize(lists_))
    fail_input("it reads an optional that has no value");
  return lists_[sequence];
}

Heap::Handle Heap::add(List list) {
  lists_.push_back(std::move(list));
  return std::ssize(lists_) - 1;
}

std::uint32_t Heap::keep(Tensor tensor) {
  tensors_.push_back(std::move(tensor));
  return static_cast<std::uint32_t>(tensors_.size() - 1);
}

Heap::Handle Heap::add(std::vector<Tensor> items) {
  const auto members = std::make_shared<std::vector<std::uint32_t>>();
  for (Tensor& item : items) members->push_back(keep(std::move(item)));
  return add(List{members, std::ssize(items)});
}

const Tensor& Heap::item(Handle sequence, int64_t position) const {
  return tensors_[(*list(sequence).members)[position]];
}

Heap::Handle Heap::inserted(Handle sequence, int64_t position, Tensor item) {
  const List& old = list(sequence);
  // No other sequence reaches past the end of the shared members.
  List longer = position == std::ssize(*old.members) ? old : old.copy();
  longer.members->insert(longer.members->begin() + position, keep(std::move(item)));
  ++longer.length;
  return add(longer);
}

Heap::Handle Heap::erased(Handle sequence, int64_t position) {
  const List& old = list(sequence);
  if (position + 1 == old.length) return add(List{old.members, position});
  List shorter = old.copy();
  shorter.members->erase(shorter.members->begin() + position);
  --shorter.length;
  return add(shorter);
}

Tensor tensor_of(Heap::Handle handle) { return Tensor::copy_of({&handle, {}}); }

Heap::Handle handle_in(const ConstTensorView& tensor) {
  if (tensor.type != ElementType::int64 || tensor.rank() != 0) fail_invalid("it reads no sequence");
  return *tensor.as<Heap::Handle>();
}

}  // namespace tenon
