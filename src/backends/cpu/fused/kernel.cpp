#include "backends/cpu/fused/kernel.hpp"

#include "backends/cpu/fused/port.hpp"
#include "backends/cpu/work.hpp"
#include "sample/storage.hpp"

namespace tenon::cpu {
namespace {

using plan::Launch;
using sample::Buffer;

// A tile takes about half of a 32 KiB first-level cache, and the weights stream through the rest.
constexpr int64_t tile_bytes = 16 * 1024;
constexpr int64_t most_tile_samples = 384;
// With a sample in each lane, a layer's inputs must stay in the first-level cache and all weights
// in the second. Larger networks lose nothing by having their neurons in the lanes.
constexpr int64_t largest_group_bytes = 28 * 1024;
constexpr int64_t most_lane_weight_bytes = 448 * 1024;
// Tiles of rows are taller when the weights have to come from beyond the second-level cache.
constexpr int64_t row_tile = 8 * product_rows;
constexpr int64_t tall_row_tile = 24 * product_rows;
// A larger sample is an image or a sequence, whose own axes give the kernels for single nodes
// enough work.
constexpr int64_t largest_workspace = 32 * 1024;

/// How many elements of a sample's workspace are not padding. With a sample in each lane, the
/// padding is never touched.
int64_t elements_in_use(const sample::Program& program, int64_t workspace) {
  std::vector<bool> is_used(workspace);
  for (const Buffer& buffer : program.buffers) {
    if (buffer.role != Buffer::Role::parameter)
      std::fill_n(is_used.begin() + buffer.offset, buffer.size(), true);
  }
  return std::count(is_used.begin(), is_used.end(), true);
}

template <class T>
class FusedKernel final : public plan::Kernel {
 public:
  FusedKernel(sample::Program program, int64_t workspace, const ir::Graph& graph, const Isa& isa,
              prepare::Store& store)
      : routines_(isa.dense<T>()),
        program_(std::move(program)),
        workspace_(workspace),
        is_read_in_place_(program_.buffers.size(), true) {
    int64_t weights = 0;
    int64_t deepest = 0;
    for (const sample::Statement& statement : program_.statements) {
      const auto layer = as_packed_layer(program_, statement);
      operations_per_sample_ +=
          static_cast<double>(element_count(statement.extents)) * (layer ? 2 : 1);
      // A layer reads exactly its features, where other statements may read a buffer's padding.
      for (const sample::Access& source : statement.sources) {
        if (!layer) is_read_in_place_[source.buffer] = false;
      }
      if (!layer) continue;
      ++layers_;
      const int64_t depth = layer->depth.extent;
      weights += depth * layer->neurons.extent;
      deepest = std::max(deepest, depth);
      lookahead_steps_ += element_count(layer->outer.extents) * (depth / 2) *
                          ceil_divide(layer->neurons.extent, routines_.neuron_block);
    }
    constexpr auto bytes = static_cast<int64_t>(sizeof(T));
    const int64_t group = routines_.sample_group;
    if (program_.samples != 1 && weights * bytes <= most_lane_weight_bytes &&
        deepest * group * bytes <= largest_group_bytes) {
      const int64_t group_bytes = elements_in_use(program_, workspace) * group * bytes;
      lane_tile_ = group * std::clamp<int64_t>(tile_bytes / std::max<int64_t>(group_bytes, 1), 1,
                                               most_tile_samples / group);
    }
    for (size_t i = 0; i < program_.inputs.size() + program_.outputs.size(); ++i) {
      const Buffer& buffer = program_.buffers[port(i).buffer];
      port_ranges_.push_back({buffer.offset, buffer.size()});
    }
    row_tile_ = weights * bytes <= most_lane_weight_bytes ? row_tile : tall_row_tile;
    operations_ = compile_operations<T>(program_, graph, isa, store, lane_tile_ > 0);
  }

  std::string name() const override { return "fused"; }
  std::string settings() const override {
    return formatted("{} dense layers in {} statements, {} bytes a sample, {} in the lanes",
                     layers_, program_.statements.size(), workspace_ * sizeof(T),
                     lane_tile_ > 0 ? "samples" : "neurons");
  }
  double operations(const Launch& launch) const override {
    return operations_per_sample_ * static_cast<double>(program_.samples.evaluate(launch.symbols));
  }

  void run(const Launch& launch) const override {
    if (!run_one(launch)) run_tiles(launch);
  }

 private:
  struct Range {
    int64_t offset;
    int64_t size;
  };

  [[gnu::noinline]] void run_tiles(const Launch& launch) const {
    const int64_t samples = program_.samples.evaluate(launch.symbols);
    if (samples == 0) return;
    const Lanes lanes =
        lane_tile_ > 0 && 2 * samples > routines_.sample_group ? Lanes::samples : Lanes::elements;
    const int64_t unit =
        lanes == Lanes::samples ? routines_.sample_group : std::min<int64_t>(product_rows, samples);
    const int64_t capacity =
        block_size(samples, lanes == Lanes::samples ? lane_tile_ : row_tile_, unit);
    const int64_t tiles = ceil_divide(samples, capacity);
    // With too few tiles to go round, the workers share each layer instead.
    const bool shares_tiles = lanes == Lanes::samples || tiles >= 2 * launch.workers.count();

    // The ports, and then for each worker a table of buffers and a workspace.
    const size_t port_count = launch.operands.size() + launch.results.size();
    const int64_t ports_bytes =
        round_up(static_cast<int64_t>(port_count * sizeof(Port<T>)), memory_alignment);
    const int64_t table_bytes =
        round_up(static_cast<int64_t>(program_.buffers.size() * sizeof(Rows<T>)), memory_alignment);
    const int64_t worker_bytes =
        table_bytes +
        round_up(capacity * workspace_ * static_cast<int64_t>(sizeof(T)), memory_alignment);
    std::byte* memory = launch.scratch.reserve(
        ports_bytes + worker_bytes * (shares_tiles ? launch.workers.count() : 1));
    auto* ports = reinterpret_cast<Port<T>*>(memory);
    for (size_t i = 0; i < port_count; ++i) {
      const auto& [buffer, batch] = port(i);
      const size_t inputs = launch.operands.size();
      std::construct_at(ports + i, i < inputs ? launch.operands[i] : launch.results[i - inputs],
                        batch, program_.buffers[buffer].shape, samples);
    }

    Workers alone(1);
    const double cost = static_cast<double>(capacity) * (operations_per_sample_ / 24 + 10);
    for_each_range(
        shares_tiles ? launch.workers : alone, tiles, cost,
        [&](int64_t first, int64_t last, int worker) {
          std::byte* own = memory + ports_bytes + worker * worker_bytes;
          auto* buffers = reinterpret_cast<Rows<T>*>(own);
          lay_out(buffers, reinterpret_cast<T*>(own + table_bytes), lanes, capacity);
          std::array<Lookahead, 2> ahead;
          const int64_t end = std::min(last * capacity, samples);
          for (int64_t sample = first * capacity; sample < end; sample += capacity) {
            const int64_t count = std::min(capacity, end - sample);
            const Tile<T> tile{
                lanes, lanes == Lanes::samples && count < capacity ? round_up(count, unit) : count,
                buffers, shares_tiles ? alone : launch.workers, ahead};
            run_tile(tile, buffers, {ports, port_count}, sample, count);
          }
        });
  }

  const sample::Port& port(size_t i) const {
    return i < program_.inputs.size() ? program_.inputs[i]
                                      : program_.outputs[i - program_.inputs.size()];
  }

  /// The fast path for one sample: a simulation may call once for each cell, and setting up a tile
  /// costs more than a small network does. Returns false, having done nothing, unless each tensor
  /// is one contiguous sample and the work is not worth sharing.
  bool run_one(const Launch& launch) const {
    const Range* range = port_ranges_.data();
    const auto is_one_sample = [&](const TensorView& tensor) {
      int64_t size = 1;
      for (size_t axis = tensor.rank(); axis-- > 0; size *= tensor.shape[axis]) {
        if (tensor.shape[axis] != 1 && tensor.strides[axis] != size) return false;
      }
      return size == range++->size;
    };
    if (task_count(launch.workers, operations_per_sample_ / 8) > 1 ||
        !std::ranges::all_of(launch.operands, is_one_sample) ||
        !std::ranges::all_of(launch.results, is_one_sample)) {
      return false;
    }
    T* workspace = reinterpret_cast<T*>(launch.scratch.reserve(workspace_ * sizeof(T)));
    range = port_ranges_.data();
    for (const TensorView& input : launch.operands) {
      copy_few(input.as<T>(), workspace + range->offset, range->size);
      ++range;
    }
    for (const auto& operation : operations_) {
      const prepare::Hold hold(operation->weights);
      operation->run_one(workspace);
    }
    for (const TensorView& output : launch.results) {
      copy_few(workspace + range->offset, output.as<T>(), range->size);
      ++range;
    }
    return true;
  }

  void lay_out(Rows<T>* buffers, T* workspace, Lanes lanes, int64_t capacity) const {
    for (size_t i = 0; i < program_.buffers.size(); ++i) {
      const Buffer& buffer = program_.buffers[i];
      if (buffer.role == Buffer::Role::parameter) continue;
      buffers[i] = {workspace + buffer.offset * capacity,
                    lanes == Lanes::samples
                        ? capacity
                        : (buffer.size() + routines_.lanes - 1) & -routines_.lanes};
    }
  }

  void run_tile(const Tile<T>& tile, Rows<T>* buffers, std::span<const Port<T>> ports,
                int64_t first, int64_t count) const {
    const size_t inputs = program_.inputs.size();
    for (size_t i = 0; i < inputs; ++i) {
      const int buffer = port(i).buffer;
      const auto rows = tile.lanes == Lanes::elements && is_read_in_place_[buffer]
                            ? ports[i].as_rows(first)
                            : std::nullopt;
      if (rows) {
        buffers[buffer] = *rows;
        continue;
      }
      ports[i].move(Port<T>::Direction::in, routines_, tile.lanes, buffers[buffer], first, count);
      // Unused lanes repeat a real sample, so that they meet no value that the model would not.
      for (int64_t element = 0; count < tile.samples && element < program_.buffers[buffer].size();
           ++element) {
        std::fill(buffers[buffer][element] + count, buffers[buffer][element] + tile.samples,
                  buffers[buffer][element][count - 1]);
      }
    }
    if (tile.lanes == Lanes::samples) {
      const double rate =
          routines_.sample_group / static_cast<double>(std::max<int64_t>(lookahead_steps_, 1));
      tile.ahead = {ports.front().lookahead(first + count, rate),
                    ports.back().lookahead(first + count, rate)};
    }
    for (const auto& operation : operations_) {
      const prepare::Hold hold(operation->weights);
      operation->run(tile);
    }
    for (size_t i = inputs; i < ports.size(); ++i) {
      ports[i].move(Port<T>::Direction::out, routines_, tile.lanes, buffers[port(i).buffer], first,
                    count);
    }
  }

  const DenseRoutines<T>& routines_;
  sample::Program program_;
  int64_t workspace_;
  std::vector<Range> port_ranges_;  // In one sample's workspace.
  std::vector<bool> is_read_in_place_;
  std::vector<std::unique_ptr<Operation<T>>> operations_;
  int layers_ = 0;
  int64_t lookahead_steps_ = 0;  // For each group of samples.
  double operations_per_sample_ = 0;
  int64_t lane_tile_ = 0;  // Zero if samples never go in the lanes.
  int64_t row_tile_ = 0;
};

}  // namespace

std::unique_ptr<plan::Kernel> fuse_samples(const Isa& isa, plan::FusionRequest request) {
  sample::Program& program = request.program;
  const bool is_single = request.scalar == ElementType::float32;
  const int64_t workspace = sample::plan_storage(
      program, {.holds_ports = true, .alignment = is_single ? isa.f32.lanes : isa.f64.lanes});
  const auto runs = [&](const sample::Statement& statement) {
    return can_run(program, statement, request.scalar);
  };
  // A gather at many fixed positions is one statement each.
  const bool is_long = program.statements.size() > 4 * request.graph.nodes.size() + 64;
  if (is_long || workspace > largest_workspace || !std::ranges::all_of(program.statements, runs))
    return nullptr;
  const auto with = [&]<class T>(T) -> std::unique_ptr<plan::Kernel> {
    return std::make_unique<FusedKernel<T>>(std::move(program), workspace, request.graph, isa,
                                            request.store);
  };
  return is_single ? with(float{}) : with(double{});
}

}  // namespace tenon::cpu
