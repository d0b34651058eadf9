// Reductions along any axes, and running ones.
#include "backends/webgpu/kernels.hpp"

namespace tenon::webgpu {
namespace {

constexpr size_t term_loops = 3;

class ReduceKernel final : public plan::Kernel {
 public:
  ReduceKernel(const Request& request, const ir::Reduce& reduce, ElementType type)
      : routine_("reduce",
                 Preamble()
                     .result(request.type())
                     .operand("x", type)
                     .element(type)
                     .reduction(reduce.kind, type)
                     .append(formatted(
                         "fn outcome(total: Total) -> {} {{ return total.{}; }}\n",
                         value_type(request.type()),
                         reduce.kind >= ir::Reduction::arg_maximum ? "position" : "value")),
                 request.node.name),
        axes_(reduce.axes),
        has_wide_identity_(bit_width(type) == 64 && reduce.kind >= ir::Reduction::maximum) {}

  std::string name() const override { return "reduce"; }

  void run(const Launch& launch) const override {
    TensorView x = launch.operands[0];
    const TensorView& result = launch.results[0];
    if (has_wide_identity_ && x.size() == 0)
      fail_unsupported("the extreme of no 64-bit integers does not fit in WebGPU's 32 bits");
    auto [terms, steps] = loops_of(x);
    if (terms.size() > term_loops) {
      x = with_terms_together(launch, x);
      std::tie(terms, steps) = loops_of(x);
    }
    Operand from(x, x.strides);
    for (size_t loop = 0; loop < term_loops; ++loop) from.reaching(terms[loop], steps[loop]);
    const int threads = workgroup_threads(launch);
    const Lanes lanes(result.size(), element_count(terms), threads, std::abs(steps.back()) == 1);
    routine_.launch(
        launch,
        {result.shape,
         {{result, result.strides}, from},
         threads,
         {{"lanes", lanes.count}, {"lane_step", lanes.step}, {"terms", terms}, {"steps", steps}}},
        lanes.count);
  }

 private:
  /// The sizes and the steps of the loops over one result's terms.
  std::pair<Dims, Dims> loops_of(const TensorView& x) const {
    if (x.size() == 0) return {{1, 1, 0}, {0, 0, 0}};
    Dims terms = Dims::filled(x.rank(), 1);
    for (const int axis : axes_) terms[axis] = x.shape[axis];
    Dims steps = x.strides;
    simplify_loops(terms, {&steps, 1}, term_loops);
    return {terms, steps};
  }

  TensorView with_terms_together(const Launch& launch, const TensorView& x) const {
    TensorView copy = queue_of(launch).scratch().tensor(x.type, x.shape);
    int64_t stride = 1;
    for (const bool are_reduced : {true, false}) {
      for (size_t axis = x.rank(); axis-- > 0;) {
        if ((std::ranges::count(axes_, static_cast<int>(axis)) > 0) != are_reduced) continue;
        copy.strides[axis] = stride;
        stride *= x.shape[axis];
      }
    }
    copier_.copy(launch, x, copy);
    return copy;
  }

  Routine routine_;
  Copier copier_;
  std::vector<int> axes_;
  bool has_wide_identity_;
};

class ScanKernel final : public plan::Kernel {
 public:
  ScanKernel(const ir::PrefixScan& scan, ElementType type, const std::string& node)
      : routine_(
            "scan",
            Preamble().result(type).operand("x", type).element(type).reduction(scan.kind, type),
            node),
        axis_(scan.axis) {}

  std::string name() const override { return "scan"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    const int64_t length = x.shape[axis_];
    const int threads = workgroup_threads(launch);
    // A lane also totals the stretches before its own, so each stretch should be long.
    const int lanes = Lanes(x.size() / length, length / 4, threads, true).count;
    routine_.launch(launch,
                    {with_axis(x.shape, axis_, 1),
                     {lines_of(result, axis_), lines_of(x, axis_)},
                     threads,
                     {{"lanes", lanes},
                      {"length", length},
                      {"result_step", result.strides[axis_]},
                      {"x_step", x.strides[axis_]}}},
                    lanes);
  }

 private:
  Routine routine_;
  size_t axis_;
};

}  // namespace

Lanes::Lanes(int64_t results, int64_t terms, int threads, bool are_terms_adjacent) {
  // With fewer terms than this a lane's work is mostly merging, and more threads fill no GPU
  // better.
  constexpr int64_t fewest_terms = 8;
  constexpr int64_t threads_to_fill = 1 << 16;
  const bool are_lanes_adjacent = are_terms_adjacent || results == 1;
  const int64_t most =
      are_lanes_adjacent ? threads : std::min<int64_t>(threads / 8, threads_to_fill / results);
  const int64_t wanted = std::max<int64_t>(1, std::min(terms / fewest_terms, most));
  count = static_cast<int>(std::bit_floor(static_cast<unsigned>(wanted)));
  step = are_lanes_adjacent ? 1 : threads / count;
}

std::optional<Choice> choose_reduce(const Request& request) {
  if (!request.node.is<ir::Reduce>()) return std::nullopt;
  return Choice{std::make_unique<ReduceKernel>(request, *request.node.as<ir::Reduce>(),
                                               request.operand_type(0))};
}

std::unique_ptr<plan::Kernel> make_scan(const ir::PrefixScan& scan, ElementType type,
                                        const std::string& node) {
  return std::make_unique<ScanKernel>(scan, type, node);
}

std::optional<Choice> choose_scan(const Request& request) {
  if (!request.node.is<ir::PrefixScan>()) return std::nullopt;
  return Choice{make_scan(*request.node.as<ir::PrefixScan>(), request.type(), request.node.name)};
}

}  // namespace tenon::webgpu
