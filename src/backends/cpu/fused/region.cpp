#include "backends/cpu/fused/region.hpp"

#include "backends/cpu/fused/tiled_program.hpp"
#include "backends/cpu/kernels.hpp"
#include "ir/interpreter.hpp"
#include "sample/lowering.hpp"
#include "sample/vector_layers.hpp"

namespace tenon::cpu {
namespace {

// Workers share a region's rows and not its layers, so larger layers do better as separate steps.
constexpr double most_region_operations = 1 << 20;

template <class T>
class RegionKernel final : public plan::Kernel {
 public:
  RegionKernel(const Request& request, const ir::Region& region)
      : region_(region),
        tiled_(sample::lower_region(region).value(), *region.body, request.isa, request.store),
        program_(tiled_.program()) {}

  std::string name() const override { return "region"; }
  std::string settings() const override { return tiled_.description(); }
  double operations(const Launch& launch) const override {
    return tiled_.operations_a_sample() *
           static_cast<double>(program_.samples.evaluate(launch.symbols));
  }

  /// With sums, rows go in the order of their receivers, and each task takes whole receivers.
  void run(const Launch& launch) const override {
    const int64_t rows = program_.samples.evaluate(launch.symbols);
    if (rows == 0) return;
    const int64_t* order = region_.sums ? launch.operands.back().as<int64_t>() : nullptr;
    const auto tiling = tiled_.tiling_for(rows);
    const int64_t capacity = tiling.capacity;
    const auto boundary = [&](int64_t tile) {
      const int64_t row = std::min(tile * capacity, rows);
      return order == nullptr || row == rows ? row : order[2 * rows + order[rows + row]];
    };
    const int64_t tile_bytes = tiled_.bytes_for(tiling);
    const int64_t staging_bytes =
        round_up(capacity * width_of(program_.outputs[0]) * static_cast<int64_t>(sizeof(T)),
                 memory_alignment);
    const PerWorker<std::byte> memory(
        launch.scratch, launch.workers.count(),
        tile_bytes + staging_bytes +
            capacity * std::ssize(region_.entries) * static_cast<int64_t>(sizeof(T*)));
    Workers alone(1);
    for_each_range(
        launch.workers, ceil_divide(rows, capacity), tiled_.cost_of(tiling),
        [&](int64_t first, int64_t last, int worker) {
          const Rows<T>* buffers = tiled_.lay_out(tiling, memory[worker]);
          std::array<Lookahead, 2> ahead;
          ahead.fill({reinterpret_cast<std::uintptr_t>(buffers), 0});
          const int64_t end = boundary(last);
          const Rows<const T*> sources{
              reinterpret_cast<const T**>(memory[worker] + tile_bytes + staging_bytes), capacity};
          const auto find_tile = [&](int64_t row) {
            for (size_t i = 0; row < end && i < region_.entries.size(); ++i)
              find_rows(launch, i, order, row, std::min(capacity, end - row),
                        {sources[i], static_cast<size_t>(capacity)});
          };
          find_tile(boundary(first));
          for (int64_t row = boundary(first); row < end; row += capacity) {
            check_for_stop();
            const int64_t count = std::min(capacity, end - row);
            const Tile<T> tile{tiling.lanes, tiling.padded(count), buffers, alone, ahead};
            for (size_t i = 0; i < region_.entries.size(); ++i) load(tile, i, sources[i]);
            find_tile(row + capacity);
            tiled_.run(tile);
            store(tile, row, count, region_.sums ? order + rows : nullptr,
                  reinterpret_cast<T*>(memory[worker] + tile_bytes), launch.results[0]);
          }
        });
  }

 private:
  int64_t width_of(const sample::Port& port) const { return program_.buffers[port.buffer].size(); }

  /// Finds an input's rows for the next tile, and asks for them while the present one is computed.
  void find_rows(const Launch& launch, size_t input, const int64_t* order, int64_t first,
                 int64_t count, std::span<const T*> found) const {
    const ir::Region::Entry entry = region_.entries[input];
    const TensorView& data = launch.operands[entry.data];
    const Rows<const T> table{data.as<T>(), data.strides[0]};
    Rows<const int64_t> picks{};
    if (entry.indices != ir::Region::Entry::direct)
      picks = {launch.operands[entry.indices].as<int64_t>(),
               launch.operands[entry.indices].strides[0]};
    const int64_t size = data.shape[0];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = order == nullptr ? first + i : order[first + i];
      found[i] = table[picks.data == nullptr ? row : ir::checked_index(*picks[row], size)];
    }
    // Unused lanes repeat a real row, so that they meet no value that the model would not.
    std::fill(found.begin() + count, found.end(), found[count - 1]);
    constexpr int64_t line = 64 / sizeof(T);
    const int64_t width = width_of(program_.inputs[input]);
    for (int64_t i = 0; width >= line && i < count; ++i) {
      for (int64_t j = 0; j < width; j += line) __builtin_prefetch(found[i] + j, 0, 2);
    }
  }

  void load(const Tile<T>& tile, size_t input, const T* const* rows) const {
    const int64_t width = width_of(program_.inputs[input]);
    const Rows<T> buffer = tile.buffers[program_.inputs[input].buffer];
    if (tile.lanes == Lanes::samples)
      return tiled_.routines().transpose_rows(rows, buffer, tile.samples, width);
    for (int64_t i = 0; i < tile.samples; ++i) std::memcpy(buffer[i], rows[i], width * sizeof(T));
  }

  /// `receivers` is null without sums.
  void store(const Tile<T>& tile, int64_t first, int64_t count, const int64_t* receivers,
             T* staging, const TensorView& output) const {
    const DenseRoutines<T>& routines = tiled_.routines();
    const int64_t width = width_of(program_.outputs[0]);
    const Rows<T> result{output.as<T>(), width};
    Rows<T> rows = tile.buffers[program_.outputs[0].buffer];
    const Rows<T> target = receivers != nullptr ? Rows<T>{staging, width} : result.from(first, 0);
    if (tile.lanes == Lanes::samples) {
      routines.transpose(std::exchange(rows, target), target, width, count);
    } else if (receivers == nullptr) {
      for (int64_t i = 0; i < count; ++i) std::memcpy(target[i], rows[i], width * sizeof(T));
    }
    for (int64_t i = 0; receivers != nullptr && i < count; ++i)
      routines.scale_into(1, rows[i], result[receivers[first + i]], width, true);
  }

  ir::Region region_;
  TiledProgram<T> tiled_;
  const sample::Program& program_;
};

}  // namespace

bool has_region_kernel(const ir::Region& region) {
  // With nothing to gather or compute, the scatter kernel does the same and needs no sort.
  if (region.only_sums()) return false;
  const std::optional<sample::Program> program = sample::lower_region(region);
  const ir::Graph& body = *region.body;
  return program && sample::work_of(*program).all <= most_region_operations &&
         fits_tiles(*program, body, body[body.outputs[0]].type.element);
}

std::optional<Choice> choose_region(const Request& request) {
  const auto* region = request.node.as<ir::Region>();
  if (region == nullptr) return std::nullopt;
  return Choice{float_kernel<RegionKernel>(request.type(), request, *region),
                plan::layouts_for(*region, request.graph, request.node), Layout::contiguous};
}

}  // namespace tenon::cpu
