// Lets a run write its outputs over its inputs, by giving it copies of those inputs to read.
#pragma once

#include "plan/execution.hpp"

namespace tenon::engine {

/// Whether writing an output might change an input or another output.
bool any_overlap(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs);

/// Two outputs that start at the same element, if there are such.
std::optional<std::pair<size_t, size_t>> find_shared_buffer(std::span<const TensorView> outputs);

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
