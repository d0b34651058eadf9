// Products and convolutions of bytes. Each output pixel is a row, whose taps are at the same
// distances from its first one. For that, an image that needs padding is first copied into a padded
// one.
#include "backends/cpu/panels.hpp"
#include "backends/cpu/quantised/requantisation.hpp"
#include "base/vector_loop.hpp"
#include "ir/printer.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

/// How the weights [groups, taps..., channels, filters] are cut into pieces and panels.
struct BytePanels {
  BytePanels(const ByteRoutines& routines, const std::vector<ir::Window>& windows,
             const Dims& weights)
      : routines(routines),
        groups(weights[0]),
        channels(weights[weights.size() - 2]),
        filters(weights.back()),
        taps(axes_of(weights, 1, weights.size() - 2)) {
    // The taps along a row are one piece, where their channels follow one another.
    if (groups == 1 && !windows.empty() && windows.back().dilation == 1)
      merged = std::exchange(taps.back(), 1);
    piece_words = ceil_divide(merged * channels, routines.word_terms);
  }

  int64_t words() const { return element_count(taps) * piece_words; }
  int64_t column_bytes() const { return words() * routines.word_terms; }
  /// One vector of ones, which sums a row of x, comes before the groups.
  int64_t group_start(int64_t group) const {
    return column_bytes() * (routines.lanes + group * round_up(filters, routines.lanes));
  }

  template <class Word>
  void pack(const TensorView& weights, const FilterTables& tables) const {
    const size_t last = weights.rank() - 1;
    std::vector<int64_t> offsets;
    for (const int64_t offset :
         plan::offsets_of(axes_of(weights.shape, 1, last), axes_of(weights.strides, 1, last))) {
      offsets.push_back(offset);
      const int64_t length = piece_words * routines.word_terms;
      if (std::ssize(offsets) % length == merged * channels)
        offsets.resize(round_up(std::ssize(offsets), length), plan::CodePlaces::padding);
    }
    const std::uint8_t one = 1;
    std::vector<int64_t> to_one = offsets;
    std::ranges::replace_if(
        to_one, [](int64_t offset) { return offset != plan::CodePlaces::padding; }, 0);
    plan::CodePlaces{&one, 8, 0, 0, to_one, 0}.pack(
        0, routines.lanes, reinterpret_cast<Word*>(tables.codes), routines.lanes, 1);

    for (int64_t group = 0; group < groups; ++group) {
      const plan::CodePlaces places{
          weights.data,          8,       group * weights.strides[0],
          weights.strides[last], offsets, weights.type == ElementType::uint8 ? 128U : 0};
      for (int64_t left = 0; left < filters; left += routines.panel_width) {
        const int64_t count = std::min<int64_t>(routines.panel_width, filters - left);
        const Rows<Word> panel{
            reinterpret_cast<Word*>(tables.codes + group_start(group)) + left * words(),
            round_up(count, routines.lanes)};
        places.pack(left, count, panel.data, panel.stride, 1);
        for (int64_t k = 0; k < words(); ++k) {
          vector_loop(count,
                      [sums = tables.sums + group * filters + left, row = panel[k]](int64_t n) {
                        std::uint32_t sum = sums[n];
                        for (size_t term = 0; term < sizeof(Word); ++term)
                          sum += static_cast<std::int8_t>(row[n] >> 8 * term);
                        sums[n] = static_cast<std::int32_t>(sum);
                      });
        }
      }
    }
  }

  const ByteRoutines& routines;
  int64_t groups;
  int64_t channels;  ///< This and the next are those of a group.
  int64_t filters;
  Dims taps;  ///< Each starts a piece.
  int64_t merged = 1;
  int64_t piece_words;
};

/// x[n, spatial..., channels] as the terms that the routines read, with all the padding that the
/// windows reach. It is x itself if that will do.
class PaddedImage {
 public:
  PaddedImage(const BytePanels& panels, const std::vector<ir::Window>& windows,
              const Launch& launch, const Dims& outputs)
      : routines_(panels.routines),
        x_(launch.operands[0]),
        zero_(*launch.operands[3].as<std::uint8_t>()) {
    if (windows.empty())
      x_ = {x_.data, x_.type, {outputs[0], x_.shape.back()}, {row_stride(x_), 1}};
    shape_ = x_.shape;
    paddings_ = Dims::filled(shape_.size(), 0);
    is_copy_ = routines_.word_terms != 4 || routines_.term_offset != 0 ||
               panels.merged * panels.channels % 4 != 0 ||
               (panels.merged > 1 && x_.strides[windows.size()] != panels.channels);
    for (size_t axis = 1; const ir::Window& window : windows) {
      paddings_[axis] = window.padding.evaluate(launch.symbols);
      shape_[axis] = (outputs[axis] - 1) * window.stride + (window.taps - 1) * window.dilation + 1;
      is_copy_ = is_copy_ || paddings_[axis] != 0 || shape_[axis] > x_.shape[axis];
      ++axis;
    }
    strides_ = is_copy_ ? row_major_strides(shape_) : x_.strides;
    for (int64_t& stride : strides_) stride *= term_bytes();
  }

  /// The last word of a piece may reach past the image.
  int64_t copy_bytes() const { return is_copy_ ? checked_multiply(shape_[0], strides_[0]) + 4 : 0; }
  const Dims& byte_strides() const { return strides_; }

  const std::byte* terms(Workers& workers, std::byte* copy) const {
    if (!is_copy_) return x_.as<std::byte>();
    const size_t last =
        std::max<size_t>(shape_.size() - 2, 1);  // A line is the axes from this one on.
    const Dims lines = axes_of(shape_, 0, last);
    std::fill_n(copy + copy_bytes() - 4, 4, std::byte());
    for_each_item(workers, element_count(lines), 50 + static_cast<double>(strides_[last - 1]) / 16,
                  [&](int64_t line, int /*worker*/) {
                    std::byte* target = copy + line * strides_[last - 1];
                    const std::uint8_t* source = x_.as<std::uint8_t>();
                    for (size_t axis = last; axis-- > 0; line /= shape_[axis]) {
                      const int64_t position = line % shape_[axis] - paddings_[axis];
                      if (position < 0 || position >= x_.shape[axis])
                        return pad(target, strides_[last - 1]);
                      source += position * x_.strides[axis];
                    }
                    shape_.size() == 2 ? routines_.make_terms(source, target, shape_[1])
                                       : copy_line(source, target, last);
                  });
    return copy;
  }

 private:
  int term_bytes() const { return 4 / routines_.word_terms; }

  void pad(std::byte* target, int64_t bytes) const {
    if (term_bytes() == 1) {
      std::fill_n(target, bytes, static_cast<std::byte>(zero_ - routines_.term_offset));
    } else {
      std::fill_n(reinterpret_cast<std::int16_t*>(target), bytes / 2, zero_);
    }
  }

  void copy_line(const std::uint8_t* source, std::byte* target, size_t axis) const {
    const int64_t begin = std::clamp<int64_t>(paddings_[axis], 0, shape_[axis]);
    const int64_t end = std::clamp(paddings_[axis] + x_.shape[axis], begin, shape_[axis]);
    pad(target, begin * strides_[axis]);
    const int64_t run = x_.strides[axis] == shape_.back() ? end - begin : 1;
    for (int64_t i = begin; i < end; i += run)
      routines_.make_terms(source + (i - paddings_[axis]) * x_.strides[axis],
                           target + i * strides_[axis], run * shape_.back());
    pad(target + end * strides_[axis], (shape_[axis] - end) * strides_[axis]);
  }

  const ByteRoutines& routines_;
  TensorView x_;
  std::uint8_t zero_;
  Dims shape_;
  Dims paddings_;
  Dims strides_;
  bool is_copy_;
};

class IntegerConvKernel final : public plan::Kernel {
 public:
  explicit IntegerConvKernel(const Request& request)
      : conv_(*request.node.as<ir::IntegerConv>()),
        panels_(request.isa.bytes, conv_.windows, ir::evaluate(request.operand(1).type.shape)) {
    weights_ = packed_filters(
        request, formatted("byte panels of {} taps", panels_.merged),
        panels_.group_start(panels_.groups),
        [panels = panels_](std::span<const TensorView> values, const TensorView& packed) {
          const FilterTables tables = FilterTables::start(packed, values[1]);
          panels.routines.word_terms == 4 ? panels.pack<std::uint32_t>(values[0], tables)
                                          : panels.pack<std::uint16_t>(values[0], tables);
        });
  }

  std::string name() const override { return "integer_conv"; }
  std::string settings() const override { return to_string(ir::Primitive(conv_)); }
  double operations(const Launch& launch) const override {
    return 2.0 * static_cast<double>(launch.results[0].size() * depth());
  }

  void run(const Launch& launch) const override {
    const ByteRoutines& routines = panels_.routines;
    const TensorView& result = launch.results[0];
    const int64_t pixels = result.size() / result.shape.back();
    const Dims outputs =
        conv_.windows.empty() ? Dims{pixels} : axes_of(result.shape, 0, result.rank() - 1);
    const PaddedImage image(panels_, conv_.windows, launch, outputs);
    const Blocking blocking(
        {panels_.groups, pixels, panels_.filters, panels_.words(), routines.panel_width, 4},
        launch.workers);

    const int64_t piece_count = element_count(panels_.taps);
    const PerWorker<int64_t> memory(launch.scratch, launch.workers.count(), 2 * blocking.height(),
                                    piece_count * 8 + image.copy_bytes() + 64);
    const std::span pieces(reinterpret_cast<int64_t*>(memory.shared()), piece_count);
    const std::byte* terms =
        image.terms(launch.workers, memory.shared() + round_up(piece_count * 8, 64));
    Dims steps = image.byte_strides();
    Dims tap_steps;
    for (size_t axis = 1; const ir::Window& window : conv_.windows) {
      tap_steps.push_back(steps[axis] * window.dilation);
      steps[axis++] *= window.stride;
    }
    for_each_index<1>(panels_.taps, {&tap_steps},
                      [next = pieces.data()](const auto& at) mutable { *next++ = at[0]; });

    const FilterTables filters(weights_->view(), result.shape.back());
    const BoundStages stages(routines, conv_, launch, filters);
    blocking.for_each(launch.workers, [&](const Blocking::Block& block, int worker) {
      const std::span starts(memory[worker], block.rows);
      fill_starts(outputs, steps, block.row, starts);
      ByteProduct call{.x = terms + block.matrix * panels_.channels * steps.back(),
                       .starts = starts,
                       .pieces = pieces,
                       .piece_words = panels_.piece_words};
      if (filters.has_zeros != 0) {
        call.row_sums = sum_rows(call, filters, stages.call().x_zero,
                                 reinterpret_cast<std::int32_t*>(memory[worker] + block.rows));
        call.weight_zeros = filters.zeros;
      }
      call.panels = {
          filters.codes + panels_.group_start(block.matrix) + block.column * panels_.column_bytes(),
          routines.panel_width * panels_.column_bytes()};
      call.columns = block.columns;
      call.row = block.row;
      call.filter = block.matrix * panels_.filters + block.column;
      routines.product(call, stages.call());
      stages.complete(call.row, call.filter, block.rows, block.columns);
    });
  }

 private:
  int64_t depth() const { return element_count(panels_.taps) * panels_.merged * panels_.channels; }

  static void fill_starts(const Dims& outputs, const Dims& steps, int64_t first,
                          std::span<int64_t> starts) {
    const int64_t step = steps[outputs.size() - 1];
    for (int64_t i = 0; i < std::ssize(starts);) {
      const int64_t end =
          std::min<int64_t>(std::ssize(starts), i + outputs.back() - (first + i) % outputs.back());
      for (int64_t start = offset_at(outputs, steps, first + i); i < end; start += step)
        starts[i++] = start;
    }
  }

  /// The sum of each row's terms less their zero point, as its product with ones.
  const std::int32_t* sum_rows(ByteProduct call, const FilterTables& filters, std::int32_t x_zero,
                               std::int32_t* sums) const {
    const std::int32_t bias = 0;
    const auto ones = static_cast<std::int32_t>(depth());
    call.panels = {filters.codes, 0};
    call.columns = 1;
    panels_.routines.product(call, {.bias = &bias,
                                    .weight_sums = &ones,
                                    .x_zero = x_zero,
                                    .result = sums,
                                    .result_stride = 1});
    return sums;
  }

  ir::IntegerConv conv_;
  BytePanels panels_;
  prepare::Object weights_;
};

}  // namespace

bool has_integer_kernel(const ir::Graph& graph, const ir::Node& node) {
  // The padding of a wider window could take far more memory than the image.
  constexpr int64_t widest = 256;
  const auto is_modest = [](const ir::Window& window) {
    return window.taps <= widest && window.stride <= widest &&
           (window.taps - 1) * window.dilation <= widest;
  };
  const ir::Node& weights = graph[node.operands[1]];
  return graph[node.operands[0]].type.element == ElementType::uint8 && weights.is_constant() &&
         graph[node.operands[4]].is_constant() && product(weights.type.shape) != 0 &&
         std::ranges::all_of(node.as<ir::IntegerConv>()->windows, is_modest);
}

std::optional<Choice> choose_integer_conv(const Request& request) {
  if (!request.node.is<ir::IntegerConv>()) return std::nullopt;
  return Choice{std::make_unique<IntegerConvKernel>(request), integer_layouts(request.node),
                Layout::rows};
}

}  // namespace tenon::cpu
