// Convolution, as a product whose rows are pixels and whose stack is the groups, or directly where
// each filter reads one channel.
#include "backends/cuda/products/multiplier.hpp"
#include "backends/cuda/products/products.hpp"
#include "backends/cuda/products/tiling.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

// An image with fewer channels than this is read in place, even if it has its channels first.
constexpr int64_t fewest_adjacent_channels = 4;

// Filters that each read one channel run as a product, not as the depthwise kernel, if a group has
// at least this many filters and this many taps.
constexpr int64_t least_product_side = 16;

// The fewest columns that a tile of float32 has.
constexpr int64_t narrowest_tile = 16;

// A depthwise thread takes a run of pixels if their windows' span fits its registers, and each
// multiprocessor is still left with enough threads.
constexpr int short_run = 4;
constexpr int long_run = 8;
constexpr int64_t most_line_taps = 11;
constexpr int64_t most_line_stride = 2;
constexpr int64_t fewest_runs_a_processor = 256;

// A depthwise block reads one cache line of each pixel, down this many lines of the image.
constexpr int64_t patch_quads = 8;
constexpr int64_t patch_lines = 16;

/// view[group, row, channel] of a tensor with `Layout::rows`, which may be broadcast.
TensorView by_groups(const TensorView& tensor, const Dims& shape) {
  const Dims strides = broadcast_strides(tensor.shape, tensor.strides);
  int64_t row_stride = 0;
  for (size_t axis = 0; axis + 1 < tensor.rank(); ++axis) {
    if (tensor.shape[axis] != 1) row_stride = strides[axis];
  }
  return {tensor.data, tensor.type, shape, {shape[2] * strides.back(), row_stride, strides.back()}};
}

/// view[group, depth, filter] of contiguous weights.
TensorView as_matrices(const TensorView& weights) {
  const Dims& shape = weights.shape;
  return {weights.data,
          weights.type,
          {shape[0], element_count(axes_of(shape, 1, shape.size() - 1)), shape.back()}};
}

Dims result_by_groups(const Launch& launch, int64_t groups) {
  const Dims& shape = launch.results[0].shape;
  return {groups, element_count(axes_of(shape, 0, shape.size() - 1)), shape.back() / groups};
}

/// A product's arguments, except for the weights. With no windows, the image has `Layout::rows` and
/// is a plain matrix.
ProductArguments describe(const Launch& launch, std::span<const ir::Window> windows,
                          const Stack& stack, int64_t groups) {
  const TensorView& image = launch.operands[0];
  const Dims result = result_by_groups(launch, groups);
  const int64_t channels = image.shape.back() / groups;
  ProductArguments arguments{};
  arguments.shape = stack.shape();
  arguments.channels = divisor(channels);
  arguments.finish =
      finish_of(launch, [&](const TensorView& x) { return stack.rows_of(by_groups(x, result)); });

  TensorView rows = by_groups(image, {groups, result[1], channels});
  if (!windows.empty()) rows.strides[1] = image.shape[0] == 1 ? 0 : image.strides[0];
  arguments.a = stack.rows_of(rows);
  for (size_t i = 0; i < windows.size(); ++i) {
    const ir::Window& window = windows[i];
    const int64_t outputs = launch.results[0].shape[i + 1];
    const int64_t padding = window.padding.evaluate(launch.symbols);
    kernel_count(outputs * window.stride + window.taps * window.dilation + std::abs(padding));
    arguments.slides[i] = {divisor(outputs),
                           divisor(window.taps),
                           kernel_count(window.stride),
                           kernel_count(window.dilation),
                           kernel_count(padding),
                           kernel_count(image.shape[i + 1]),
                           image.strides[i + 1]};
    if (image.shape[i + 1] > 1) note_step(arguments.a, image.strides[i + 1]);
  }
  return arguments;
}

double operations_of(const Launch& launch) {
  return 2.0 *
         static_cast<double>(launch.results[0].size() * as_matrices(launch.operands[1]).shape[1]);
}

/// A narrow group would leave most of a tile empty, so its neighbours join it.
MergedGroups merged_groups(const Request& request) {
  if (!has_constant_weights(request)) return {};
  const Dims shape = ir::evaluate(request.operand(1).type.shape);
  const int64_t channels = shape[shape.size() - 2];
  const int64_t widest = ir::is_half(half_of_product(request)) ? half_tile_depth : narrowest_tile;
  int64_t count = widest / std::max<int64_t>({channels, shape.back(), 1});
  while (count > 1 && shape[0] % count != 0) --count;
  return count > 1 && element_count(shape) > 0 ? MergedGroups{count, channels} : MergedGroups{};
}

class ConvKernel final : public plan::Kernel {
 public:
  ConvKernel(const Request& request, std::vector<ir::Window> windows)
      : windows_(std::move(windows)),
        merged_(merged_groups(request)),
        multiplier_(request, &as_matrices, merged_) {}

  std::string name() const override { return windows_.empty() ? "pointwise" : "conv"; }
  std::string settings() const override { return multiplier_.settings(); }
  const Multiplier& multiplier() const { return multiplier_; }
  double operations(const Launch& launch) const override { return operations_of(launch); }

  void run(const Launch& launch) const override {
    TensorView weights = as_matrices(launch.operands[1]);
    const int64_t filters = weights.shape[2];
    weights = {weights.data, weights.type, merged_.shape_of(weights.shape)};
    const Stack stack(result_by_groups(launch, weights.shape[0]));
    ProductArguments arguments = describe(launch, windows_, stack, weights.shape[0]);
    arguments.depth = kernel_count(weights.shape[1]);
    arguments.group_channels = divisor(merged_.channels);
    arguments.group_filters = divisor(filters);
    arguments.b = stack.matrices_of(multiplier_.weights().right_operand(weights));
    multiplier_.launch(launch, stack, static_cast<int>(windows_.size()), arguments);
  }

 private:
  std::vector<ir::Window> windows_;
  MergedGroups merged_;
  Multiplier multiplier_;
};

/// packed[tap][filter], with zeros after each row up to a multiple of four.
prepare::Packing by_tap(const ir::Node& weights) {
  const Dims shape =
      as_matrices({nullptr, weights.type.element, ir::evaluate(weights.type.shape)}).shape;
  const auto pack = [](std::span<const TensorView> values, const TensorView& packed) {
    const TensorView source = as_matrices(values[0]);
    std::fill_n(packed.as<float>(), packed.size(), 0.0F);
    copy_elements(source,
                  {packed.data, source.type, source.shape, {source.shape[2], packed.shape[1], 1}});
  };
  return {
      "filters by tap", ElementType::float32, {shape[1], round_up(shape[0] * shape[2], 4)}, pack};
}

class DepthwiseKernel final : public plan::Kernel {
 public:
  explicit DepthwiseKernel(const Request& request)
      : architecture_(request.device.architecture),
        windows_(request.node.as<ir::Conv>()->windows),
        epilogue_(request),
        weights_(request.packed(1, by_tap(request.operand(1)))),
        routine_("depthwise", epilogue_.preamble) {}

  std::string name() const override { return "depthwise"; }
  std::string settings() const override { return epilogue_.text; }
  double operations(const Launch& launch) const override { return operations_of(launch); }

  void run(const Launch& launch) const override {
    if (launch.results[0].size() == 0) return;
    const Dims weights = as_matrices(launch.operands[1]).shape;
    const Stack stack(result_by_groups(launch, 1));
    ProductArguments arguments = describe(launch, windows_, stack, 1);
    const int64_t pixels = arguments.shape.rows;
    const int64_t quads = ceil_divide(arguments.shape.columns, 4);

    const ir::Window& window = windows_.back();
    Slide& along = arguments.slides[windows_.size() - 1];
    const bool takes_lines = window.dilation == 1 && window.taps <= most_line_taps;
    const bool takes_runs =
        takes_lines && window.stride <= most_line_stride &&
        pixels * quads / short_run >= fewest_runs_a_processor * architecture_.processors;
    const int64_t line_taps = takes_lines ? window.taps : 1;
    // Wide windows share more, and a line's runs are made equally long.
    const int64_t longest = window.taps > 3 && window.stride == 1 ? long_run : short_run;
    const int64_t run =
        takes_runs ? ceil_divide(along.outputs.value, ceil_divide(along.outputs.value, longest))
                   : 1;
    along.taps = divisor(window.taps / line_taps);
    arguments.depth = kernel_count(weights[1] / line_taps);
    arguments.b.data = weights_->data();
    arguments.b.row_stride = 4 * quads;

    const int64_t runs = ceil_divide(along.outputs.value, run);
    const int64_t lines = pixels / along.outputs.value;
    const int64_t far_quads = ceil_divide(quads, patch_quads);
    const int64_t near_quads = std::min(quads, patch_quads);
    const int64_t near_lines = ceil_divide(lines, ceil_divide(lines, patch_lines));
    routine_.launch(
        launch,
        {{"spatial_rank", windows_.size()},
         {"run", run},
         {"line_taps", line_taps},
         {"line_stride", takes_runs ? window.stride : 1},
         {"a_has_quads", arguments.a.has_quads && weights[2] == 1},
         {"stack_rank", 0},
         {"extra_count", epilogue_.extra_count}},
        quad_grid(round_up(lines, near_lines) * runs * far_quads * near_quads),
        DepthwiseArguments{arguments, divisor(weights[2]), divisor(near_quads), divisor(near_lines),
                           divisor(far_quads), divisor(runs), kernel_count(lines)});
  }

 private:
  Architecture architecture_;
  std::vector<ir::Window> windows_;
  Epilogue epilogue_;
  prepare::Object weights_;
  Routine routine_;
};

bool is_depthwise(const Request& request) {
  if (!has_constant_weights(request) || request.node.as<ir::Conv>()->windows.empty()) return false;
  const Dims shape = ir::evaluate(request.operand(1).type.shape);
  const int64_t taps = element_count(axes_of(shape, 1, shape.size() - 2));
  // The depthwise kernel sums a window in one accumulator, which would drift over more taps.
  constexpr int64_t most_taps = 1024;
  return shape[shape.size() - 2] == 1 && taps <= most_taps &&
         std::min(taps, shape.back()) < least_product_side;
}

bool is_pointwise(const Request& request) {
  const std::vector<ir::Window>& windows = request.node.as<ir::Conv>()->windows;
  for (size_t i = 0; i < windows.size(); ++i) {
    if (windows[i].taps != 1 || windows[i].stride != 1 || windows[i].padding != 0 ||
        request.operand(0).type.shape[i + 1] != request.node.type.shape[i + 1])
      return false;
  }
  return true;
}

}  // namespace

bool has_conv_kernel(const ir::Node& node) {
  const auto* conv = node.as<ir::Conv>();
  return conv != nullptr && ir::widened(node.type.element) == ElementType::float32 &&
         conv->windows.size() <= most_spatial_axes;
}

std::optional<Choice> choose_conv(const Request& request) {
  if (!has_conv_kernel(request.node)) return std::nullopt;
  const ir::Size& channels = request.operand(0).type.shape.back();
  const bool is_thin =
      channels.is_constant() && channels.constant_term() < fewest_adjacent_channels;
  Choice choice{nullptr,
                product_layouts(request, is_thin ? Layout::any : Layout::unit, Layout::contiguous),
                Layout::rows};
  if (is_depthwise(request)) {
    choice.kernel = std::make_unique<DepthwiseKernel>(request);
    return choice;
  }
  std::vector<ir::Window> windows = request.node.as<ir::Conv>()->windows;
  if (is_pointwise(request)) {
    windows.clear();
    choice.operands[0] = Layout::rows;
  }
  auto kernel = std::make_unique<ConvKernel>(request, std::move(windows));
  choice.follower = kernel->multiplier().follower();
  choice.kernel = std::move(kernel);
  return choice;
}

}  // namespace tenon::cuda
