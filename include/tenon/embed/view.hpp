// A generated program together with a pointer to its parameters: all that a kernel needs.
#pragma once

#include <cstddef>

#include "program.hpp"
#include "sarray.hpp"

namespace tenon::embed {

/// How many samples fit in the stack that a batch or a Jacobian may use.
template <class Program, class Scalar>
inline constexpr int samples_in_budget = (256 << 10) / sizeof(Scalar) /
                                         (Program::num_inputs + 2 * Program::num_outputs +
                                          Program::workspace_size);

template <class Scalar>
inline constexpr int smallest_pack_size =
    math::vector_width<Scalar> > 1 ? math::vector_width<Scalar> : 4;

/// The number of samples at which a pack is quickest on a host.
template <class Program, class Scalar, int width = smallest_pack_size<Scalar>>
inline constexpr int best_pack_size = samples_in_budget<Program, Scalar> >= 3 * width ? 3 * width
                                      : samples_in_budget<Program, Scalar> >= width   ? width
                                                                                      : 1;

/// Trivially copyable. With no parameters yet, every output is NaN. It has no static data, so
/// OpenMP and OpenACC can map it.
template <class Program, class Scalar>
class View {
  static_assert(std::is_same_v<Scalar, float> || std::is_same_v<Scalar, double>,
                "the scalar type of a model is float or double");

 public:
  using scalar_type = Scalar;
  using Input = SArray<Scalar, Program::num_inputs>;
  using Output = SArray<Scalar, Program::num_outputs>;
  using Jacobian = SArray<Scalar, Program::num_outputs, Program::num_inputs>;

  template <int lanes>
  using PackOf = math::Pack<Scalar, lanes>;
  using Pack = PackOf<best_pack_size<Program, Scalar>>;
  using HalfPair = math::HalfPair;

  View() = default;
  /// Adopts `num_parameters` values, which may be in a device's memory.
  TENON_INLINE explicit View(const Scalar* parameters) : parameters_(parameters) {}

  TENON_INLINE static constexpr int get_num_parameters() { return Program::num_parameters; }
  TENON_INLINE const Scalar* data() const { return parameters_; }
  TENON_INLINE bool weights_loaded() const {
    return parameters_ != nullptr || Program::num_parameters == 0;
  }

  /// The two arrays may be the same one.
  TENON_INLINE void infer_one(const Input& inputs, Output& outputs) const {
    infer_pack(inputs, outputs);
  }

  /// `Value` is a `Pack`, a `PackOf<lanes>` or a `HalfPair`, with one sample in each lane.
  template <class Value>
  TENON_INLINE void infer_pack(const SArray<Value, Program::num_inputs>& inputs,
                               SArray<Value, Program::num_outputs>& outputs) const {
    if (!weights_loaded()) {
      for (Value& output : outputs) output = Value(math::FloatLayout<Scalar>::not_a_number);
    } else if constexpr (Program::num_inputs == Program::num_outputs) {
      const auto copy = inputs;
      evaluate<Program>(parameters_, copy.data(), outputs.data());
    } else {
      evaluate<Program>(parameters_, inputs.data(), outputs.data());
    }
  }

  /// jacobian(i, j) is the derivative of output i by input j.
  TENON_CALLABLE void jacobian_one(const Input& inputs, Output& outputs, Jacobian& jacobian) const {
    using Slopes = typename Program::Derivative;
    constexpr int directions = Slopes::num_inputs - Program::num_inputs;
    // A host takes a direction in each lane.
    constexpr int width = math::vector_width<Scalar>;
    constexpr int lanes = directions > 2 && samples_in_budget<Slopes, Scalar> >= width ? width : 1;
    using Value = std::conditional_t<lanes == 1, Scalar, PackOf<lanes>>;
    SArray<Value, Slopes::num_inputs> x;
    SArray<Value, Slopes::num_outputs> slopes;
    for (int j = 0; j < Program::num_inputs; ++j) x(j) = Value(inputs(j));
    infer_one(inputs, outputs);
    for (int first = 0; first < directions; first += lanes) {
      const int count = directions - first < lanes ? directions - first : lanes;
      Value* direction = x.data() + Program::num_inputs;
      for (int k = 0; k < directions; ++k) direction[k] = Value(Scalar(0));
      for (int k = 0; k < count; ++k) math::copy_lane(direction[first + k], Value(Scalar(1)), k);
      for (Value& slope : slopes) slope = Value(Scalar(0));
      if (weights_loaded()) evaluate<Slopes>(parameters_, x.data(), slopes.data());
      for (int k = 0; k < count; ++k) {
        for (int other = 0; other < Slopes::num_outputs; ++other) {
          const int i = Slopes::is_reverse ? first + k : other;
          const int j = Slopes::is_reverse ? other : first + k;
          const bool is_number = math::absolute(outputs(i)) >= 0;  // NaN fails every test.
          jacobian(i, j) = is_number ? math::number_in(slopes(other), k) : outputs(i);
        }
      }
    }
  }

 protected:
  const Scalar* parameters_ = nullptr;
};

}  // namespace tenon::embed
