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
    return output < numbers_.size() && numbers_[output].has_value();
  }

  /// The inputs, with the last run's outputs in place of the bound ones that were left out.
  std::span<const ConstTensorView> complete(std::span<const ConstTensorView> inputs);
  /// Where this run is to write an output that is bound.
  TensorView place(size_t output, ElementType type, const Dims& shape);
  /// The same for an output that is `start`, made longer along an axis. If `start` is the state
  /// itself, the output is given the same memory. It may move `start` to make room.
  TensorView place_grown(size_t output, const Dims& shape, TensorView& start, int axis);
  /// Makes this run's outputs the next run's inputs. Call it only after a run that succeeded, so
  /// that a failed run leaves the state as it was.
  void advance();

  /// Shortens every state, or throws and changes none.
  void drop_last(int64_t positions);

 private:
  static constexpr int no_axis = -1;

  struct Buffer {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
    TensorView tensor;
    int axis = no_axis;  ///< The one that it grows along, with room for this many positions.
    int64_t room = 0;
    bool has_grown = false;
  };
  /// A run reads `last` and writes `next`, which share their memory if the state grows in place.
  struct Binding {
    size_t output;
    size_t input;
    Buffer last{};
    Buffer next{};
    bool has_one_reader = false;  ///< In this run, only its own input is in `last`.
  };

  void reserve(Buffer& buffer, size_t bytes, bool grows = false) const;
  void lay_out(Buffer& buffer, ElementType type, const Dims& shape, int axis, int64_t room) const;

  const Interface& interface_;
  Memory* device_;
  std::vector<Binding> bindings_;
  std::vector<std::optional<size_t>> numbers_;  // Of each output's binding.
  std::vector<ConstTensorView> inputs_;
};

}  // namespace tenon::engine
