#include "backends/cuda/regions/region.hpp"

#include <numeric>

#include "backends/cuda/fused/device_program.hpp"
#include "backends/cuda/regions/row_map.hpp"
#include "sample/lowering.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

constexpr size_t most_region_entries = 16;
// A thread that has a row to itself loads a weight for each multiply-add. Beyond this, separate
// products are quicker, although they pass through memory.
constexpr double most_operations_a_thread = 1024;
constexpr int64_t most_unrolled_rows = 9;

/// Tiles take statements of one loop. So one over the components of a vector or a tensor, and then
/// over features, becomes a statement for each component.
void unroll_components(sample::Program& program) {
  std::vector<sample::Statement> statements;
  for (sample::Statement& statement : program.statements) {
    const Dims& extents = statement.extents;
    if (statement.as<sample::Assign>() == nullptr || extents.size() != 2 ||
        extents[0] > most_unrolled_rows) {
      statements.push_back(std::move(statement));
      continue;
    }
    for (int64_t component = 0; component < extents[0]; ++component) {
      sample::Statement& part = statements.emplace_back(statement);
      part.extents = {extents[1]};
      for_each_access(part, [&](sample::Access& access, bool /*is_target*/) {
        access.offset += component * access.strides[0];
        access.strides = {access.strides[1]};
      });
    }
  }
  program.statements = std::move(statements);
}

struct RegionProgram {
  sample::Program program;
  FusedSource source;
};

std::optional<RegionProgram> print_region(const ir::Region& region, bool has_tensor_cores) {
  std::optional<sample::Program> program = sample::lower_region(region);
  if (!program || region.entries.size() > most_region_entries) return std::nullopt;
  unroll_components(*program);
  const sample::Buffer& output = program->buffers[program->outputs[0].buffer];
  std::vector<std::string> inputs;
  for (size_t i = 0; i < region.entries.size(); ++i) {
    inputs.push_back(formatted("Picked<Scalar, {}, {}, {}>",
                               program->buffers[program->inputs[i].buffer].size(), int{region.sums},
                               int{region.entries[i].indices != ir::Region::Entry::direct}));
  }
  const PortTypes ports{
      "region_ports.cuh", formatted("Arrays<{}>", joined(inputs)),
      formatted(region.sums ? "Sums<Scalar, {}>" : "Arrays<Array<Scalar, {}>>", output.size())};
  std::optional<FusedSource> source = print_fused(*program, output.type, has_tensor_cores, ports);
  if (!source || (!source->tiles && sample::work_of(*program).in_layers > most_operations_a_thread))
    return std::nullopt;
  return RegionProgram{std::move(*program), std::move(*source)};
}

class RegionKernel final : public plan::Kernel {
 public:
  RegionKernel(const Request& request, const ir::Region& region, RegionProgram printed)
      : region_(region),
        program_(request.device, *region.body, std::move(printed.program), printed.source,
                 request.store),
        width_(product(std::span(request.node.type.shape).subspan(1)).constant_term()),
        finisher_(width_, request.type()),
        node_(request.node.name) {}

  std::string name() const override { return "region"; }
  std::string settings() const override { return program_.description(); }
  double operations(const Launch& launch) const override { return program_.operations(launch); }

  void run(const Launch& launch) const override {
    const int64_t rows = program_.program().samples.evaluate(launch.symbols);
    if (rows == 0) return;
    const TensorView& result = launch.results[0];
    const int64_t* order = region_.sums ? launch.operands.back().as<int64_t>() : nullptr;
    const int64_t tile = program_.warp_samples();
    const auto bytes = static_cast<int64_t>(byte_width(result.type));
    const auto has_runs = [&](const void* data, int64_t step, int64_t width) {
      const int64_t alignment = std::gcd(width * bytes, int64_t{16});
      return reinterpret_cast<std::intptr_t>(data) % alignment == 0 &&
             step * bytes % alignment == 0;
    };
    bool is_aligned = region_.sums || has_runs(result.data, width_, width_);

    PortWords ports;
    for (const ir::Region::Entry& entry : region_.entries) {
      const PickedRows picked = rows_of_entry(entry, launch);
      const Alarm alarm = recorder_of(launch).alarm_for(node_);
      ports.add(picked.data, picked.step, picked.indices, picked.index_step, picked.size, order,
                rows, alarm.fault, alarm.node);
      const Dims& shape = launch.operands[entry.data].shape;
      is_aligned =
          is_aligned && has_runs(picked.data, picked.step, element_count(without_axis(shape, 0)));
    }
    if (!region_.sums) {
      ports.add(result.data);
      if (!is_aligned) ports.add(width_, 1);
      return program_.launch(launch, rows, ports, is_aligned);
    }
    // An index that is out of range counts as one more receiver.
    const TensorView pieces =
        launch.scratch.tensor(result.type, {result.shape[0] + 1 + rows / tile, width_});
    ports.add(pieces.data, order + rows, rows);
    program_.launch(launch, round_up(rows, tile), ports, is_aligned);
    finisher_.launch(launch,
                     {.operands = {{pieces.data, width_}},
                      .starts = order + 2 * rows,
                      .tile = static_cast<int>(tile)},
                     {result.data, result.type, {result.shape[0], width_}});
  }

 private:
  ir::Region region_;
  DeviceProgram program_;
  int64_t width_;
  RowMapper finisher_;
  std::string node_;
};

}  // namespace

bool has_region_kernel(const ir::Region& region, bool has_tensor_cores) {
  return as_row_expression(*region.body) || print_region(region, has_tensor_cores);
}

std::optional<Choice> choose_region(const Request& request) {
  const ir::Region& region = *request.node.as<ir::Region>();
  Choice choice{nullptr, plan::layouts_for(region, request.graph, request.node),
                Layout::contiguous};
  if (const auto row = as_row_expression(*region.body)) {
    choice.kernel = make_row_map(request, *row);
  } else {
    const bool has_tensor_cores =
        request.device.architecture.version >= embed::first_tile_architecture;
    choice.kernel = std::make_unique<RegionKernel>(request, region,
                                                   print_region(region, has_tensor_cores).value());
  }
  return choice;
}

}  // namespace tenon::cuda
