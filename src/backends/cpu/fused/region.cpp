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
// Narrower rows move between memory and the lanes an element at a time, with no transposition.
constexpr int64_t narrowest_transposed_row = 8;

template <class T>
class RegionKernel final : public plan::Kernel {
 public:
  RegionKernel(const Request& request, const ir::Region& region)
      : region_(region),
        tiled_(sample::lower_region(region).value(), *region.body, request.isa, request.store),
        program_(tiled_.program()) {
    for (const auto* ports : {&program_.inputs, &program_.outputs}) {
      for (const sample::Port& port : *ports) widest_ = std::max(widest_, width_of(port));
    }
  }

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
    const PerWorker<std::byte> memory(
        launch.scratch, launch.workers.count(),
        tile_bytes + capacity * widest_ * static_cast<int64_t>(sizeof(T)));
    Workers alone(1);
    for_each_range(
        launch.workers, ceil_divide(rows, capacity), tiled_.cost_of(tiling),
        [&](int64_t first, int64_t last, int worker) {
          const Rows<T>* buffers = tiled_.lay_out(tiling, memory[worker]);
          std::array<Lookahead, 2> ahead;
          ahead.fill({reinterpret_cast<std::uintptr_t>(buffers), 0});
          const int64_t end = boundary(last);
          for (int64_t row = boundary(first); row < end; row += capacity) {
            check_for_stop();
            const int64_t count = std::min(capacity, end - row);
            const Tile<T> tile{tiling.lanes, tiling.padded(count), buffers, alone, ahead};
            const Part part{launch,
                            tile,
                            row,
                            count,
                            order,
                            order == nullptr ? nullptr : order + rows,
                            reinterpret_cast<T*>(memory[worker] + tile_bytes)};
            for (size_t i = 0; i < region_.entries.size(); ++i) load(part, i);
            tiled_.run(tile);
            store(part);
          }
        });
  }

 private:
  /// The rows that are in a tile.
  struct Part {
    const Launch& launch;
    const Tile<T>& tile;
    int64_t first;
    int64_t count;
    const int64_t* order;  ///< This and the next are null without sums.
    const int64_t* receivers;
    T* staging;
  };

  int64_t width_of(const sample::Port& port) const { return program_.buffers[port.buffer].size(); }

  void load(const Part& part, size_t input) const {
    const ir::Region::Entry entry = region_.entries[input];
    const TensorView& data = part.launch.operands[entry.data];
    const TensorView* indices =
        entry.indices == ir::Region::Entry::direct ? nullptr : &part.launch.operands[entry.indices];
    const Rows<const T> table{data.as<T>(), data.strides[0]};
    const Rows<const int64_t> picks{indices ? indices->as<int64_t>() : nullptr,
                                    indices ? indices->strides[0] : 0};
    // Unused lanes repeat a real row, so that they meet no value that the model would not.
    const auto source = [=, size = data.shape[0], first = part.first, last = part.count - 1,
                         order = part.order](int64_t i) {
      const int64_t place = first + std::min(i, last);
      const int64_t row = order == nullptr ? place : order[place];
      return table[picks.data == nullptr ? row : ir::checked_index(*picks[row], size)];
    };
    const int64_t width = width_of(program_.inputs[input]);
    const Rows<T> buffer = part.tile.buffers[program_.inputs[input].buffer];
    const int64_t samples = part.tile.samples;
    const bool is_transposed = part.tile.lanes == Lanes::samples;
    if (is_transposed && width < narrowest_transposed_row) {
      for (int64_t i = 0; i < samples; ++i) {
        const T* row = source(i);
        for (int64_t j = 0; j < width; ++j) buffer[j][i] = row[j];
      }
      return;
    }
    const Rows<T> rows = is_transposed ? Rows<T>{part.staging, width} : buffer;
    for (int64_t i = 0; i < samples; ++i) std::memcpy(rows[i], source(i), width * sizeof(T));
    if (is_transposed) tiled_.routines().transpose(rows, buffer, samples, width);
  }

  void store(const Part& part) const {
    const DenseRoutines<T>& routines = tiled_.routines();
    const int64_t width = width_of(program_.outputs[0]);
    const Rows<T> result{part.launch.results[0].template as<T>(), width};
    Rows<T> rows = part.tile.buffers[program_.outputs[0].buffer];
    const Rows<T> target = region_.sums ? Rows<T>{part.staging, width} : result.from(part.first, 0);
    if (part.tile.lanes == Lanes::samples) {
      routines.transpose(std::exchange(rows, target), target, width, part.count);
    } else if (!region_.sums) {
      for (int64_t i = 0; i < part.count; ++i) std::memcpy(target[i], rows[i], width * sizeof(T));
    }
    for (int64_t i = 0; region_.sums && i < part.count; ++i)
      routines.scale_into(1, rows[i], result[part.receivers[part.first + i]], width, true);
  }

  ir::Region region_;
  TiledProgram<T> tiled_;
  const sample::Program& program_;
  int64_t widest_ = 0;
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
