// Windows that slide over each channel by itself, in one or two dimensions: depthwise convolution
// and the pools.
#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/work.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

// A pool has no weights, so a tiny model can ask for a huge window. If it is wider than the image
// by more than this, each output visits only the taps that fall on the image.
constexpr int64_t most_idle_taps = 1024;
// The routines sum a window in one accumulator, which would drift over more taps than this.
constexpr int64_t most_summed_taps = 1024;

bool is_long(const std::vector<ir::Window>& windows) {
  double taps = 1;
  for (const ir::Window& window : windows) taps *= static_cast<double>(window.taps);
  return taps > most_summed_taps;
}

/// Narrows a call for one output to the taps that fall on the image.
template <class T>
void skip_padding(SlideCall<T>& call) {
  const auto taps_before = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(position + call.padding, 0);
    return std::min(ceil_divide(distance, call.dilation), call.taps);
  };
  const int64_t skipped = taps_before(0);
  call.taps = taps_before(call.width) - skipped;
  call.padding -= skipped * call.dilation;
}

/// Sums one output's window: each of its rows into `row_sums`, and then the row sums.
template <class T>
void sum_by_rows(const DenseRoutines<T>& routines, const SlideCall<T>& call, T* row_sums) {
  const int64_t rows = call.taps > 0 ? std::max<int64_t>(call.image_rows, 0) : 0;
  for (int64_t row = 0; row < rows; ++row) {
    routines.fold(
        ir::Reduction::sum,
        {call.image[row] - call.padding * call.pixel_stride, call.dilation * call.pixel_stride},
        row_sums + row * call.channels, call.taps, call.channels);
  }
  routines.fold(ir::Reduction::sum, {row_sums, call.channels}, call.target.data, rows,
                call.channels);
}

template <class T>
class SlideKernel final : public plan::Kernel {
 public:
  using Routine = void (*)(const SlideCall<T>&);

  SlideKernel(const Request& request, const std::vector<ir::Window>& windows)
      : routines_(request.isa.dense<T>()),
        routine_(request.node.is<ir::Conv>() ? routines_.depthwise
                 : request.node.as<ir::Pool>()->kind == ir::Reduction::sum
                     ? routines_.sum_pool
                     : routines_.maximum_pool),
        down_(windows.size() == 2 ? windows[0] : ir::Window{}),
        along_(windows.back()),
        sums_by_rows_(routine_ == routines_.sum_pool && is_long(windows)) {
    if (!request.node.is<ir::Conv>()) return;
    epilogue_.emplace(request, request.isa.dense<T>());
    const auto transpose = [](std::span<const TensorView> values, const TensorView& packed) {
      copy_elements({values[0].as<T>(), packed.shape, {1, packed.shape[0]}}, packed);
    };
    const Dims shape{down_.taps * along_.taps, request.operand(1).type.shape[0].constant_term()};
    weights_ = request.packed(1, {"taps by channels", element_type_of<T>(), shape, transpose});
  }

  std::string name() const override { return weights_ ? "depthwise" : "pool"; }
  std::string settings() const override { return epilogue_ ? epilogue_->text() : ""; }
  double operations(const Launch& launch) const override {
    return (weights_ ? 2.0 : 1.0) *
           static_cast<double>(launch.results[0].size() * down_.taps * along_.taps);
  }

  void run(const Launch& launch) const override {
    const TensorView& image = launch.operands[0];
    const TensorView& result = launch.results[0];
    const size_t x = image.rank() - 2;
    const bool is_flat = x == 1;
    const int64_t height = is_flat ? 1 : image.shape[1];
    const int64_t output_height = is_flat ? 1 : result.shape[1];
    const int64_t top = down_.padding.evaluate(launch.symbols);
    const SlideCall<T> common{.width = image.shape[x],
                              .pixel_stride = image.strides[x],
                              .channels = image.shape.back(),
                              .taps = along_.taps,
                              .stride = along_.stride,
                              .dilation = along_.dilation,
                              .padding = along_.padding.evaluate(launch.symbols),
                              .outputs = result.shape[x]};
    std::optional<typename Epilogue<T>::Bound> epilogue;
    if (epilogue_) epilogue.emplace(*epilogue_, launch);

    const double pixel_cost = static_cast<double>(common.channels) *
                              static_cast<double>(down_.taps) * static_cast<double>(along_.taps) /
                              8;
    // A row is split into pieces if it would take longer than `longest_task`.
    const bool takes_one_output =
        sums_by_rows_ || (!weights_ && along_.taps - common.width > most_idle_taps);
    const int64_t piece = std::min(
        common.outputs, takes_one_output ? 1 : 8 + static_cast<int64_t>(longest_task / pixel_cost));
    const int64_t pieces = ceil_divide(common.outputs, piece);
    const PerWorker<T> row_sums(launch.scratch, launch.workers.count(),
                                sums_by_rows_ ? height * common.channels : 0);
    for_each_item(
        launch.workers, result.shape[0] * output_height * pieces,
        pixel_cost * static_cast<double>(piece), [&](int64_t item, int worker) {
          const int64_t row = item / pieces;
          const int64_t left = item % pieces * piece;
          const int64_t pixel = row * common.outputs + left;
          const int64_t y = row % output_height * down_.stride - top;
          const int64_t first_tap = y < 0 ? ceil_divide(-y, down_.dilation) : 0;
          const int64_t last_tap =
              y < height ? std::min(down_.taps, ceil_divide(height - y, down_.dilation)) : 0;
          SlideCall<T> call = common;
          call.image = {image.as<T>() + row / output_height * image.strides[0] +
                            (y + first_tap * down_.dilation) * image.strides[1],
                        down_.dilation * image.strides[1]};
          call.image_rows = last_tap - first_tap;
          call.padding -= left * call.stride;
          call.outputs = std::min(piece, common.outputs - left);
          if (takes_one_output) skip_padding(call);
          call.target = rows_of<T>(result).from(pixel, 0);
          if (sums_by_rows_) return sum_by_rows(routines_, call, row_sums[worker]);
          if (!epilogue) return routine_(call);
          call.weights = weights_->view().template as<T>() + first_tap * call.taps * call.channels;
          call.bias = launch.operands[2].as<T>();
          call.finish = epilogue->finish(pixel, 0);
          routine_(call);
          epilogue->complete(pixel, 0, call.outputs, call.channels);
        });
  }

 private:
  const DenseRoutines<T>& routines_;
  Routine routine_;
  ir::Window down_;
  ir::Window along_;
  bool sums_by_rows_;
  std::optional<Epilogue<T>> epilogue_;
  prepare::Object weights_;
};

}  // namespace

std::optional<Choice> choose_depthwise_or_pool(const Request& request) {
  if (const auto* pool = request.node.as<ir::Pool>()) {
    return Choice{float_kernel<SlideKernel>(request.type(), request, pool->windows),
                  {Layout::unit},
                  Layout::rows};
  }
  const auto* conv = request.node.as<ir::Conv>();
  if (conv == nullptr || conv->windows.size() > 2 || is_long(conv->windows)) return std::nullopt;
  const ir::Shape& weights = request.operand(1).type.shape;
  if (weights.back() != 1 || weights[weights.size() - 2] != 1) return std::nullopt;
  return Choice{float_kernel<SlideKernel>(request.type(), request, conv->windows),
                with_epilogue_layouts({Layout::unit, Layout::absorbed, Layout::unit}, request.node),
                Layout::rows};
}

}  // namespace tenon::cpu
