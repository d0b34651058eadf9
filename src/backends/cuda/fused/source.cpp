#include "backends/cuda/fused/source.hpp"

#include <algorithm>
#include <utility>

#include "backends/cuda/fused/fused_arguments.cuh"
#include "emit/function_body.hpp"
#include "sample/lowering.hpp"

namespace tenon::cuda {
namespace {

using sample::Buffer;
using sample::Program;
using sample::Statement;

// One warp does all of a sample's work, so beyond this a small batch waits too long, and a large
// one gains little over separate products.
constexpr double most_operations = 300'000;
constexpr size_t most_statements = 256;
// Limits on a sample's live values. What does not fit in a lane's registers spills to slow memory,
// which pays only if dense layers are most of the work.
constexpr int64_t most_values_in_layers = 1536;
constexpr int64_t most_values_elsewhere = 128;
// The time to compile grows faster than the code. Both limits keep it to a few seconds.
constexpr double most_unrolled_products = 4096;
constexpr int64_t most_code_length = 100;
// As in a generated header.
constexpr int streaming_level = 3;

/// Sets the offsets of the buffers that it accepts, and returns their size.
template <class Accepts>
int64_t place(Program& program, Accepts accepts) {
  int64_t size = 0;
  for (Buffer& buffer : program.buffers) {
    if (accepts(buffer)) buffer.offset = std::exchange(size, size + buffer.size());
  }
  return size;
}

Dims extents_of(const Program& program, const sample::Port& port) {
  return loops_of(program, port, program.buffers[port.buffer].shape, 1).extents;
}

std::string arrays_of(const Program& program, const std::vector<sample::Port>& ports,
                      const char* element) {
  std::vector<std::string> arrays;
  arrays.reserve(ports.size());
  for (const sample::Port& port : ports)
    arrays.push_back(formatted("Array<{}, {}>", element, joined(extents_of(program, port))));
  return formatted("Arrays<{}>", joined(arrays));
}

bool fits_arguments(const Program& program) {
  size_t words = 3;
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const sample::Port& port : *ports) words += 2 + extents_of(program, port).size();
  }
  return words <= FusedArguments::most_words;
}

/// Names from the model are left out, so that models of the same structure share a kernel.
std::vector<std::string> anonymous_names(Program& program) {
  for (size_t i = 0; i < program.buffers.size(); ++i) program.buffers[i].name = std::to_string(i);
  for (Statement& statement : program.statements) statement.name.clear();
  return emit::name_buffers(program);
}

/// In units of the code for a group of neurons.
int64_t code_length(const Program& program, const FusedSource& source) {
  if (source.tiles) return 3 * source.tiles->statements + source.tiles->footprint.printed_groups;
  return 3 * std::ssize(program.statements) + sample::tile_footprint(program).neuron_groups;
}

std::string tile_members(const emit::PrintedTiles& tiles) {
  return formatted(
      "  static constexpr embed::TileFootprint tile_footprint{};\n"
      "  template <class Warp, class In, class Out>\n"
      "  static TENON_DEVICE void evaluate_tiles(const Warp& warp, const Scalar* parameters,\n"
      "                                          const In& inputs, const Out& outputs) {{\n{}  "
      "}}\n",
      tiles.footprint_text(), tiles.text);
}

std::string thread_members(const sample::Schedule& schedule) {
  return formatted(
      "  static constexpr int workspace_size = {};\n"
      "  template <class Value, class Parameter>\n"
      "  static TENON_DEVICE void evaluate(const Parameter* parameters, const Value* inputs,\n"
      "                                    Value* outputs, Value* workspace) {{\n{}  }}\n",
      schedule.workspace, emit::print_body(schedule, emit::name_buffers(schedule.program)));
}

}  // namespace

PortLoops loops_of(const Program& program, const sample::Port& port, const Dims& strides,
                   int64_t samples) {
  PortLoops loops;
  const auto add = [&](int64_t extent, int64_t step) {
    if (extent == 1) return;
    loops.extents.push_back(extent);
    loops.steps.push_back(step);
  };
  const Dims& shape = program.buffers[port.buffer].shape;
  const auto [batch_axis, inner] = port.batch;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    if (axis == batch_axis) {
      loops.sample_step = strides[axis] * inner;
      add(shape[axis] / inner, loops.sample_step * samples);
    }
    add(axis == batch_axis ? inner : shape[axis], strides[axis]);
  }
  if (loops.extents.empty()) loops.extents = loops.steps = {1};
  return loops;
}

std::optional<PortTypes> whole_tensor_ports(const Program& program) {
  if (!fits_arguments(program)) return std::nullopt;
  return PortTypes{"fused_ports.cuh", arrays_of(program, program.inputs, "const Scalar"),
                   arrays_of(program, program.outputs, "Scalar")};
}

std::optional<FusedSource> print_fused(Program& program, ElementType scalar, bool has_tensor_cores,
                                       const PortTypes& ports) {
  const sample::Work work = sample::work_of(program);
  if (work.all > most_operations || program.statements.size() > most_statements ||
      !has_only(program, scalar)) {
    return std::nullopt;
  }
  const auto has_role = [](Buffer::Role role) {
    return [role](const Buffer& buffer) { return buffer.role == role && !buffer.literal; };
  };
  const int64_t inputs = place(program, has_role(Buffer::Role::input));
  const int64_t outputs = place(program, has_role(Buffer::Role::output));
  const int64_t parameters = place(program, has_role(Buffer::Role::parameter));
  const std::vector<std::string> names = anonymous_names(program);
  const sample::Schedule schedule = sample::schedule(program, streaming_level).back();
  if (inputs + outputs + schedule.workspace >
      (work.is_mostly_layers() ? most_values_in_layers : most_values_elsewhere)) {
    return std::nullopt;
  }

  FusedSource source;
  if (has_tensor_cores) source.tiles = emit::print_tiles(program, names);
  source.is_slow_to_compile = code_length(program, source) > most_code_length;
  const bool keeps_loops = !source.tiles && work.in_layers > most_unrolled_products;
  source.text = formatted(
      "{}#include \"{}\"\n"
      "namespace tenon::cuda {{\n"
      "using Scalar = {};\n"
      "using Inputs = {};\n"
      "using Outputs = {};\n"
      "struct Program {{\n"
      "  static constexpr int num_inputs = {};\n"
      "  static constexpr int num_outputs = {};\n"
      "  static constexpr int num_parameters = {};\n"
      "  static constexpr bool uses_tensor_cores = {};\n"
      "{}}};\n}}\n",
      keeps_loops ? "#define TENON_KEEPS_LOOPS\n" : "", ports.header,
      scalar == ElementType::float32 ? "float" : "double", ports.inputs, ports.outputs, inputs,
      outputs, parameters, source.tiles ? "true" : "false",
      source.tiles ? tile_members(*source.tiles) : thread_members(schedule));
  return source;
}

}  // namespace tenon::cuda
