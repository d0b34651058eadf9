#include "engine/feedback.hpp"

#include "base/text.hpp"
#include "system/pages.hpp"
#include "tensor/strided.hpp"

namespace tenon::engine {
namespace {

/// Growing by half keeps the copying to three times a state's final size. Room on the host costs no
/// memory until it is used.
int64_t room_for(int64_t length) { return length + std::max<int64_t>(length / 2, 256); }

}  // namespace

void Feedback::bind(std::string_view output, std::string_view input) {
  const size_t from = interface_.output_index(output);
  const size_t to = interface_.input_index(input);
  const TensorInfo& gives = interface_.outputs[from];
  const TensorInfo& takes = interface_.input(to);
  for (const TensorInfo* port : {&gives, &takes}) {
    if (port->needs_values())
      fail_unsupported("{} is {}, and binding that is unsupported", in_quotes(port->name), *port);
  }
  if (gives.type != takes.type && gives.type != ElementType::undefined &&
      takes.type != ElementType::undefined) {
    fail_input("output {} is {}, but input {} takes {}", in_quotes(output), gives.type,
               in_quotes(input), takes.type);
  }
  for (const Binding& other : bindings_) {
    if (other.output == from) fail_input("output {} is bound already", in_quotes(output));
    if (other.input == to) fail_input("input {} is bound already", in_quotes(input));
  }
  numbers_.resize(interface_.outputs.size());
  numbers_[from] = bindings_.size();
  bindings_.push_back({from, to});
}

std::span<const ConstTensorView> Feedback::complete(std::span<const ConstTensorView> inputs) {
  interface_.check_input_count(inputs.size());
  inputs_.assign(inputs.begin(), inputs.end());
  for (Binding& binding : bindings_) {
    // Forgets a failed run's result, which may hold on to the state's memory.
    if (binding.next.memory == binding.last.memory) binding.next = {};
    const auto start = reinterpret_cast<std::uintptr_t>(binding.last.memory.get());
    binding.has_one_reader = std::ranges::none_of(inputs, [&](const ConstTensorView& given) {
      return reinterpret_cast<std::uintptr_t>(given.data) - start < binding.last.bytes;
    });
    if (binding.input >= inputs_.size()) inputs_.resize(binding.input + 1);
    if (inputs_[binding.input].type != ElementType::undefined) continue;
    const bool is_required = binding.input < interface_.inputs.size();
    if (is_required && binding.last.tensor.type == ElementType::undefined) {
      fail_input("input {} is missing; a bound input needs a value on the first run",
                 in_quotes(interface_.inputs[binding.input].name));
    }
    inputs_[binding.input] = binding.last.tensor;
  }
  return inputs_;
}

void Feedback::reserve(Buffer& buffer, size_t bytes, bool grows) const {
  if (buffer.memory && bytes <= buffer.bytes) return;
  buffer = {};
  buffer.memory = device_ != nullptr ? device_->allocate(bytes)
                  : grows            ? allocate_small_pages(bytes)
                                     : allocate(bytes);
  buffer.bytes = bytes;
}

void Feedback::lay_out(Buffer& buffer, ElementType type, const Dims& shape, int axis,
                       int64_t room) const {
  const Dims whole = axis == no_axis ? shape : with_axis(shape, axis, room);
  reserve(buffer, byte_count(type, whole), axis != no_axis);
  buffer.tensor = {buffer.memory.get(), type, shape, row_major_strides(whole)};
  if (device_ != nullptr) buffer.tensor.location = device_->location();
  buffer.axis = axis;
  buffer.room = room;
  buffer.has_grown = false;
}

TensorView Feedback::place(size_t output, ElementType type, const Dims& shape) {
  Binding& binding = bindings_[numbers_[output].value()];
  const size_t bytes = byte_count(type, shape);
  // A buffer that must grow again gets half as much again.
  if (binding.next.bytes > 0 && bytes > binding.next.bytes)
    reserve(binding.next, bytes + bytes / 2);
  lay_out(binding.next, type, shape, no_axis, 0);
  // Allocates the other buffer too, so that a second run at the same shape allocates nothing.
  if (binding.last.tensor.type == ElementType::undefined) reserve(binding.last, bytes);
  return binding.next.tensor;
}

TensorView Feedback::place_grown(size_t output, const Dims& shape, TensorView& start, int axis) {
  Binding& binding = bindings_[numbers_[output].value()];
  Buffer& last = binding.last;
  Buffer& next = binding.next;
  const int64_t length = shape[axis];
  const bool grows = length > start.shape[axis];
  const bool is_state =
      binding.has_one_reader && last.axis == axis && start.data == last.tensor.data;
  if (is_state && length > last.room && device_ == nullptr) {
    // The states move one at a time, so that the old memory of only one is held.
    Buffer larger;
    lay_out(larger, start.type, start.shape, axis, room_for(length));
    copy_elements(start, larger.tensor);
    larger.has_grown = last.has_grown;
    last = std::move(larger);
    start = last.tensor;
  }
  if (is_state && length <= last.room) {
    next = last;
    next.tensor.shape = shape;
  } else {
    lay_out(next, start.type, shape, axis, grows ? room_for(length) : length);
  }
  next.has_grown = grows;
  return next.tensor;
}

void Feedback::advance() {
  for (Binding& binding : bindings_) {
    std::swap(binding.last, binding.next);
    if (binding.last.axis != no_axis) binding.next = {};
  }
}

void Feedback::drop_last(int64_t positions) {
  if (bindings_.empty()) fail_input("no output is bound, so there are no positions to drop");
  for (const Binding& binding : bindings_) {
    const std::string name = in_quotes(interface_.input(binding.input).name);
    const Buffer& state = binding.last;
    if (!state.has_grown)
      fail_input(
          "the state {} did not grow in the last run, so it cannot go back; give its input to "
          "start again",
          name);
    if (positions < 0 || positions > state.tensor.shape[state.axis])
      fail_input("cannot drop {} positions of the state {}, which has {}", positions, name,
                 state.tensor.shape[state.axis]);
  }
  for (Binding& binding : bindings_) binding.last.tensor.shape[binding.last.axis] -= positions;
}

}  // namespace tenon::engine
