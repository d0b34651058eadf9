#include "engine/feedback.hpp"

#include "base/text.hpp"

namespace tenon::engine {

void Feedback::bind(std::string_view output, std::string_view input) {
  const size_t from = interface_.output_index(output);
  const size_t to = interface_.input_index(input);
  const TensorInfo& gives = interface_.outputs[from];
  const TensorInfo& takes = interface_.input(to);
  if (gives.type != takes.type && gives.type != ElementType::undefined &&
      takes.type != ElementType::undefined) {
    fail_input("output {} is {}, but input {} takes {}", in_quotes(output), gives.type,
               in_quotes(input), takes.type);
  }
  for (const Binding& other : bindings_) {
    if (other.output == from) fail_input("output {} is bound already", in_quotes(output));
    if (other.input == to) fail_input("input {} is bound already", in_quotes(input));
  }
  bindings_.push_back({from, to, {Scratch(device_)}, {Scratch(device_)}});
}

std::span<const ConstTensorView> Feedback::complete(std::span<const ConstTensorView> inputs) {
  interface_.check_input_count(inputs.size());
  inputs_.assign(inputs.begin(), inputs.end());
  for (const Binding& binding : bindings_) {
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

std::optional<TensorView> Feedback::place(size_t output, ElementType type, const Dims& shape) {
  const auto binding = std::ranges::find(bindings_, output, &Binding::output);
  if (binding == bindings_.end()) return std::nullopt;
  const size_t bytes = byte_count(type, shape);
  Buffer& buffer = binding->next;
  if (bytes > buffer.capacity) {
    // A key-value cache grows at every run, so a buffer that grows again gets 50% extra.
    const size_t capacity = buffer.capacity > 0 ? bytes + bytes / 2 : bytes;
    buffer.memory.reserve(capacity);
    buffer.capacity = capacity;
  }
  buffer.tensor = buffer.memory.tensor(type, shape);
  // Allocates the other buffer too, so that a second run at the same shape allocates nothing.
  if (binding->last.tensor.type == ElementType::undefined && binding->last.capacity < bytes) {
    binding->last.memory.reserve(binding->last.capacity = bytes);
  }
  return buffer.tensor;
}

void Feedback::advance() {
  for (Binding& binding : bindings_) std::swap(binding.last, binding.next);
}

}  // namespace tenon::engine
