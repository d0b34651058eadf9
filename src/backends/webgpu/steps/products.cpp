// Matrix products, and the kernels that slide windows: convolutions and pools.
#include "backends/webgpu/steps/coded_weights.hpp"

namespace tenon::webgpu {
namespace {

// A tile has at least 16 columns and 16 rows, so a product with fewer than these would waste most.
constexpr int64_t fewest_columns = 8;
constexpr int64_t fewest_rows = 4;
// With this many channels in a group, tiles beat the direct shader however few the filters are.
constexpr int64_t fewest_channels = 16;
// Fewer workgroups leave much of a GPU idle. WebGPU does not say how large one is.
constexpr int64_t fewest_groups = 128;
constexpr int smallest_side = 16;

/// The shape of library/tiles.wgsl's workgroup. A thread takes four rows by four columns.
struct Tiling {
  Tiling(const Launch& launch, int64_t results, int64_t all_rows, int64_t all_columns,
         int64_t terms) {
    const Limits& limits = queue_of(launch).heap().limits();
    constexpr int bytes_a_thread = 16 * sizeof(float);
    threads = workgroup_threads(limits, std::min(256, limits.workgroup_bytes / bytes_a_thread));
    // A wider tile reads x less often, and is taken unless it adds a fifth to the columns.
    while (columns > smallest_side && (columns > threads || 5 * round_up(all_columns, columns) >
                                                                6 * round_up(all_columns, 16)))
      columns /= 2;
    rows = 16 * threads / columns;

    const int64_t products = results / std::max<int64_t>(all_rows * all_columns, 1);
    while (8 * slices() <= terms) {
      const bool is_idle =
          products * ceil_divide(all_rows, rows) * ceil_divide(all_columns, columns) <
          fewest_groups;
      if (rows > smallest_side && (rows >= 2 * all_rows || (is_idle && rows >= columns))) {
        rows /= 2;
      } else if (is_idle && columns > smallest_side) {
        columns /= 2;
      } else {
        break;
      }
    }
    quads = slices();
    while (2 * quads * (rows + columns) <= 4 * threads && 4 * quads < terms) quads *= 2;
  }

  int slices() const { return 16 * threads / (rows * columns); }

  void apply(Work& work) const {
    work.threads = threads;
    work.settings = {{"tile_columns", columns}, {"slices", slices()}, {"quads", quads}};
  }

  /// For a shape that ends with `row_axes` axes of rows, and the columns.
  int64_t count_groups(const Dims& shape, size_t row_axes) const {
    const size_t first = shape.size() - 1 - row_axes;
    return element_count(axes_of(shape, 0, first)) *
           ceil_divide(element_count(axes_of(shape, first, shape.size() - 1)), rows) *
           ceil_divide(shape.back(), columns);
  }

  int threads;
  int rows;
  int columns = 64;
  int quads;
};

class MatMulKernel final : public plan::Kernel {
 public:
  MatMulKernel(const Request& request, const CodedWeights& coded)
      : coded_(coded),
        tiled_("matmul", coded.declared(Preamble().product(request.node), "weights")),
        dot_("dot",
             coded.declared(Preamble()
                                .product(request.node)
                                .element(request.type())
                                .reduction(ir::Reduction::sum, request.type())
                                .binary("times", ir::Function::multiply, request.type()),
                            "weights"),
             request.node.name),
        has_floats_(is_float(request.type())) {}

  std::string name() const override { return "matmul"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView weights = coded_.places(launch.operands[1]);
    const TensorView& result = launch.results[0];
    const size_t last = result.rank() - 1;
    const int64_t terms = x.shape[last];
    Work work{result.shape,
              {{result, result.strides}},
              workgroup_threads(launch),
              {{"terms", terms},
               {"x_step", x.strides[last]},
               {"weight_step", weights.strides[last - 1]}}};
    for (const TensorView& operand : launch.operands) work.tensors.push_back(broadcast(operand));
    work.tensors[2] = broadcast(weights);
    coded_.add_codes(work);
    work.tensors[1].reaching(terms, x.strides[last]).strides[last] = 0;
    work.tensors[2].reaching(terms, weights.strides[last - 1]).strides[last - 1] = 0;

    const int64_t columns = result.shape[last];
    const int64_t rows = gather_rows(work);
    if (has_floats_ && rows >= fewest_rows && columns >= fewest_columns) {
      const Tiling tiling(launch, result.size(), rows, columns, terms);
      tiling.apply(work);
      return tiled_.launch(launch, std::move(work),
                           [&](const Dims& shape) { return tiling.count_groups(shape, 1); });
    }
    const Lanes lanes(
        result.size(), terms, work.threads,
        columns < fewest_columns ? x.strides[last] == 1 : weights.strides[last - 1] == 1);
    work.arguments.insert(work.arguments.begin(),
                          {{"lanes", lanes.count}, {"lane_step", lanes.step}});
    dot_.launch(launch, std::move(work), lanes.count);
  }

 private:
  /// Any loop along which the weights stay the same can serve as the rows. This merges such loops,
  /// moves the longest to just before the columns, and returns its size.
  static int64_t gather_rows(Work& work) {
    simplify(work, 1);
    std::optional<size_t> longest;
    for (size_t axis = 0; axis + 1 < work.shape.size(); ++axis) {
      if (work.tensors[2].strides[axis] == 0 &&
          (!longest || work.shape[axis] > work.shape[*longest]))
        longest = axis;
    }
    if (!longest) return 1;
    const size_t rows = work.shape.size() - 2;
    std::swap(work.shape[*longest], work.shape[rows]);
    for (Operand& tensor : work.tensors) std::swap(tensor.strides[*longest], tensor.strides[rows]);
    return work.shape[rows];
  }

  CodedWeights coded_;
  Routine tiled_;
  Routine dot_;
  bool has_floats_;
};

/// `dims`, with `filler` in front for the spatial axes that an image lacks.
Dims spatial(const Dims& dims, int64_t filler) {
  Dims three = Dims::filled(window_axes + 2 - dims.size(), filler);
  for (size_t axis = 1; axis + 1 < dims.size(); ++axis) three.push_back(dims[axis]);
  return three;
}

/// An image in the nest {groups, images, depth, height, width}.
Operand by_pixel(const TensorView& image, int64_t groups) {
  const Dims steps = spatial(image.strides, 0);
  return {image,
          {image.shape.back() / groups * image.strides.back(), image.strides[0], steps[0], steps[1],
           steps[2]}};
}

/// The work over that nest, with the result and x, and the arguments
/// of library/windows.wgsl. A pool has a group for each channel.
Work slide(const Launch& launch, const std::vector<ir::Window>& windows, int64_t groups) {
  const TensorView& x = launch.operands[0];
  const TensorView& result = launch.results[0];
  const Dims outputs = spatial(result.shape, 1);
  const Dims steps = spatial(x.strides, 0);
  Work work{
      {groups, result.shape[0], outputs[0], outputs[1], outputs[2]}, {}, workgroup_threads(launch)};
  work.tensors = {by_pixel(result, groups), by_pixel(x, groups)};
  Dims taps, strides, dilations, padding;
  for (size_t axis = 0; axis < window_axes; ++axis) {
    const size_t unused = window_axes - windows.size();
    const ir::Window window = axis < unused ? ir::Window() : windows[axis - unused];
    taps.push_back(window.taps);
    strides.push_back(window.stride);
    dilations.push_back(window.dilation);
    padding.push_back(window.padding.evaluate(launch.symbols));
    work.tensors[1].strides[2 + axis] = steps[axis] * window.stride;
    work.tensors[1].reaching((window.taps - 1) * window.dilation + 1, steps[axis], -padding.back());
  }
  work.arguments = {{"inputs", spatial(x.shape, 1)}, {"taps", taps},       {"strides", strides},
                    {"dilations", dilations},        {"padding", padding}, {"steps", steps}};
  return work;
}

class PoolKernel final : public plan::Kernel {
 public:
  explicit PoolKernel(const ir::Pool& pool)
      : routine_("pool", Preamble()
                             .result(ElementType::float32)
                             .operand("x", ElementType::float32)
                             .reduction(pool.kind, ElementType::float32)),
        windows_(pool.windows) {}

  std::string name() const override { return "pool"; }
  void run(const Launch& launch) const override {
    routine_.launch(launch, slide(launch, windows_, launch.results[0].shape.back()));
  }

 private:
  Routine routine_;
  std::vector<ir::Window> windows_;
};

class ConvKernel final : public plan::Kernel {
 public:
  ConvKernel(const Request& request, const CodedWeights& coded, bool is_tiled)
      : coded_(coded),
        routine_(is_tiled ? "conv" : "direct_conv",
                 coded.declared(Preamble().product(request.node), "weights")),
        windows_(request.node.as<ir::Conv>()->windows),
        is_tiled_(is_tiled) {}

  std::string name() const override { return is_tiled_ ? "conv" : "direct_conv"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView weights = coded_.places(launch.operands[1]);
    const TensorView& bias = launch.operands[2];
    const int64_t groups = weights.shape[0];
    const int64_t filters = weights.shape.back();
    const int64_t channels = x.shape.back() / groups;
    const int64_t terms = weights.size() / (groups * filters);

    // The last axis counts the filters of a group.
    Work work = slide(launch, windows_, groups);
    work.shape.push_back(filters);
    work.tensors[0].strides.push_back(launch.results[0].strides.back());
    work.tensors[1].reaching(channels, x.strides.back()).strides.push_back(0);
    const int64_t weight_step = coded_.term_step().value_or(filters);
    work.tensors.push_back(Operand(weights, {groups > 1 ? weights.strides[0] : 0, 0, 0, 0, 0, 1})
                               .reaching(terms, weight_step));
    work.tensors.push_back({bias, {filters * bias.strides[0], 0, 0, 0, 0, bias.strides[0]}});
    for (TensorView extra : launch.operands.subspan(ir::product_operands)) {
      extra.strides = broadcast_strides(extra.shape, extra.strides);
      extra.shape = launch.results[0].shape;
      work.tensors.emplace_back(by_pixel(extra, groups)).strides.push_back(extra.strides.back());
    }
    coded_.add_codes(work);
    work.arguments.insert(work.arguments.end(),
                          {{"channels", channels}, {"channel_step", x.strides.back()}});
    if (is_tiled_) work.arguments.emplace_back("terms", terms);
    work.arguments.emplace_back("weight_step", weight_step);

    if (!is_tiled_) {
      const int threads = work.threads;
      return routine_.launch(launch, std::move(work), [&](const Dims& shape) {
        const size_t width = shape.size() - 2;
        return ceil_divide(element_count(with_axis(shape, width, ceil_divide(shape[width], 4))),
                           threads);
      });
    }
    const int64_t results = launch.results[0].size();
    const Tiling tiling(launch, results, results / (groups * filters), filters, terms);
    tiling.apply(work);
    work.settings.emplace_back("channels_in_fours", channels % 4 == 0);
    routine_.launch(launch, std::move(work),
                    [&](const Dims& shape) { return tiling.count_groups(shape, 1 + window_axes); });
  }

 private:
  CodedWeights coded_;
  Routine routine_;
  std::vector<ir::Window> windows_;
  bool is_tiled_;
};

}  // namespace

std::optional<Choice> choose_matmul(const Request& request) {
  if (!request.node.is<ir::MatMul>()) return std::nullopt;
  const CodedWeights coded(request);
  return Choice{std::make_unique<MatMulKernel>(request, coded),
                {Layout::any, coded.layout(Layout::any)}};
}

std::optional<Choice> choose_conv(const Request& request) {
  if (!request.node.is<ir::Conv>()) return std::nullopt;
  const ir::Shape& weights = request.graph[request.node.operands[1]].type.shape;
  const bool is_tiled = weights.back().constant_term() >= fewest_columns ||
                        weights[weights.size() - 2].constant_term() >= fewest_channels;
  const CodedWeights coded(request);
  return Choice{std::make_unique<ConvKernel>(request, coded, is_tiled),
                {Layout::any, coded.layout(Layout::contiguous)}};
}

std::optional<Choice> choose_pool(const Request& request) {
  if (!request.node.is<ir::Pool>()) return std::nullopt;
  return Choice{std::make_unique<PoolKernel>(*request.node.as<ir::Pool>())};
}

}  // namespace tenon::webgpu
