#include "backends/cpu/fused/region.hpp"

#include "backends/cpu/fused/region_program.hpp"
#include "backends/cpu/fused/tiled_program.hpp"
#include "backends/cpu/segments.hpp"
#include "ir/interpreter.hpp"
#include "sample/lowering.hpp"
#include "sample/vector_layers.hpp"

namespace tenon::cpu {
namespace {

// Workers share a region's rows and not its layers, so larger layers do better as separate steps.
constexpr double most_region_operations = 1 << 20;
// Smaller tables stay in the second-level cache, whatever the order in which they are read.
constexpr int64_t cached_table_bytes = 1 << 20;

template <class T>
class RegionKernel final : public plan::Kernel {
 public:
  RegionKernel(const Request& request, const ir::Region& region)
      : region_(region),
        tiled_(program_of(region, request.isa), *region.body, request.isa, request.store),
        program_(tiled_.program()),
        output_width_(program_.buffers[program_.outputs[0].buffer].size()) {
    for (size_t i = 0; i < region.entries.size(); ++i) {
      const int buffer = program_.inputs[i].buffer;
      inputs_.push_back({region.entries[i], buffer, program_.buffers[buffer].size()});
    }
    std::ranges::stable_sort(inputs_, {}, [](const Input& input) { return input.entry.indices; });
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
    const auto tiling = tiled_.tiling_for(rows);
    const int64_t capacity = tiling.capacity;
    const ir::Region::Entry* key = region_.sums ? nullptr : entry_to_sort_by(launch, rows);
    const int64_t keys = key == nullptr ? 0 : launch.operands[key->data].shape[0];
    const PerWorker<std::byte> memory(launch.scratch, launch.workers.count(), bytes_for(tiling),
                                      key == nullptr ? 0 : (2 * rows + keys + 1) * index_bytes);
    int64_t* order = region_.sums ? launch.operands.back().as<int64_t>() : nullptr;
    if (key != nullptr) {
      order = reinterpret_cast<int64_t*>(memory.shared());
      find_segments(launch.operands[key->indices], keys, order);
    }
    const auto boundary = [&](int64_t tile) {
      const int64_t row = std::min(tile * capacity, rows);
      return !region_.sums || row == rows ? row : order[2 * rows + order[rows + row]];
    };
    for_each_range(
        launch.workers, ceil_divide(rows, capacity), tiled_.cost_of(tiling),
        [&](int64_t first, int64_t last, int worker) {
          run_rows(launch, tiling, {order, rows}, boundary(first), boundary(last), memory[worker]);
        });
  }

 private:
  using Tiling = typename TiledProgram<T>::Tiling;

  /// The order of the work.
  struct Order {
    const int64_t* segments;  ///< As ir::Segments gives them. Null for the rows' own order.
    int64_t rows;

    int64_t row_at(int64_t place) const { return segments == nullptr ? place : segments[place]; }
  };

  struct Input {
    ir::Region::Entry entry;
    int buffer;
    int64_t width;
  };

  static sample::Program program_of(const ir::Region& region, const Isa& isa) {
    sample::Program program = without_copies(sample::lower_region(region).value());
    return suits_lanes_of_samples(program, isa.dense<T>().sample_group, sizeof(T))
               ? with_sums_of_chains(std::move(program))
               : program;
  }

  /// Rows that are mostly gathered from large tables are worth sorting by one of their indices, so
  /// that neighbours find each other's rows in the cache. Null if these are not.
  const ir::Region::Entry* entry_to_sort_by(const Launch& launch, int64_t rows) const {
    const Input* widest = nullptr;
    int64_t gathered = 0;
    int64_t streamed = output_width_;
    int64_t table_elements = 0;
    for (const Input& input : inputs_) {
      const int64_t size = launch.operands[input.entry.data].shape[0];
      if (input.entry.indices == ir::Region::Entry::direct || 2 * size > rows) {
        streamed += input.width;
        continue;
      }
      gathered += input.width;
      table_elements += size * input.width;
      if (widest == nullptr || input.width > widest->width) widest = &input;
    }
    const bool pays =
        gathered > 4 * streamed && table_elements * element_bytes > cached_table_bytes;
    return pays ? &widest->entry : nullptr;
  }

  int64_t staging_bytes(const Tiling& tiling) const {
    return round_up(tiling.capacity * output_width_ * element_bytes, memory_alignment);
  }

  /// For one worker: its tile, the output as rows, the picks, and the addresses of the inputs'
  /// rows.
  int64_t bytes_for(const Tiling& tiling) const {
    const int64_t addresses = tiling.capacity * std::ssize(inputs_) + tiled_.routines().lanes;
    return tiled_.bytes_for(tiling) + staging_bytes(tiling) + tiling.capacity * index_bytes +
           addresses * static_cast<int64_t>(sizeof(T*));
  }

  void run_rows(const Launch& launch, const Tiling& tiling, const Order& order, int64_t first,
                int64_t end, std::byte* memory) const {
    const int64_t capacity = tiling.capacity;
    const Rows<T>* buffers = tiled_.lay_out(tiling, memory);
    memory += tiled_.bytes_for(tiling);
    const Rows<T> staging{reinterpret_cast<T*>(memory), output_width_};
    auto* picks = reinterpret_cast<int64_t*>(memory + staging_bytes(tiling));
    const Rows<const T*> sources{reinterpret_cast<const T**>(picks + capacity), capacity};
    std::fill_n(sources[std::ssize(inputs_)], tiled_.routines().lanes, staging.data);
    std::array<Lookahead, 2> ahead;
    ahead.fill({reinterpret_cast<std::uintptr_t>(buffers), 0});
    Workers alone(1);
    for (int64_t place = first; place < end; place += capacity) {
      check_for_stop();
      const int64_t count = std::min(capacity, end - place);
      const Tile<T> tile{tiling.lanes, tiling.padded(count), buffers, alone, ahead};
      find_rows(launch, order, place, {picks, static_cast<size_t>(count)}, sources);
      for (size_t i = 0; i < inputs_.size(); ++i) load(tile, inputs_[i], sources[i]);
      tiled_.run(tile);
      store(tile, order, place, count, staging, {launch.results[0].as<T>(), output_width_});
    }
  }

  /// Fills a row of `sources` for each input, with the addresses of the tile's rows from `first`
  /// on. Inputs that share their indices share the `picks`.
  void find_rows(const Launch& launch, const Order& order, int64_t first, std::span<int64_t> picks,
                 Rows<const T*> sources) const {
    const int64_t count = std::ssize(picks);
    std::optional<std::pair<int, int64_t>> picked;
    for (size_t input = 0; input < inputs_.size(); ++input) {
      const int indices = inputs_[input].entry.indices;
      const TensorView& data = launch.operands[inputs_[input].entry.data];
      const int64_t size = data.shape[0];
      if (picked != std::pair(indices, size)) {
        picked = {indices, size};
        for (int64_t i = 0; i < count; ++i) picks[i] = order.row_at(first + i);
        if (indices != ir::Region::Entry::direct) look_up(launch.operands[indices], size, picks);
      }
      const Rows<const T> table{data.as<T>(), data.strides[0]};
      const T** found = sources[input];
      for (int64_t i = 0; i < count; ++i) found[i] = table[picks[i]];
      // Unused lanes repeat a real row, so that they meet no value that the model would not.
      std::fill(found + count, found + sources.stride, found[count - 1]);
    }
  }

  static void look_up(const TensorView& indices, int64_t size, std::span<int64_t> picks) {
    const Rows<const int64_t> list{indices.as<int64_t>(), indices.strides[0]};
    for (int64_t& pick : picks) pick = ir::checked_index(*list[pick], size);
  }

  void load(const Tile<T>& tile, const Input& input, const T* const* rows) const {
    const Rows<T> buffer = tile.buffers[input.buffer];
    if (tile.lanes == Lanes::samples)
      return tiled_.routines().transpose_rows(rows, buffer, tile.samples, input.width);
    for (int64_t i = 0; i < tile.samples; ++i)
      std::memcpy(buffer[i], rows[i], input.width * sizeof(T));
  }

  void store(const Tile<T>& tile, const Order& order, int64_t first, int64_t count, Rows<T> staging,
             Rows<T> result) const {
    const DenseRoutines<T>& routines = tiled_.routines();
    Rows<T> rows = tile.buffers[program_.outputs[0].buffer];
    if (tile.lanes == Lanes::samples) {
      if (order.segments == nullptr)
        return routines.transpose(rows, result.from(first, 0), output_width_, count);
      routines.transpose(std::exchange(rows, staging), staging, output_width_, count);
    }
    if (region_.sums)
      return routines.add_rows(rows, order.segments + order.rows + first, result, count,
                               output_width_);
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(result[order.row_at(first + i)], rows[i], output_width_ * sizeof(T));
  }

  static constexpr int64_t element_bytes = sizeof(T);
  static constexpr int64_t index_bytes = sizeof(int64_t);

  ir::Region region_;
  TiledProgram<T> tiled_;
  const sample::Program& program_;
  int64_t output_width_;
  std::vector<Input> inputs_;  // Those that share their indices are neighbours.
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
