// The bodies of the CUDA kernels that run a program over a batch. The Engine and generated headers
// both use them.
#pragma once

#include "program.hpp"
#include "quick.hpp"
#include "tile_ports.hpp"
#include "tile_products.hpp"
#include "tile_weights.hpp"

namespace tenon::embed {

template <class Scalar, Precision precision>
using DeviceValue = math::Quick<is_full(precision) ? math::Care::full : math::Care::rough, Scalar>;

/// An array of inputs or of outputs, of which `port_of(array, samples)` makes a port.
template <class Array>
TENON_DEVICE Port<Array> port_of(const Array& array, const Samples& samples) {
  return {array, samples};
}

template <class Scalar, class Inputs, class Outputs>
struct DeviceBatch {
  const Scalar* parameters;
  const ptx::Words* packed;  ///< The layers' weights, for tensor cores.
  std::int64_t samples;
  Inputs inputs;
  Outputs outputs;
};

template <class Program, Precision precision, class Scalar, class Inputs, class Outputs>
TENON_DEVICE void run_thread(const Scalar* parameters, const Inputs& inputs,
                             const Outputs& outputs) {
  DeviceValue<Scalar, precision> x[Program::num_inputs];
  DeviceValue<Scalar, precision> y[Program::num_outputs];
  inputs.template load<Program::num_inputs, 0>(x);
  evaluate<Program>(parameters, x, y);
  outputs.template store<Program::num_outputs, 0>(y);
}

/// For a tiny program, which would otherwise spend its time waiting for memory. Each weight that is
/// loaded serves several samples, and their inputs are loaded a turn ahead.
template <class Program, Precision precision, class Scalar, class Inputs, class Outputs>
TENON_DEVICE void run_tiny(const DeviceBatch<Scalar, Inputs, Outputs>& batch, std::int64_t sample,
                           std::int64_t stride) {
  constexpr int together = 2;
  alignas(16) __shared__ Scalar parameters[Program::num_parameters + 1];
  struct Turn {
    DeviceValue<Scalar, precision> x[together][Program::num_inputs];
  };
  const auto samples_at = [&](int later) {
    return Samples{0, sample + later * stride, batch.samples, 0};
  };
  const auto load = [&](int later) {
    Turn turn;
    TENON_UNROLL
    for (int i = 0; i < together; ++i)
      port_of(batch.inputs, samples_at(later + i)).template load<Program::num_inputs, 0>(turn.x[i]);
    return turn;
  };
  Turn next = load(0);
  TENON_UNROLL_BY(1)
  for (int i = static_cast<int>(threadIdx.x); i < Program::num_parameters; i += plain_block_threads)
    parameters[i] = batch.parameters[i];
  __syncthreads();
  TENON_UNROLL_BY(1)
  for (; sample < batch.samples; sample += together * stride) {
    const Turn turn = next;
    next = load(together);
    asm volatile("" ::: "memory");  // Or the compiler would keep every weight in a register.
    DeviceValue<Scalar, precision> y[together][Program::num_outputs];
    TENON_UNROLL
    for (int i = 0; i < together; ++i) evaluate<Program>(parameters, turn.x[i], y[i]);
    TENON_UNROLL
    for (int i = 0; i < together; ++i)
      port_of(batch.outputs, samples_at(i)).template store<Program::num_outputs, 0>(y[i]);
  }
}

/// A sample for each thread, without tensor cores.
template <class Program, Precision precision, class Scalar, class Inputs, class Outputs>
TENON_DEVICE void run_threads(const DeviceBatch<Scalar, Inputs, Outputs>& batch) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  std::int64_t sample = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  constexpr int values = Program::num_inputs + Program::num_outputs + Program::workspace_size;
  if constexpr (!Program::uses_tensor_cores && Program::num_parameters <= most_tiny_parameters &&
                values <= 48) {
    run_tiny<Program, precision>(batch, sample, stride);
  } else {
    TENON_UNROLL_BY(1)
    for (; sample < batch.samples; sample += stride) {
      const Samples samples{sample, sample, batch.samples, stride};
      run_thread<Program, precision>(batch.parameters, port_of(batch.inputs, samples),
                                     port_of(batch.outputs, samples));
    }
  }
}

/// A tile of samples for each warp, on tensor cores. The block has the shape's warps and memory.
/// Only weights are read before the call of `wait_for_inputs`.
template <class Program, Precision precision, int shared_limit, bool has_warpgroups, class Scalar,
          class Inputs, class Outputs, class Wait>
TENON_DEVICE void run_tiles(const DeviceBatch<Scalar, Inputs, Outputs>& batch, ptx::Words* shared,
                            Wait wait_for_inputs) {
  constexpr BlockShape shape =
      block_shape(Program::tile_footprint, precision, {shared_limit, has_warpgroups});
  constexpr int total = Program::tile_footprint.vectors(precision);
  using Weights = std::conditional_t<
      shape.windows == 1, ResidentWeights<total, shape.team>,
      StreamedWeights<total, shape.windows, shape.window_step, shape.window_vectors>>;
  Weights weights(batch.packed, shared);
  wait_for_inputs();
  const int thread = static_cast<int>(threadIdx.x);
  const Warp<DeviceValue<Scalar, precision>, precision, shape.rows, shape.team, shape.warps,
             shape.is_short, Weights>
      warp{thread % warp_size, weights};
  // Neighbouring tiles go to different blocks, so that all share the work of the last turn.
  const std::int64_t team_step = std::int64_t{gridDim.x} * shape.team_samples();
  const std::int64_t stride = shape.warps / shape.team * team_step;
  const int in_team = thread / warp_size % shape.team;
  TENON_UNROLL_BY(1)
  for (std::int64_t turn = blockIdx.x * shape.team_samples(); turn < batch.samples;
       turn += stride) {
    const std::int64_t start = turn + thread / (shape.team * warp_size) * team_step;
    const std::int64_t first = start + in_team * shape.warp_samples() + warp.lane / 4;
    const Samples samples{first, first + 8 * (warp.member() % shape.rows), batch.samples, stride};
    weights.rewind();
    if (__shfl_sync(all_lanes, start < batch.samples ? 1 : 0, 0) != 0) {
      Program::evaluate_tiles(warp, batch.parameters, port_of(batch.inputs, samples),
                              port_of(batch.outputs, samples));
    } else {
      weights.skip();
    }
  }
}

/// Unless it is built for Hopper, a header uses what every card with tensor cores has.
TENON_INLINE constexpr int shared_limit_of_header(bool is_for_hopper) {
  return (is_for_hopper ? 227 : 99) << 10;
}

template <class Program, class Scalar>
TENON_INLINE constexpr BlockShape shape_in_header(bool is_for_hopper) {
  constexpr TileFootprint footprint = Program::tile_footprint;
  return block_shape(footprint, full_precision<Scalar>,
                     {shared_limit_of_header(is_for_hopper), is_for_hopper});
}

/// All 32 lanes call it together, each with a sample of its own.
template <class Program, class Scalar>
TENON_DEVICE void run_warp(const Scalar* parameters, const ptx::Words* packed, const Scalar* inputs,
                           Scalar* outputs) {
  constexpr Precision precision = full_precision<Scalar>;
  using Value = DeviceValue<Scalar, precision>;
  constexpr BlockShape shape = shape_in_header<Program, Scalar>(false);
  constexpr int rows = shape.rows;
  const int lane = lane_index();
  TENON_UNROLL_BY(1)
  for (int first = 0; first < 4; first += rows) {
    Value x[Program::num_inputs];
    Value y[Program::num_outputs];
    const int owner = lane - lane % 4 + first + lane % rows;
    TENON_UNROLL
    for (int i = 0; i < Program::num_inputs; ++i) {
      x[i] = Value(rows == 4 ? inputs[i] : __shfl_sync(all_lanes, inputs[i], owner));
    }
    WeightsInPlace weights{packed};
    const Warp<Value, precision, rows, 1, shape.warps, shape.is_short, WeightsInPlace> warp{
        lane, weights};
    Program::evaluate_tiles(warp, parameters, OwnPort<Value>{x}, OwnPort<Value>{y});
    TENON_UNROLL
    for (int i = 0; i < Program::num_outputs; ++i) {
      if (owner == lane) outputs[i] = y[i].value;
    }
  }
}

}  // namespace tenon::embed
