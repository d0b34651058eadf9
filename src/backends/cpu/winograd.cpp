// 3x3 convolution by Winograd's F(4x4, 3x3): each 4x4 tile of outputs takes 36 products of channels
// in place of 144. It spreads rounding errors, large values and NaN over a tile, so it runs only
// for a caller who accepts that.
#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/panels.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t points = 36;
// With fewer channels the transforms cost more than the products save.
constexpr int64_t fewest_channels = 16;
// The transformed weights are four times the size, and each tile must read them all. They pay for
// that memory only where they serve enough tiles.
constexpr int64_t most_weights_per_tile = 4096;
constexpr int64_t assumed_tiles = 8;
// A block of transformed tiles stays within this share of the second-level cache.
constexpr int64_t block_bytes = 224 * 1024;

/// The values of g0 + g1 x + g2 x^2 at the six points, each divided by its interpolation constant.
std::array<double, 6> transform_taps(double g0, double g1, double g2) {
  const auto at = [&](double x, double other) {
    return (g0 + g1 * x + g2 * x * x) / (2 * x * x * (x * x - other * other));
  };
  return {g0,
          at(winograd_near, winograd_far),
          at(-winograd_near, winograd_far),
          at(winograd_far, winograd_near),
          at(-winograd_far, winograd_near),
          g2};
}

/// weights[1, 3, 3, channels, filters] as 36 packed matrices.
void pack_weights(std::span<const TensorView> values, const TensorView& packed, int64_t lanes) {
  const TensorView& weights = values[0];
  const int64_t channels = weights.shape[3];
  const int64_t filters = weights.shape[4];
  const int64_t width = packed.shape.back();
  std::fill_n(packed.as<float>(), packed.size(), 0.0F);
  const Dims& strides = packed.strides;
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t f = 0; f < filters; ++f) {
      const Rows<const float> taps{weights.as<float>() + c * filters + f, channels * filters};
      std::array<std::array<double, 6>, 3> rows{};
      for (int64_t y = 0; y < 3; ++y)
        rows[y] = transform_taps(*taps[3 * y], *taps[3 * y + 1], *taps[3 * y + 2]);
      const int64_t own_width = std::min(width, round_up(filters, lanes) - f / width * width);
      float* target = packed.as<float>() + f / width * strides[1] + c * own_width + f % width;
      for (int64_t x = 0; x < 6; ++x) {
        const std::array<double, 6> column = transform_taps(rows[0][x], rows[1][x], rows[2][x]);
        for (int64_t y = 0; y < 6; ++y)
          target[(6 * y + x) * strides[0]] = static_cast<float>(column[y]);
      }
    }
  }
}

prepare::Packing transformed(const Dims& weights, const DenseRoutines<float>& routines) {
  const int64_t width = routines.panel_width;
  return {formatted("compact winograd at {} and {}", winograd_near, winograd_far),
          ElementType::float32,
          {points, ceil_divide(weights[4], width), weights[3], width},
          [&routines](std::span<const TensorView> values, const TensorView& packed) {
            pack_weights(values, packed, routines.lanes);
          }};
}

class WinogradKernel final : public plan::Kernel {
 public:
  explicit WinogradKernel(const Request& request)
      : isa_(request.isa),
        windows_(request.node.as<ir::Conv>()->windows),
        epilogue_(request, isa_.f32),
        weights_(request.packed(
            1, transformed(ir::evaluate(request.operand(1).type.shape), isa_.f32))) {}

  std::string name() const override { return "winograd"; }
  std::string settings() const override { return epilogue_.text(); }
  double operations(const Launch& launch) const override {
    return 18.0 * static_cast<double>(launch.results[0].size() * launch.operands[0].shape[3]);
  }

  void run(const Launch& launch) const override {
    const Run run(*this, launch);
    const int64_t tiles = run.result.shape[0] * run.down * run.across;
    const int64_t tile_size = run.input_stride + run.output_stride;
    // Weights that do not fit in the cache are read again for each block, so blocks are then long.
    const bool weights_stay = static_cast<int64_t>(weights_->byte_size()) <= block_bytes;
    const int64_t fitting =
        block_bytes / (points * tile_size * static_cast<int64_t>(sizeof(float)));
    const int64_t block =
        block_size(tiles, std::max<int64_t>(fitting, weights_stay ? 12 : 36), product_rows);
    const int64_t blocks = ceil_divide(tiles, block);
    const bool shares_blocks = blocks >= 4 * launch.workers.count();
    // One extra line between the points' matrices keeps them from sharing a set of the cache.
    const int64_t point_stride = (block * tile_size) | 16;
    const PerWorker<float> memory(launch.scratch, shares_blocks ? launch.workers.count() : 1,
                                  points * point_stride);

    Workers alone(1);
    (shares_blocks ? launch.workers : alone).parallel_for(blocks, [&](int64_t number, int worker) {
      const int64_t first = number * block;
      run.convolve(first, std::min(block, tiles - first), {memory[worker], point_stride},
                   shares_blocks ? alone : launch.workers);
    });
  }

 private:
  struct Run {
    Run(const WinogradKernel& owner, const Launch& launch)
        : kernel(owner),
          image(launch.operands[0]),
          result(launch.results[0]),
          bias(launch.operands[2].as<float>()),
          epilogue(owner.epilogue_, launch),
          top(owner.windows_[0].padding.evaluate(launch.symbols)),
          left(owner.windows_[1].padding.evaluate(launch.symbols)) {}

    /// `memory` has a row for each point: the tiles' transformed inputs, and then their products.
    void convolve(int64_t first, int64_t count, Rows<float> memory, Workers& workers) const {
      const Rows<float> products = memory.from(0, count * input_stride);
      for_each_item(workers, count, 16.0 * static_cast<double>(channels),
                    [&](int64_t i, int /*worker*/) {
                      transform_input(first + i, memory.from(0, i * input_stride));
                    });
      for_each_item(workers, points, static_cast<double>(count * channels * filters) / 16,
                    [&](int64_t point, int /*worker*/) {
                      multiply<float>(kernel.isa_.f32,
                                      {.rows = count,
                                       .columns = round_up(filters, kernel.isa_.f32.lanes),
                                       .depth = channels,
                                       .a = {memory[point], input_stride},
                                       .panels = panels_of<float>(*kernel.weights_, point),
                                       .c = {products[point], output_stride}});
                    });
      for_each_item(workers, count, 16.0 * static_cast<double>(filters),
                    [&](int64_t i, int /*worker*/) {
                      transform_output(first + i, products.from(0, i * output_stride));
                    });
    }

    void transform_input(int64_t tile, Rows<float> target) const {
      const int64_t y = tile / across % down * 4 - top;
      const int64_t x = tile % across * 4 - left;
      const auto inside = [](int64_t position) {
        return static_cast<int>(std::clamp<int64_t>(position, 0, 6));
      };
      Patch<const float> patch{nullptr,
                               image.strides[1],
                               image.strides[2],
                               inside(-y),
                               inside(image.shape[1] - y),
                               inside(-x),
                               inside(image.shape[2] - x)};
      patch.origin = image.as<float>() + tile / across / down * image.strides[0] +
                     (y + patch.top) * patch.row_stride + (x + patch.left) * patch.pixel_stride;
      kernel.isa_.graph.winograd_input(patch, target, channels);
    }

    void transform_output(int64_t tile, Rows<const float> source) const {
      const int64_t height = result.shape[1];
      const int64_t width = result.shape[2];
      const int64_t y = tile / across % down * 4;
      const int64_t x = tile % across * 4;
      const int64_t pixel = (tile / across / down * height + y) * width + x;
      const Rows<float> pixels = rows_of<float>(result);
      const Patch<float> patch{pixels[pixel],
                               width * pixels.stride,
                               pixels.stride,
                               0,
                               static_cast<int>(std::min<int64_t>(4, height - y)),
                               0,
                               static_cast<int>(std::min<int64_t>(4, width - x))};
      kernel.isa_.graph.winograd_output(source, bias, patch, filters, epilogue.finish(pixel, 0),
                                        width);
      for (int row = 0; row < patch.bottom; ++row)
        epilogue.complete(pixel + row * width, 0, patch.right, filters);
    }

    const WinogradKernel& kernel;
    const TensorView& image;
    const TensorView& result;
    const float* bias;
    Epilogue<float>::Bound epilogue;
    int64_t top;
    int64_t left;
    int64_t channels = image.shape[3];
    int64_t filters = result.shape[3];
    int64_t input_stride = round_up(channels, 16);
    int64_t output_stride = round_up(filters, 16);
    int64_t down = ceil_divide(result.shape[1], 4);
    int64_t across = ceil_divide(result.shape[2], 4);
  };

  const Isa& isa_;
  std::vector<ir::Window> windows_;
  Epilogue<float> epilogue_;
  prepare::Object weights_;
};

}  // namespace

std::optional<Choice> choose_winograd(const Request& request) {
  const auto* conv = request.node.as<ir::Conv>();
  const auto is_plain = [](const ir::Window& window) {
    return window.taps == 3 && window.stride == 1 && window.dilation == 1;
  };
  if (!request.allows_winograd || conv == nullptr || request.type() != ElementType::float32 ||
      conv->windows.size() != 2 || !std::ranges::all_of(conv->windows, is_plain))
    return std::nullopt;
  const Dims weights = ir::evaluate(request.operand(1).type.shape);
  const ir::Shape& shape = request.node.type.shape;
  const ir::Size tiles = ceil_divide(shape[1], ir::Size(4)) * ceil_divide(shape[2], ir::Size(4));
  const int64_t tile_count = tiles.is_constant() ? tiles.constant_term() : assumed_tiles;
  if (weights[0] != 1 || std::min(weights[3], weights[4]) < fewest_channels || tile_count < 4 ||
      weights[3] * weights[4] / tile_count > most_weights_per_tile) {
    return std::nullopt;
  }
  return Choice{std::make_unique<WinogradKernel>(request),
                with_epilogue_layouts({Layout::unit, Layout::absorbed, Layout::unit}, request.node),
                Layout::rows};
}

}  // namespace tenon::cpu
