// Lets a run write its outputs over its inputs, by giving it copies of those inputs to read.
#pragma once

#include "plan/execution.hpp"

namespace tenon::engine {

/// Whether writing an output might change an input or another output.
bool any_overlap(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs);

/// Two outputs that share memory, if there are such.
std::optional<std::pair<size_t, size_t>> find_shared_buffer(std::span<const TensorView> outputs);

/// The byte range of each tensor of a call, relative to its address. A call that differs only in
/// its addresses can then be checked for overlap in a few comparisons. The full check would
/// noticeably slow the run of a single sample.
class Footprints {
 public:
  void measure(std::span<const TensorView> inputs, std::span<const TensorView> outputs);

  /// For tensors with the measured shapes and strides. If false, `any_overlap` can tell more.
  bool lie_apart(std::span<const ConstTensorView> inputs,
                 std::span<const TensorView> outputs) const {
    const auto placed = [&](size_t number, const void* data) {
      const Span& span = spans_[number];
      const auto address = reinterpret_cast<std::uintptr_t>(data);
      return Span{address + span.first, address + span.end};
    };
    for (size_t output = 0; output < outputs.size(); ++output) {
      const Span written = placed(inputs.size() + output, outputs[output].data);
      for (size_t i = 0; i < inputs.size() + output; ++i) {
        const Span other =
            placed(i, i < inputs.size() ? inputs[i].data : outputs[i - inputs.size()].data);
        if (other.first < written.end && written.first < other.end) return false;
      }
    }
    return true;
  }

 private:
  struct Span {
    std::uint64_t first;
    std::uint64_t end;
  };

  std::vector<Span> spans_;
};

class InputCopies {
 public:
  explicit InputCopies(plan::Resources& resources) : resources_(resources) {}

  /// Points each input that overlaps one of `written` at a copy, which lasts until the next call.
  void protect(std::span<TensorView> inputs, std::span<const TensorView> written);

 private:
  plan::Resources& resources_;
  std::vector<std::array<Scratch, 2>> copies_;  // For each input: on the host, and on the device.
};

}  // namespace tenon::engine
