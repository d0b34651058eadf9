// The kernels that read through indices: gathers and resampling.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"
#include "ir/strides.hpp"

namespace tenon::cuda {
namespace {

/// Makes the innermost loop count vectors, if the result and x have aligned vectors there and
/// neighbours share one index. `step` is x's stride along the indexed axis. Returns the width.
int widen(Loops<3>& loops, const TensorView& result, const TensorView& x, int64_t step) {
  if (!has_vectors(loops, 0, result) || !has_vectors(loops, 1, x) || loops.strides[2][0] != 0 ||
      step % vector_width != 0) {
    return 1;
  }
  count_vectors(loops);
  return vector_width;
}

class GatherKernel final : public plan::Kernel {
 public:
  GatherKernel(const Request& request, ir::Picking picking)
      : routine_("gather", Preamble().type("Element", bits_of(request.type()))),
        node_(request.node.name),
        picking_(picking) {}

  std::string name() const override { return "gather"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& indices = launch.operands[1];
    const TensorView& result = launch.results[0];
    const auto [from, picks, step] = picking_.strides(x.strides, indices.strides);
    GatherArguments a{result.data,
                      x.data,
                      indices.as<int64_t>(),
                      simplest_loops<3>(result.shape, {result.strides, from, picks}),
                      x.shape[picking_.axis],
                      step,
                      recorder_of(launch).alarm_for(node_)};
    const int width = widen(a.loops, result, x, a.step);
    routine_.launch(launch, {{"width", width}}, grid_for(a.loops.count), a);
  }

 private:
  Routine routine_;
  std::string node_;
  ir::Picking picking_;
};

class ResampleKernel final : public plan::Kernel {
 public:
  explicit ResampleKernel(int axis) : axis_(axis) {}

  std::string name() const override { return "resample"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    const int64_t taps = launch.operands[1].shape[1];
    ResampleArguments a{
        result.as<float>(),
        x.as<float>(),
        launch.operands[1].as<int64_t>(),
        launch.operands[2].as<float>(),
        simplest_loops<3>(result.shape, {result.strides, with_axis(x.strides, axis_, 0),
                                         with_axis(Dims::filled(x.rank(), 0), axis_, taps)}),
        x.strides[axis_],
        static_cast<int>(taps)};
    const int width = widen(a.loops, result, x, a.step);
    routine_.launch(launch, {{"width", width}}, grid_for(a.loops.count), a);
  }

 private:
  Routine routine_{"resample"};
  int axis_;
};

}  // namespace

std::optional<Choice> choose_gather(const Request& request) {
  const auto picking = ir::as_picking(request.node.primitive);
  if (!picking) return std::nullopt;
  return Choice{std::make_unique<GatherKernel>(request, *picking)};
}

std::optional<Choice> choose_resample(const Request& request) {
  const auto* resample = request.node.as<ir::Resample>();
  if (resample == nullptr) return std::nullopt;
  return Choice{std::make_unique<ResampleKernel>(resample->axis),
                {Layout::any, Layout::contiguous, Layout::contiguous}};
}

}  // namespace tenon::cuda
