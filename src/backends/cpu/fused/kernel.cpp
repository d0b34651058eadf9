#include "backends/cpu/fused/kernel.hpp"

#include "backends/cpu/fused/port.hpp"
#include "backends/cpu/fused/tiled_program.hpp"
#include "backends/cpu/numbers.hpp"
#include "base/build_subset.hpp"

namespace tenon::cpu {
namespace {

using plan::Launch;

template <class T>
class FusedKernel final : public plan::Kernel {
 public:
  FusedKernel(plan::FusionRequest request, const Isa& isa)
      : tiled_(std::move(request.program), request.graph, isa, request.store),
        routines_(tiled_.routines()),
        program_(tiled_.program()) {
    for (size_t i = 0; i < program_.inputs.size() + program_.outputs.size(); ++i) {
      const sample::Buffer& buffer = program_.buffers[port(i).buffer];
      port_ranges_.push_back({buffer.offset, buffer.size()});
    }
  }

  std::string name() const override { return "fused"; }
  std::string settings() const override { return tiled_.description(); }
  double operations(const Launch& launch) const override {
    return tiled_.operations_a_sample() *
           static_cast<double>(program_.samples.evaluate(launch.symbols));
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
    const auto tiling = tiled_.tiling_for(samples);
    const int64_t capacity = tiling.capacity;
    const int64_t tiles = ceil_divide(samples, capacity);
    // With too few tiles to go round, the workers share each layer instead.
    const bool shares_tiles = tiling.lanes == Lanes::samples || tiles >= 2 * launch.workers.count();

    // The ports, and then each worker's tile.
    const size_t port_count = launch.operands.size() + launch.results.size();
    const int64_t ports_bytes =
        round_up(static_cast<int64_t>(port_count * sizeof(Port<T>)), memory_alignment);
    const int64_t worker_bytes = tiled_.bytes_for(tiling);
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
    for_each_range(shares_tiles ? launch.workers : alone, tiles, tiled_.cost_of(tiling),
                   [&](int64_t first, int64_t last, int worker) {
                     Rows<T>* buffers =
                         tiled_.lay_out(tiling, memory + ports_bytes + worker * worker_bytes);
                     std::array<Lookahead, 2> ahead;
                     const int64_t end = std::min(last * capacity, samples);
                     for (int64_t sample = first * capacity; sample < end; sample += capacity) {
                       const int64_t count = std::min(capacity, end - sample);
                       const Tile<T> tile{tiling.lanes, tiling.padded(count), buffers,
                                          shares_tiles ? alone : launch.workers, ahead};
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
    if (task_count(launch.workers, tiled_.operations_a_sample() / 8) > 1 ||
        !std::ranges::all_of(launch.operands, is_one_sample) ||
        !std::ranges::all_of(launch.results, is_one_sample)) {
      return false;
    }
    T* workspace = reinterpret_cast<T*>(launch.scratch.reserve(tiled_.workspace() * sizeof(T)));
    range = port_ranges_.data();
    for (const TensorView& input : launch.operands) {
      copy_few(input.as<T>(), workspace + range->offset, range->size);
      ++range;
    }
    tiled_.run_one(workspace);
    for (const TensorView& output : launch.results) {
      copy_few(workspace + range->offset, output.as<T>(), range->size);
      ++range;
    }
    return true;
  }

  void run_tile(const Tile<T>& tile, Rows<T>* buffers, std::span<const Port<T>> ports,
                int64_t first, int64_t count) const {
    const size_t inputs = program_.inputs.size();
    for (size_t i = 0; i < inputs; ++i) {
      const int buffer = port(i).buffer;
      const auto rows = tile.lanes == Lanes::elements && tiled_.is_read_in_place(buffer)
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
      const double rate = tiled_.lookahead_rate();
      tile.ahead = {ports.front().lookahead(first + count, rate),
                    ports.back().lookahead(first + count, rate)};
    }
    tiled_.run(tile);
    for (size_t i = inputs; i < ports.size(); ++i) {
      ports[i].move(Port<T>::Direction::out, routines_, tile.lanes, buffers[port(i).buffer], first,
                    count);
    }
  }

  TiledProgram<T> tiled_;
  const DenseRoutines<T>& routines_;
  const sample::Program& program_;
  std::vector<Range> port_ranges_;  // In one sample's workspace.
};

}  // namespace

std::unique_ptr<plan::Kernel> fuse_samples(const Isa& isa, plan::FusionRequest request) {
  const ElementType scalar = request.scalar;
  if (!fits_tiles(request.program, request.graph, scalar)) return nullptr;
  if constexpr (!has_float64_kernels)
    return std::make_unique<FusedKernel<float>>(std::move(request), isa);
  return float_kernel<FusedKernel>(scalar, std::move(request), isa);
}

}  // namespace tenon::cpu
