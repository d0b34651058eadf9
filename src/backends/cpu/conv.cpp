// Convolution as a product whose rows are pixels. A 1x1 convolution reads the image as it is; any
// other reads it through a table of pointers, one for each pixel and tap, made a block at a time.
#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/weight_panels.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

// With fewer channels than this, the taps along a row are read as one contiguous piece. The pixels
// at a row's ends must then be copied. That costs less in a wide row, so there the limit is higher.
constexpr int64_t fewest_channels_a_piece = 32;
constexpr int64_t fewest_channels_in_wide_rows = 96;
constexpr int64_t wide_row = 32;

/// Where the taps of each output pixel are in the image, for one launch.
template <class T>
class TapTable {
 public:
  TapTable(const Launch& launch, const std::vector<ir::Window>& windows, int64_t channels)
      : image_(launch.operands[0]),
        windows_(windows),
        channels_(channels),
        last_(windows.size()),
        outputs_(axes_of(launch.results[0].shape, 0, last_ + 1)) {
    for (const ir::Window& window : windows) {
      paddings_.push_back(window.padding.evaluate(launch.symbols));
      taps_.push_back(window.taps);
    }
    const bool is_dense = windows.back().dilation == 1 && image_.strides[last_] == channels;
    const bool is_wide = outputs_.back() >= wide_row;
    if (is_dense && channels < (is_wide ? fewest_channels_in_wide_rows : fewest_channels_a_piece))
      merged_ = std::exchange(taps_.back(), 1);
  }

  int64_t piece_count() const { return element_count(taps_); }
  int64_t piece_depth() const { return merged_ * channels_; }
  /// Room for the zeros that stand for padding, and for merged pieces that are partly padding.
  int64_t spare_size(int64_t pixels) const {
    return piece_depth() * (1 + (merged_ > 1 ? pixels * piece_count() : 0));
  }

  /// Fills table[piece][i] for the pixels first + i, reading from channel `channel` on.
  void fill(int64_t first, int64_t count, int64_t channel, Rows<const T*> table, T* spare) const {
    const T* zeros = spare;
    spare = std::fill_n(spare, piece_depth(), T(0));
    const int64_t pieces = piece_count();
    for (int64_t done = 0; done < count;) {
      const int64_t x = (first + done) % outputs_.back();
      const int64_t run = std::min(count - done, outputs_.back() - x);
      for (int64_t piece = 0; piece < pieces;) {
        const T* line = line_of((first + done) / outputs_.back(), piece / taps_.back());
        for (int64_t tap = 0; tap < taps_.back(); ++tap, ++piece) {
          if (line == nullptr) {
            std::fill_n(table[piece] + done, run, zeros);
          } else {
            fill_run(line + channel, x, run, tap, table[piece] + done, zeros, spare);
          }
        }
      }
      done += run;
    }
  }

 private:
  /// The input row that an output row reads at a tap of the outer axes, or null in the padding.
  const T* line_of(int64_t output_row, int64_t tap) const {
    const T* line = image_.as<T>();
    for (size_t axis = last_ - 1; axis > 0; --axis) {
      const ir::Window& window = windows_[axis - 1];
      const int64_t position = output_row % outputs_[axis] * window.stride +
                               tap % window.taps * window.dilation - paddings_[axis - 1];
      if (position < 0 || position >= image_.shape[axis]) return nullptr;
      line += position * image_.strides[axis];
      output_row /= outputs_[axis];
      tap /= window.taps;
    }
    return line + output_row * image_.strides[0];
  }

  void fill_run(const T* line, int64_t x, int64_t run, int64_t tap, const T** entries,
                const T* zeros, T*& spare) const {
    const int64_t stride = windows_.back().stride;
    const int64_t width = image_.shape[last_];
    const int64_t pixel_stride = image_.strides[last_];
    int64_t position = x * stride + tap * windows_.back().dilation - paddings_.back();
    const int64_t last_inside = width - merged_;
    for (int64_t i = 0; i < run; ++i, position += stride) {
      for (; position >= 0 && position <= last_inside; position += stride) {
        entries[i] = line + position * pixel_stride;
        if (++i == run) return;
      }
      const int64_t begin = std::max<int64_t>(position, 0);
      const int64_t end = std::min(position + merged_, width);
      entries[i] = begin < end ? spare : zeros;
      if (begin >= end) continue;
      std::fill_n(spare, piece_depth(), T(0));
      copy_few(line + begin * channels_, spare + (begin - position) * channels_,
               (end - begin) * channels_);
      spare += piece_depth();
    }
  }

  const TensorView& image_;
  const std::vector<ir::Window>& windows_;
  int64_t channels_;
  size_t last_;   // The image's last spatial axis.
  Dims outputs_;  // The result's shape without its channels.
  Dims paddings_;
  Dims taps_;
  int64_t merged_ = 1;
};

template <class T>
class ConvKernel final : public plan::Kernel {
 public:
  ConvKernel(const Request& request, bool is_pointwise)
      : routines_(request.isa.dense<T>()),
        windows_(request.node.as<ir::Conv>()->windows),
        is_pointwise_(is_pointwise),
        shape_(ir::evaluate(request.operand(1).type.shape)),
        depth_(element_count(shape_) / shape_[0] / shape_.back()),
        epilogue_(request, routines_),
        weights_(request, shape_[0], depth_) {}

  std::string name() const override { return is_pointwise_ ? "pointwise" : "conv"; }
  std::string settings() const override { return epilogue_.text(); }
  double operations(const Launch& launch) const override {
    return 2.0 * static_cast<double>(launch.results[0].size() * depth_);
  }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    const int64_t channels = shape_[shape_.size() - 2];
    const int64_t filters = shape_.back();
    const int64_t pixels = result.size() / result.shape.back();
    const Blocking blocking({shape_[0], pixels, filters, depth_, routines_.panel_width, sizeof(T),
                             false, weights_.is_narrow()},
                            launch.workers);
    const typename Epilogue<T>::Bound epilogue(epilogue_, launch);

    const TapTable<T> taps(launch, windows_, channels);
    const int64_t entries = is_pointwise_ ? 0 : taps.piece_count() * blocking.height();
    // A worker has what the weights need, then the table, and then its spare pieces.
    const int64_t table_start = weights_.work_size(blocking.width());
    const PerWorker<T> work(launch.scratch, launch.workers.count(),
                            table_start + 2 * entries + taps.spare_size(blocking.height()));
    weights_.start(work, launch.workers.count());

    blocking.for_each(launch.workers, [&](const Blocking::Block& block, int worker) {
      const int64_t filter = block.matrix * filters + block.column;
      ProductCall<T> call{.rows = block.rows, .columns = block.columns, .depth = depth_};
      if (is_pointwise_) {
        call.a = rows_of<T>(launch.operands[0]).from(block.row, block.matrix * channels);
      } else {
        const Rows<const T*> table{reinterpret_cast<const T**>(work[worker] + table_start),
                                   blocking.height()};
        taps.fill(block.row, block.rows, block.matrix * channels, table,
                  reinterpret_cast<T*>(table.data + entries));
        call.pieces = table;
        call.piece_count = static_cast<int>(taps.piece_count());
        call.depth = taps.piece_depth();
      }
      call.bias = {launch.operands[2].as<T>() + filter, 0};
      call.c = rows_of<T>(result).from(block.row, filter);
      call.finish = epilogue.finish(block.row, filter);
      weights_.multiply(call, block, work[worker]);
      epilogue.complete(block.row, filter, block.rows, block.columns);
    });
  }

 private:
  const DenseRoutines<T>& routines_;
  std::vector<ir::Window> windows_;
  bool is_pointwise_;
  Dims shape_;  // Of the weights.
  int64_t depth_;
  Epilogue<T> epilogue_;
  WeightPanels<T> weights_;
};

}  // namespace

std::optional<Choice> choose_conv(const Request& request) {
  const auto* conv = request.node.as<ir::Conv>();
  if (conv == nullptr) return std::nullopt;
  bool is_pointwise = true;
  for (size_t i = 0; i < conv->windows.size(); ++i) {
    const ir::Window& window = conv->windows[i];
    is_pointwise = is_pointwise && window.taps == 1 && window.stride == 1 && window.padding == 0 &&
                   request.operand(0).type.shape[i + 1] == request.node.type.shape[i + 1];
  }
  return Choice{float_kernel<ConvKernel>(request.type(), request, is_pointwise),
                with_epilogue_layouts(
                    {is_pointwise ? Layout::rows : Layout::unit, Layout::absorbed, Layout::unit},
                    request.node),
                Layout::rows};
}

}  // namespace tenon::cpu
