// A merge sort, with a launch for each doubling of the sorted runs.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"

namespace tenon::cuda {
namespace {

// The first pass compares every pair in a run, which is quicker than a few more launches.
constexpr int64_t first_run = 128;

class SortKernel final : public plan::Kernel {
 public:
  SortKernel(const ir::Sort& sort, ElementType type)
      : routine_("sort", Preamble().type("Element", type)), sort_(sort) {}

  std::string name() const override { return "sort"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    const int64_t length = x.shape[sort_.axis];
    const Dims lines = with_axis(x.shape, sort_.axis, 1);
    // The passes before the last write contiguous lines, to each half of the scratch in turn.
    Dims packed = row_major_strides(lines);
    for (int64_t& stride : packed) stride *= length;
    packed[sort_.axis] = 1;
    auto* halves = reinterpret_cast<int64_t*>(
        launch.scratch.reserve(length > first_run ? 2 * byte_count(result.type, result.shape) : 0));

    SortArguments a{.x = x.data,
                    .length = extent_of(length),
                    .x_step = x.strides[sort_.axis],
                    .run = first_run,
                    .descending = sort_.descending};
    for (int64_t sorted = first_run;; sorted *= 2) {
      const bool is_last = sorted >= length;
      const std::array strides{is_last ? result.strides : packed, x.strides};
      a.to = is_last ? result.as<int64_t>() : halves + (a.from == halves ? x.size() : 0);
      a.to_step = strides[0][sort_.axis];
      a.lines = loops_over<2>(lines, strides);
      routine_.launch(launch, {}, grid_for(x.size()), a);
      if (is_last) return;
      a.from = a.to;
      a.run = sorted;
    }
  }

 private:
  Routine routine_;
  ir::Sort sort_;
};

}  // namespace

std::optional<Choice> choose_sort(const Request& request) {
  const auto* sort = request.node.as<ir::Sort>();
  if (sort == nullptr) return std::nullopt;
  return Choice{std::make_unique<SortKernel>(*sort, request.operand(0).type.element)};
}

}  // namespace tenon::cuda
