// The kernels that write through indices. Sorting the indices makes the work linear, and fixes the
// order of each position's updates.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"
#include "ir/strides.hpp"

namespace tenon::cuda {
namespace {

// A thread walks a whole line of indices if the line is this short, or if that fills the device.
constexpr int64_t longest_walked_line = 64;
constexpr int64_t columns_to_fill = 1 << 16;

class IndexSorter {
 public:
  using Entries = SegmentsArguments::Entries;

  explicit IndexSorter(std::string node) : node_(std::move(node)) {}

  /// `a` describes the indices. Without a place in `a.to`, the result is in the scratch memory.
  Entries sort(const Launch& launch, SegmentsArguments a) const {
    using Stage = SegmentsArguments::Stage;
    constexpr int digits = 1 << SegmentsArguments::digit_bits;
    const int64_t count = a.lines.count * a.length.size;
    if (count > UINT32_MAX) fail_unsupported("it has {} indices, and the most is 2^32", count);
    a.blocks = ceil_divide(count, SegmentsArguments::block_entries);
    a.alarm = recorder_of(launch).alarm_for(node_);
    const int64_t lists = a.to.keys != nullptr ? 2 : 4;
    auto* memory =
        launch.scratch.tensor(ElementType::int64, {lists * count + digits * (a.blocks + 1) / 2})
            .as<int64_t>();
    a.counts = reinterpret_cast<unsigned*>(memory + lists * count);
    const std::array halves{
        a.to.keys != nullptr ? a.to : Entries{memory + 2 * count, memory + 3 * count},
        Entries{memory, memory + count}};
    const auto run = [&](Stage stage, const Grid& grid) {
      a.stage = stage;
      routine_.launch(launch, {}, grid, a);
    };
    const auto bits =
        static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(a.lines.count * a.size) | 1U));
    for (int64_t left = count > 0 ? ceil_divide(bits, SegmentsArguments::digit_bits) : 0;
         left-- > 0;) {
      a.to = halves[left % 2];
      run(Stage::count, {a.blocks});
      run(Stage::add_up, {digits});
      run(Stage::move, {a.blocks});
      a.from = a.to;
      a.shift += SegmentsArguments::digit_bits;
    }
    if (a.starts != nullptr) run(Stage::find_starts, grid_for(a.size + 1));
    return halves[0];
  }

 private:
  Routine routine_{"segments"};
  std::string node_;
};

class SegmentsKernel final : public plan::Kernel {
 public:
  explicit SegmentsKernel(const std::string& node) : sorter_(node) {}

  std::string name() const override { return "segments"; }

  void run(const Launch& launch) const override {
    const TensorView& indices = launch.operands[0];
    const int64_t length = indices.size();
    auto* result = launch.results[0].as<int64_t>();
    sorter_.sort(launch, {.indices = indices.as<int64_t>(),
                          .lines = loops_over<1>({}, {}),
                          .length = extent_of(length),
                          .step = indices.strides[0],
                          .size = launch.results[0].size() - 2 * length - 1,
                          .to = {result, result + length},
                          .starts = result + 2 * length});
  }

 private:
  IndexSorter sorter_;
};

class ScatterKernel final : public plan::Kernel {
 public:
  ScatterKernel(const Request& request, const ir::Scatter& scatter)
      : routine_(
            "scatter",
            Preamble().type("Element", request.type()).reduction(scatter.combine, request.type())),
        sorter_(request.node.name),
        node_(request.node.name),
        axis_(scatter.axis) {}

  std::string name() const override { return "scatter"; }

  void run(const Launch& launch) const override {
    const TensorView& indices = launch.operands[1];
    const TensorView& updates = launch.operands[2];
    const TensorView& result = launch.results[0];
    if (indices.size() == 0) return;
    const auto [lines, columns] = ir::lines_of_scatter(indices.shape, indices.strides, axis_);
    const std::array strides{result.strides, updates.strides, indices.strides};
    ScatterArguments a{result.data,
                       indices.as<int64_t>(),
                       updates.data,
                       loops_over<3>(lines, strides),
                       simplest_loops<3>(columns, strides),
                       extent_of(element_count(columns)),
                       extent_of(indices.shape[axis_]),
                       extent_of(result.shape[axis_]),
                       {result.strides[axis_], updates.strides[axis_], indices.strides[axis_]},
                       {},
                       recorder_of(launch).alarm_for(node_)};
    int64_t threads = a.lines.count * a.width.size;
    if (a.length.size > longest_walked_line && threads < columns_to_fill) {
      a.sorted = sorter_.sort(launch, {.indices = a.indices,
                                       .lines = loops_over<1>(lines, {&indices.strides, 1}),
                                       .length = a.length,
                                       .step = a.steps[2],
                                       .size = a.size.size});
      threads *= a.length.size;
    }
    routine_.launch(launch, {}, grid_for(threads), a);
  }

 private:
  Routine routine_;
  IndexSorter sorter_;
  std::string node_;
  size_t axis_;
};

}  // namespace

std::optional<Choice> choose_segments(const Request& request) {
  return Choice{std::make_unique<SegmentsKernel>(request.node.name), {}, Layout::contiguous};
}

std::optional<Choice> choose_scatter(const Request& request) {
  return Choice{std::make_unique<ScatterKernel>(request, *request.node.as<ir::Scatter>()),
                {Layout::updated}};
}

}  // namespace tenon::cuda
