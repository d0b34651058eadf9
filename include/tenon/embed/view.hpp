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
    constexpr int most = samples_in_budget<Program, Scalar> >= 8 ? 7 : 1;
    constexpr int passes = (Program::num_inputs + most - 1) / most;
    constexpr int directions = (Program::num_inputs + passes - 1) / passes;
    using Dual = math::Dual<Scalar, directions>;
    SArray<Dual, Program::num_inputs> x;
    SArray<Dual, Program::num_outputs> y;
    for (int first = 0; first < Program::num_inputs; first += directions) {
      const int rest = Program::num_inputs - first;
      const int count = rest < directions ? rest : directions;
      for (int j = 0; j < Program::num_inputs; ++j) x(j) = Dual(inputs(j));
      for (int j = 0; j < count; ++j) x(first + j).derivatives[j] = 1;
      infer_pack(x, y);
      for (int i = 0; i < Program::num_outputs; ++i) {
        const bool is_number = math::absolute(y(i).value) >= 0;  // NaN fails every test.
        for (int j = 0; j < count; ++j) {
          jacobian(i, first + j) = is_number ? y(i).derivatives[j] : y(i).value;
        }
      }
    }
    for (int i = 0; i < Program::num_outputs; ++i) outputs(i) = y(i).value;
  }

 protected:
  const Scalar* parameters_ = nullptr;
};

}  // namespace tenon::embed
