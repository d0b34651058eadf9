#include "engine/overlap.hpp"

#include "tenon/embed/overlap.hpp"
#include "tensor/strided.hpp"

namespace tenon::engine {
namespace {

/// A view that is malformed is refused elsewhere, and here it covers nothing.
template <class View>
embed::StridedMemory memory_of(const View& view) {
  if (view.data == nullptr || view.strides.size() != view.rank()) return {};
  return {view.data, static_cast<int64_t>(byte_width(view.type)), view.rank(), view.shape.begin(),
          view.strides.begin()};
}

template <class View>
bool overlaps_any(const View& input, std::span<const TensorView> outputs) {
  const embed::StridedMemory read = memory_of(input);
  return std::ranges::any_of(outputs, [&](const TensorView& output) {
    return output.location == input.location && may_overlap(read, memory_of(output));
  });
}

}  // namespace

bool any_overlap(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs) {
  const auto is_overwritten = [&](const auto& input) { return overlaps_any(input, outputs); };
  return std::ranges::any_of(inputs, is_overwritten) || find_shared_buffer(outputs);
}

std::optional<std::pair<size_t, size_t>> find_shared_buffer(std::span<const TensorView> outputs) {
  for (size_t second = 1; second < outputs.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      const embed::StridedMemory a = memory_of(outputs[first]);
      const embed::StridedMemory b = memory_of(outputs[second]);
      if (outputs[first].location == outputs[second].location && may_overlap(a, b) &&
          may_overlap(b, a)) {
        return std::pair(first, second);
      }
    }
  }
  return std::nullopt;
}

void Footprints::measure(std::span<const TensorView> inputs, std::span<const TensorView> outputs) {
  spans_.clear();
  for (const auto tensors : {inputs, outputs}) {
    for (const TensorView& tensor : tensors) {
      const embed::ByteRange range = range_of(memory_of(tensor));
      const std::uint64_t first = range.first - reinterpret_cast<std::uintptr_t>(tensor.data);
      spans_.push_back({first, first + range.length});
    }
  }
}

void InputCopies::protect(std::span<TensorView> inputs, std::span<const TensorView> written) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    TensorView& input = inputs[i];
    if (!overlaps_any(input, written)) continue;
    if (i >= copies_.size()) copies_.resize(i + 1, {Scratch(), Scratch(resources_.queue)});
    const bool is_on_host = input.location == Location::host;
    const TensorView copy = copies_[i][is_on_host ? 0 : 1].tensor(input.type, input.shape);
    if (is_on_host) {
      copy_elements(input, copy);
    } else {
      resources_.queue->copy(input, copy, resources_.workers);
    }
    input = copy;
  }
}

}  // namespace tenon::engine
