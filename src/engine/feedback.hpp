// Outputs that a Context keeps, on the device if there is one, as inputs of its next run.
#pragma once

#include "engine/interface.hpp"
#include "system/memory.hpp"

namespace tenon::engine {

class Feedback {
 public:
  /// `device` is null on the CPU.
  Feedback(const Interface& interface, Memory* device) : interface_(interface), device_(device) {}

  void bind(std::string_view output, std::string_view input);
  bool is_empty() const { return bindings_.empty(); }
  bool keeps(size_t output) const {
    return std::ranges::count(bindings_, output, &Binding::output) > 0;
  }

  /// The inputs, with the last run's outputs in place of the bound ones that were left out.
  std::span<const ConstTensorView> complete(std::span<const ConstTensorView> inputs);
  /// Where this run is to write an output. Nothing if it is not bound.
  std::optional<TensorView> place(size_t output, ElementType type, const Dims& shape);
  /// Makes this run's outputs the next run's inputs. Call it only after a run that succeeded, so
  /// that a failed run leaves the state as it was.
  void advance();

 private:
  struct Buffer {
    Scratch memory;
    size_t capacity = 0;
    TensorView tensor;
  };
  /// A run reads one buffer and writes the other.
  struct Binding {
    size_t output;
    size_t input;
    Buffer last;
    Buffer next;
  };

  const Interface& interface_;
  Memory* device_;
  std::vector<Binding> bindings_;
  std::vector<ConstTensorView> inputs_;
};

}  // namespace tenon::engine
