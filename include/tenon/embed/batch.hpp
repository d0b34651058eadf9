// Runs a program over strided arrays, a tile of samples at a time.
#pragma once

#include <string>

#include "failure.hpp"
#include "overlap.hpp"
#include "squares.hpp"
#include "view.hpp"

namespace tenon::embed {

/// Feature f of sample s is at f * feature + s * sample, counted in elements.
struct Strides {
  std::ptrdiff_t feature;
  std::ptrdiff_t sample;
};

/// A tile is as many samples as one `Value` holds. Tiles are independent, so this is also the
/// body of a parallel loop.
template <class Program, class Value, class Parameter, class Input, class Output>
struct Batch {
  static constexpr int lanes = math::lane_count<Value>;

  const Parameter* parameters;
  const Input* inputs;
  Strides input_strides;
  Output* outputs;
  Strides output_strides;
  std::ptrdiff_t samples;

  TENON_INLINE std::ptrdiff_t tile_count() const { return (samples + lanes - 1) / lanes; }

  TENON_CALLABLE void operator()(std::ptrdiff_t tile) const {
    const std::ptrdiff_t first = tile * lanes;
    const int count = samples - first < lanes ? static_cast<int>(samples - first) : lanes;
    Value x[Program::num_inputs];
    Value y[Program::num_outputs];
    load(x, inputs + first * input_strides.sample, count);
    Program::evaluate(parameters, x, y);
    store(outputs + first * output_strides.sample, y, count);
  }

  template <class Stored, int features>
  static constexpr bool has_squares =
      std::is_same_v<Stored, float>&& features >= 4 &&
      std::is_same_v<Value, math::Pack<float, lanes>>&& lanes % 4 == 0;

  /// Unused lanes repeat the last sample, so they raise no floating-point exception of their own.
  TENON_INLINE void load(Value* x, const Input* from, [[maybe_unused]] int count) const {
    [[maybe_unused]] const auto [feature, sample] = input_strides;
    if constexpr (std::is_same_v<Value, math::Pack<Input, lanes>>) {
      if (sample == 1 && count == lanes) {
        for (int f = 0; f < Program::num_inputs; ++f) x[f] = Value::load(from + f * feature);
        return;
      }
    }
#ifdef TENON_TRANSPOSES_ROWS
    if constexpr (has_squares<Input, Program::num_inputs>) {
      if (feature == 1 && count == lanes) {
        return for_each_square<lanes, Program::num_inputs>([&](int lane, int f) {
          transpose_square([&](int i) { return from + (lane + i) * input_strides.sample + f; },
                           [&](int i) { return x[f + i].data() + lane; });
        });
      }
    }
#endif
    if constexpr (std::is_floating_point_v<Value>) {
      for (int f = 0; f < Program::num_inputs; ++f) x[f] = Value(from[f * feature]);
    } else if constexpr (std::is_same_v<Value, math::HalfPair>) {
      for (int f = 0; f < Program::num_inputs; ++f) {
        x[f] = Value(from[f * feature], from[f * feature + (count - 1) * sample]);
      }
    } else {
      for (int lane = 0; lane < lanes; ++lane) {
        const Input* row = from + (lane < count ? lane : count - 1) * sample;
        TENON_UNROLL
        for (int f = 0; f < Program::num_inputs; ++f) x[f][lane] = row[f * feature];
      }
    }
  }

  TENON_INLINE void store(Output* to, const Value* y, int count) const {
    const auto [feature, sample] = output_strides;
    if constexpr (std::is_same_v<Value, math::Pack<Output, lanes>>) {
      if (sample == 1 && count == lanes) {
        for (int f = 0; f < Program::num_outputs; ++f) y[f].store(to + f * feature);
        return;
      }
    }
#ifdef TENON_TRANSPOSES_ROWS
    if constexpr (has_squares<Output, Program::num_outputs>) {
      if (feature == 1 && count == lanes) {
        return for_each_square<lanes, Program::num_outputs>([&](int lane, int f) {
          transpose_square([&](int i) { return y[f + i].data() + lane; },
                           [&](int i) { return to + (lane + i) * output_strides.sample + f; });
        });
      }
    }
#endif
    for (int lane = 0; lane < count; ++lane) {
      TENON_UNROLL
      for (int f = 0; f < Program::num_outputs; ++f) {
        to[f * feature + lane * sample] = math::number_in(y[f], lane);
      }
    }
  }
};

/// Throws "Net::infer_batch: problem".
template <class Program>
[[noreturn]] void refuse(const char* function, const std::string& problem) {
  fail_with<std::invalid_argument>(std::string(Program::name) + "::" + function + ": " + problem);
}

template <class Program>
void check_batch(const char* function, const void* inputs, const void* outputs,
                 std::ptrdiff_t samples) {
  if (samples < 0) refuse<Program>(function, "the number of samples is negative");
  if (samples > 0 && (inputs == nullptr || outputs == nullptr))
    refuse<Program>(function, "a pointer is null");
}

/// The memory of a batch's inputs or outputs.
struct BatchMemory {
  template <class Element>
  BatchMemory(const Element* first, Strides steps, int features, std::ptrdiff_t samples)
      : data(first),
        width(sizeof(Element)),
        shape{samples, features},
        strides{steps.sample, steps.feature} {}

  StridedMemory memory() const { return {data, width, 2, shape, strides}; }

  const void* data;
  std::int64_t width;
  std::int64_t shape[2];
  std::int64_t strides[2];
};

/// Whether the outputs may overlap the inputs. If so, the batch must read a copy of its inputs.
template <class Program, class Input, class Output>
bool overwrites_inputs(const Input* inputs, Strides input_strides, const Output* outputs,
                       Strides output_strides, std::ptrdiff_t samples) {
  return may_overlap(BatchMemory(inputs, input_strides, Program::num_inputs, samples).memory(),
                     BatchMemory(outputs, output_strides, Program::num_outputs, samples).memory());
}

template <class Program, class Scalar>
void require_weights(const View<Program, Scalar>& view, const char* function) {
  if (!view.weights_loaded())
    refuse<Program>(function, "it has no weights; call load_weights first");
}

}  // namespace tenon::embed
