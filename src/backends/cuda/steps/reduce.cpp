// Reductions: along any axes, along rows with a normalisation, and running ones.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"

namespace tenon::cuda {
namespace {

// A result with more terms than this is folded in parts, by several blocks, if the results alone
// are too few to fill a GPU.
constexpr int64_t longest_part = 16384;
constexpr int64_t longest_wide_part = 2048;
// Where a thread takes one term of several adjacent results, so many may share those results.
constexpr int most_wide_lanes = 64;
constexpr int64_t threads_to_fill = 1 << 17;
// Of a row, in the registers of one thread, unless even a whole block would need more.
constexpr int64_t most_held_vectors = 3;

class ReduceKernel final : public plan::Kernel {
 public:
  ReduceKernel(const ir::Reduce& reduce, ElementType type)
      : first_pass_("reduce", preamble_of(reduce.kind, type)),
        second_pass_("reduce", preamble_of(reduce.kind, ir::widened(type))),
        axes_(reduce.axes),
        finds_position_(reduce.kind >= ir::Reduction::arg_maximum) {}

  std::string name() const override { return "reduce"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    Dims terms = Dims::filled(x.rank(), 1);
    for (const int axis : axes_) terms[axis] = x.shape[axis];
    const bool is_wide = takes_neighbours(arguments_for(result, x, terms), x.type);
    const int64_t parts =
        std::min(ceil_divide(element_count(terms), is_wide ? longest_wide_part : longest_part),
                 threads_to_fill / block_threads / ceil_divide(result.size(), 32));
    if (finds_position_ || parts <= 1) return fold(first_pass_, launch, result, x, terms, 1);

    const auto bytes = static_cast<int64_t>(byte_count(result.type, result.shape));
    const TensorView partial(launch.scratch.reserve(parts * bytes), result.type, result.shape);
    fold(first_pass_, launch, partial, x, terms, parts);
    TensorView stacked = partial;
    stacked.strides[axes_[0]] = result.size();
    fold(second_pass_, launch, result, stacked,
         with_axis(Dims::filled(x.rank(), 1), axes_[0], parts), 1);
  }

 private:
  static std::string preamble_of(ir::Reduction kind, ElementType type) {
    return Preamble()
        .type("Element", type)
        .type("Result", ir::widened(type))
        .reduction(kind, ir::widened(type));
  }

  static ReduceArguments arguments_for(const TensorView& result, const TensorView& x,
                                       const Dims& terms) {
    ReduceArguments a{result.data, x.data,
                      simplest_loops<2>(result.shape, {result.strides, x.strides}),
                      simplest_loops<1>(terms, {x.strides})};
    a.part_stride = result.size();
    // A warp reads neighbours: either the terms of one result, or one term of several.
    a.are_lanes_adjacent =
        a.kept.count == 1 || std::abs(a.reduced.strides[0][0]) <= std::abs(a.kept.strides[1][0]);
    return a;
  }

  /// It decides the order of the terms, so it must not depend on an address.
  bool takes_neighbours(const ReduceArguments& a, ElementType type) const {
    return !finds_position_ && !a.are_lanes_adjacent && ir::widened(type) == ElementType::float32 &&
           a.kept.strides[1][0] == 1 && a.kept.extents[0].size % vector_width == 0;
  }

  void fold(const Routine& routine, const Launch& launch, const TensorView& result,
            const TensorView& x, const Dims& terms, int64_t parts) const {
    ReduceArguments a = arguments_for(result, x, terms);
    const bool is_wide = takes_neighbours(a, x.type);
    a.part = ceil_divide(a.reduced.count, parts);
    a.lanes = lanes_for(a.part, 8,
                        a.are_lanes_adjacent ? block_threads
                        : is_wide            ? most_wide_lanes
                                             : block_threads / 8);
    const int width = widest_that(x.type, [&](int wanted) {
      return is_wide && has_vectors(a.kept, 1, x, wanted) &&
             std::all_of(a.reduced.strides[0], a.reduced.strides[0] + a.reduced.rank,
                         [&](int64_t stride) { return stride % wanted == 0; });
    });
    a.result_step = a.kept.strides[0][0];
    count_vectors(a.kept, width);
    Grid grid = grid_for(a.kept.count * a.lanes);
    grid.blocks_y = static_cast<int>(parts);
    routine.launch(launch, {{"finds_position", finds_position_}, {"width", width}}, grid, a);
  }

  Routine first_pass_;
  Routine second_pass_;
  std::vector<int> axes_;
  bool finds_position_;
};

class RowKernel final : public plan::Kernel {
 public:
  RowKernel(const Request& request, const ir::LayerNorm* norm)
      : routine_("rows", Preamble()
                             .type("Element", request.operand(0).type.element)
                             .type("Result", request.type())),
        processors_(request.device.architecture.processors),
        normalises_(norm != nullptr),
        centred_(norm != nullptr && norm->centred) {}

  std::string name() const override { return normalises_ ? "layer_norm" : "softmax"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    const auto data = [&](size_t i) { return normalises_ ? launch.operands[i].data : nullptr; };
    const int64_t length = x.shape.back();
    const int64_t rows = x.size() / length;
    const int width =
        normalises_ ? widest_vectors(std::array{x, result, launch.operands[1], launch.operands[2]})
                    : widest_vectors(std::array{x, result});
    // With few rows, more threads share each.
    const int64_t each = rows < 8 * int64_t{processors_} ? 1 : most_held_vectors;
    const int lanes = lanes_for(length / width, each, block_threads);
    const int64_t held = std::min(ceil_divide(length / width, lanes), 2 * most_held_vectors);
    routine_.launch(launch,
                    {{"normalises", normalises_},
                     {"centred", centred_},
                     {"width", width},
                     {"lanes", lanes},
                     {"held", held}},
                    grid_for(rows * lanes),
                    RowArguments{result.data, x.data, data(1), data(2), data(3), rows, length,
                                 plan::row_stride(result), plan::row_stride(x)});
  }

 private:
  Routine routine_;
  int processors_;
  bool normalises_;
  bool centred_;
};

class ScanKernel final : public plan::Kernel {
 public:
  /// Rounding errors add up along a line, so floats are totalled in double.
  ScanKernel(const ir::PrefixScan& scan, ElementType type)
      : routine_("scan", Preamble()
                             .type("Element", type)
                             .type("Total", is_float(type) ? ElementType::float64 : type)
                             .reduction(scan.kind, is_float(type) ? ElementType::float64 : type)),
        axis_(scan.axis) {}

  std::string name() const override { return "scan"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    const Loops<2> lines =
        simplest_loops<2>(with_axis(x.shape, axis_, 1), {result.strides, x.strides});
    const int lanes = lanes_for(x.shape[axis_], 32, block_threads);
    routine_.launch(launch, {}, grid_for(lines.count * lanes),
                    ScanArguments{result.data, x.data, lines, x.shape[axis_], result.strides[axis_],
                                  x.strides[axis_], lanes});
  }

 private:
  Routine routine_;
  int axis_;
};

}  // namespace

std::optional<Choice> choose_reduce(const Request& request) {
  const auto* reduce = request.node.as<ir::Reduce>();
  if (reduce == nullptr) return std::nullopt;
  return Choice{std::make_unique<ReduceKernel>(*reduce, request.operand(0).type.element)};
}

std::optional<Choice> choose_softmax_or_norm(const Request& request) {
  const auto* norm = request.node.as<ir::LayerNorm>();
  if (norm == nullptr && !request.node.is<ir::Softmax>()) return std::nullopt;
  return Choice{std::make_unique<RowKernel>(request, norm),
                {Layout::rows, Layout::unit, Layout::unit},
                Layout::rows};
}

std::optional<Choice> choose_scan(const Request& request) {
  const auto* scan = request.node.as<ir::PrefixScan>();
  if (scan == nullptr) return std::nullopt;
  return Choice{std::make_unique<ScanKernel>(*scan, request.type())};
}

}  // namespace tenon::cuda
