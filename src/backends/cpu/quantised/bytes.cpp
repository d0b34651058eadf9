// Tables and pools of bytes.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"

namespace tenon::cpu {
namespace {

class TranslateKernel final : public plan::Kernel {
 public:
  explicit TranslateKernel(const ByteRoutines& routines) : routines_(routines) {}

  std::string name() const override { return "translate"; }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    const Rows<std::uint8_t> x = rows_of<std::uint8_t>(launch.operands[0]);
    const Rows<std::uint8_t> y = rows_of<std::uint8_t>(result);
    const bool is_one_row = result.is_contiguous() && launch.operands[0].is_contiguous();
    const int64_t columns = is_one_row ? result.size() : result.shape.back();
    for_each_range(launch.workers, result.size(), 0.25,
                   [&](int64_t first, int64_t last, int /*worker*/) {
                     for (int64_t row = first / columns, column = first % columns; first < last;
                          ++row, column = 0) {
                       const int64_t count = std::min(columns - column, last - first);
                       routines_.translate(x[row] + column, y[row] + column, count,
                                           launch.operands[1].as<std::uint8_t>());
                       first += count;
                     }
                   });
  }

 private:
  const ByteRoutines& routines_;
};

/// The taps of one output's window that fall on an axis of the image.
struct TapsInside {
  TapsInside(const ir::Window& window, int64_t padding, int64_t output, int64_t size) {
    const int64_t start = output * window.stride - padding;
    const auto taps_before = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position - start, 0);
      return std::min(window.dilation == 1 ? distance : ceil_divide(distance, window.dilation),
                      window.taps);
    };
    count = taps_before(size) - taps_before(0);
    first = count == 0 ? 0 : start + taps_before(0) * window.dilation;
  }

  int64_t first;
  int64_t count;
};

class BytePoolKernel final : public plan::Kernel {
 public:
  BytePoolKernel(const ByteRoutines& routines, const ir::BytePool& pool)
      : routines_(routines),
        down_(pool.windows.size() == 2 ? pool.windows[0] : ir::Window{}),
        along_(pool.windows.back()),
        zero_(pool.zero) {}

  std::string name() const override { return "byte_pool"; }
  double operations(const Launch& launch) const override {
    return static_cast<double>(launch.results[0].size() * down_.taps * along_.taps);
  }

  void run(const Launch& launch) const override {
    const TensorView& image = launch.operands[0];
    const TensorView& result = launch.results[0];
    const size_t x = image.rank() - 2;
    const int64_t lines = x == 1 ? 1 : result.shape[1];
    const int64_t width = result.shape[x];
    const int64_t top = down_.padding.evaluate(launch.symbols);
    const int64_t left = along_.padding.evaluate(launch.symbols);
    const int64_t stride = row_stride(result);
    const double cost =
        20 + operations(launch) / static_cast<double>(result.shape[0] * lines * width * 16);
    for_each_range(
        launch.workers, result.shape[0] * lines * width, cost,
        [&](int64_t pixel, int64_t last, int /*worker*/) {
          for (int64_t line = pixel / width; pixel < last; ++line) {
            const TapsInside down(down_, top, line % lines, x == 1 ? 1 : image.shape[1]);
            const std::uint8_t* first = image.as<std::uint8_t>() + line / lines * image.strides[0] +
                                        down.first * image.strides[1];
            for (; pixel < std::min(last, (line + 1) * width); ++pixel) {
              const TapsInside along(along_, left, pixel - line * width, image.shape[x]);
              const ByteWindow window{
                  {first + along.first * image.strides[x], down_.dilation * image.strides[1]},
                  down.count,
                  along.count,
                  along_.dilation * image.strides[x],
                  image.shape.back()};
              if (result.type == ElementType::uint8) {
                routines_.maximum_pool(window, result.as<std::uint8_t>() + pixel * stride);
              } else {
                routines_.sum_pool(window, zero_, result.as<float>() + pixel * stride);
              }
            }
          }
        });
  }

 private:
  const ByteRoutines& routines_;
  ir::Window down_;
  ir::Window along_;
  int zero_;
};

}  // namespace

std::optional<Choice> choose_translate(const Request& request) {
  if (!request.node.is<ir::Translate>()) return std::nullopt;
  return Choice{std::make_unique<TranslateKernel>(request.isa.bytes),
                {Layout::rows, Layout::unit},
                Layout::rows};
}

std::optional<Choice> choose_byte_pool(const Request& request) {
  const auto* pool = request.node.as<ir::BytePool>();
  if (pool == nullptr) return std::nullopt;
  return Choice{
      std::make_unique<BytePoolKernel>(request.isa.bytes, *pool), {Layout::unit}, Layout::rows};
}

}  // namespace tenon::cpu
