// Depthwise convolution of bytes, in one or two dimensions. A lane has one channel, so the terms of
// a word are neighbouring taps. Those words are made for one small rectangle of the image at a
// time.
#include "backends/cpu/quantised/requantisation.hpp"
#include "backends/cpu/work.hpp"
#include "ir/printer.hpp"

namespace tenon::cpu {
namespace {

// The words of a rectangle stay in the first-level cache.
constexpr int64_t rectangle_bytes = 28 * 1024;
// The channels of a task fill whole cache lines.
constexpr int64_t task_channels = 64;

int64_t reach_of(const ir::Window& window, int64_t outputs, int64_t last_tap) {
  return (outputs - 1) * window.stride + last_tap * window.dilation + 1;
}

class IntegerDepthwiseKernel final : public plan::Kernel {
 public:
  explicit IntegerDepthwiseKernel(const Request& request)
      : routines_(request.isa.bytes),
        conv_(*request.node.as<ir::IntegerConv>()),
        down_(conv_.windows.size() == 2 ? conv_.windows[0] : ir::Window{}),
        along_(conv_.windows.back()),
        channels_(request.node.type.shape.back().constant_term()),
        row_words_(ceil_divide(along_.taps, routines_.word_terms)),
        channel_bytes_(down_.taps * row_words_ * routines_.word_terms) {
    const auto pack = [&routines = routines_, width = along_.taps, height = down_.taps,
                       row_words = row_words_, zeros_start = zeros_start()](
                          std::span<const TensorView> values, const TensorView& packed) {
      const FilterTables tables = FilterTables::start(packed, values[1]);
      const TensorView& weights = values[0];
      const int terms = routines.word_terms;
      for (int64_t c = 0; c < weights.shape[0]; ++c) {
        for (int64_t tap = 0; tap < height * width; ++tap) {
          const auto [y, x] = std::pair(tap / width, tap % width);
          const std::uint8_t code =
              weights.as<std::uint8_t>()[c * weights.strides[0] + y * weights.strides[1] +
                                         x * weights.strides[weights.rank() - 3]];
          const int weight =
              weights.type == ElementType::uint8 ? code - 128 : static_cast<std::int8_t>(code);
          const int64_t word = (c / routines.lanes * height + y) * row_words + x / terms;
          std::byte* place =
              tables.codes + (word * routines.lanes + c % routines.lanes) * terms + x % terms;
          place[0] = static_cast<std::byte>(weight);
          place[zeros_start] = static_cast<std::byte>(tables.zeros[c]);
          tables.sums[c] += weight - tables.zeros[c];
        }
      }
    };
    weights_ = packed_filters(request, "words of taps", 2 * zeros_start(), pack);
  }

  std::string name() const override { return "integer_depthwise"; }
  std::string settings() const override { return to_string(ir::Primitive(conv_)); }
  double operations(const Launch& launch) const override {
    return 2.0 * static_cast<double>(launch.results[0].size() * down_.taps * along_.taps);
  }

  void run(const Launch& launch) const override {
    const TensorView& image = launch.operands[0];
    const TensorView& result = launch.results[0];
    const size_t x = image.rank() - 2;
    const int64_t output_height = x == 1 ? 1 : result.shape[1];
    const int64_t output_width = result.shape[x];
    const int64_t last_word = (row_words_ - 1) * routines_.word_terms;
    const int64_t width =
        block_size(output_width, along_.stride == 1 ? 32 : 16, DepthwiseTile::group);
    const int64_t stride = reach_of(along_, width, last_word) * routines_.lanes;
    const int64_t lines = rectangle_bytes / (4 * stride) - (down_.taps - 1) * down_.dilation;
    const int64_t height = block_size(output_height, std::max<int64_t>(lines / down_.stride, 7), 1);

    const int64_t tap_count = down_.taps * row_words_;
    const PerWorker<std::int32_t> words(launch.scratch, launch.workers.count(),
                                        reach_of(down_, height, down_.taps - 1) * stride,
                                        8 * tap_count);
    const std::span taps(reinterpret_cast<int64_t*>(words.shared()), tap_count);
    for (int64_t i = 0; i < tap_count; ++i)
      taps[i] = i / row_words_ * down_.dilation * stride +
                i % row_words_ * routines_.word_terms * along_.dilation * routines_.lanes;

    const FilterTables filters(weights_->view(), channels_);
    const BoundStages stages(routines_, conv_, launch, filters);
    const int64_t top_padding = down_.padding.evaluate(launch.symbols);
    const int64_t left_padding = along_.padding.evaluate(launch.symbols);
    const int64_t across = ceil_divide(output_width, width);
    const int64_t bands = ceil_divide(output_height, height);
    const int64_t span = launch.workers.count() == 1
                             ? channels_
                             : task_channels * ceil_divide(channels_, 4 * task_channels);
    const int64_t shares = ceil_divide(channels_, span);
    const double cost = static_cast<double>(height * width * span * (tap_count + 12)) / 32;
    for_each_item(
        launch.workers, result.shape[0] * bands * across * shares, cost,
        [&](int64_t task, int worker) {
          const int64_t first = task % shares * span;
          const int64_t end = std::min(first + span, channels_);
          const int64_t left = task / shares % across * width;
          const int64_t top = task / shares / across % bands * height;
          const int64_t sample = task / shares / across / bands;
          const int64_t rows = std::min(height, output_height - top);
          const int64_t columns = std::min(width, output_width - left);
          DepthwiseTile tile{
              .down = {rows, down_.stride, top * down_.stride - top_padding,
                       reach_of(down_, rows, down_.taps - 1), x == 1 ? 1 : image.shape[1],
                       image.strides[1]},
              .along = {columns, along_.stride, left * along_.stride - left_padding,
                        reach_of(along_, columns, last_word), image.shape[x], image.strides[x]},
              .dilation = along_.dilation,
              .x_zero = *launch.operands[3].as<std::uint8_t>(),
              .words = {words[worker], stride},
              .taps = taps,
              .row = (sample * output_height + top) * output_width + left,
              .rows_a_line = output_width};
          for (tile.filter = first; tile.filter < end; tile.filter += routines_.lanes) {
            tile.image = image.as<std::uint8_t>() + sample * image.strides[0] + tile.filter;
            tile.channels = static_cast<int>(std::min<int64_t>(routines_.lanes, end - tile.filter));
            tile.weights = filters.codes + tile.filter * channel_bytes_;
            tile.weight_zeros = filters.has_zeros != 0 ? tile.weights + zeros_start() : nullptr;
            routines_.depthwise(tile, stages.call());
          }
          for (int64_t y = 0; y < rows; ++y)
            stages.complete(tile.row + y * output_width, first, columns, end - first);
        });
  }

 private:
  /// The weights are followed by as many copies of their zero points.
  int64_t zeros_start() const { return round_up(channels_, routines_.lanes) * channel_bytes_; }

  const ByteRoutines& routines_;
  ir::IntegerConv conv_;
  ir::Window down_;
  ir::Window along_;
  int64_t channels_;
  int64_t row_words_;
  int64_t channel_bytes_;
  prepare::Object weights_;
};

}  // namespace

std::optional<Choice> choose_integer_depthwise(const Request& request) {
  const auto* conv = request.node.as<ir::IntegerConv>();
  if (conv == nullptr || conv->windows.empty() || conv->windows.size() > 2) return std::nullopt;
  const ir::Shape& weights = request.operand(1).type.shape;
  const auto is_dense = [](const ir::Window& window) { return window.stride <= 4; };
  if (weights.back() != 1 || weights[weights.size() - 2] != 1 ||
      !std::ranges::all_of(conv->windows, is_dense))
    return std::nullopt;
  return Choice{std::make_unique<IntegerDepthwiseKernel>(request), integer_layouts(request.node),
                Layout::rows};
}

}  // namespace tenon::cpu
