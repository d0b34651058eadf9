// Runs a program over strided arrays, a tile of samples at a time.
#pragma once

#include <algorithm>
#include <memory>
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
    evaluate<Program>(parameters, x, y);
    store(outputs + first * output_strides.sample, y, count);
  }

  /// The same in other memory, which holds the inputs, the outputs and the workspace.
  void run_in(Value* memory, std::ptrdiff_t tile) const {
    const std::ptrdiff_t first = tile * lanes;
    const int count = samples - first < lanes ? static_cast<int>(samples - first) : lanes;
    Value* y = memory + Program::num_inputs;
    load(memory, inputs + first * input_strides.sample, count);
    Program::evaluate(parameters, memory, y, y + Program::num_outputs);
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

/// A batch on a host, in SIMD packs. Its parts are independent, and may run on any threads.
template <class Program, class Scalar, class Input, class Output>
struct HostBatch {
  static constexpr int best_pack = best_pack_size<Program, Scalar>;
  static constexpr int width = smallest_pack_size<Scalar>;
  /// A pack of a large program would not fit the stack, so it goes on the heap.
  static constexpr bool is_on_heap = best_pack < width;
  static constexpr int lanes = is_on_heap ? width : best_pack;
  /// A last tile with fewer samples takes longer than they do one by one.
  static constexpr int fewest_in_tile = lanes > width ? lanes / 3 : lanes * 3 / 4;
  static constexpr int tiles_a_part = is_on_heap ? 4 : 1;

  const Scalar* parameters;
  const Input* inputs;
  Strides input_strides;
  Output* outputs;
  Strides output_strides;
  std::ptrdiff_t samples;

  std::ptrdiff_t part_count() const {
    return (samples + lanes * tiles_a_part - 1) / (lanes * tiles_a_part);
  }

  void operator()(std::ptrdiff_t part) const { run(part, part + 1); }

  void run(std::ptrdiff_t first_part, std::ptrdiff_t last_part) const {
    using Pack = math::Pack<Scalar, lanes>;
    const std::ptrdiff_t end = std::min(samples, last_part * tiles_a_part * lanes);
    const std::ptrdiff_t last = end / lanes + (end % lanes >= fewest_in_tile ? 1 : 0);
    std::ptrdiff_t tile = first_part * tiles_a_part;
    if constexpr (is_on_heap) {
      constexpr int size = Program::num_inputs + Program::num_outputs + Program::workspace_size;
      const std::unique_ptr<Pack[]> memory(tile < last ? new Pack[size] : nullptr);
      for (; tile < last; ++tile) as<Pack>().run_in(memory.get(), tile);
    } else {
      for (; tile < last; ++tile) run_alone(as<Pack>(), tile);
    }
    for (std::ptrdiff_t sample = tile * lanes; sample < end; ++sample)
      run_alone(as<Scalar>(), sample);
  }

 private:
  template <class Value>
  Batch<Program, Value, Scalar, Input, Output> as() const {
    return {parameters, inputs, input_strides, outputs, output_strides, samples};
  }

  /// Not inlined, so that a pack's stack and one sample's are never held at once.
  template <class Tiles>
  __attribute__((noinline)) static void run_alone(const Tiles& tiles, std::ptrdiff_t tile) {
    tiles(tile);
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
