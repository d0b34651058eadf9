// Appends to a cache of keys or values.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"

namespace tenon::cuda {
namespace {

class AppendKernel final : public plan::Kernel {
 public:
  explicit AppendKernel(const Request& request)
      : routine_("append", Preamble()
                               .type("Element", request.type())
                               .type("Row", request.operand(1).type.element)),
        node_(request.node.name) {}

  std::string name() const override { return "append"; }

  void run(const Launch& launch) const override {
    const TensorView& rows = launch.operands[1];
    const TensorView& starts = launch.operands[2];
    const TensorView& result = launch.results[0];
    const size_t axis = result.rank() - 2;
    const int64_t gained = result.shape[axis] - launch.operands[0].shape[axis];
    const bool slides = launch.operands.size() > ir::Append::dropped_operand;
    const TensorView& dropped = slides ? launch.operands.back() : starts;
    const std::array strides{with_axis(result.strides, axis, 0), rows.strides,
                             broadcast_strides(starts.shape, starts.strides),
                             with_axis(Dims::filled(result.rank(), 0), axis, 1),
                             broadcast_strides(dropped.shape, dropped.strides)};
    const AppendArguments a{
        result.data,
        rows.data,
        starts.as<int64_t>(),
        launch.operands[3].as<int64_t>(),
        slides ? dropped.as<int64_t>() : nullptr,
        loops_over<5>(with_axis(rows.shape, axis, std::max(rows.shape[axis], gained)), strides),
        result.strides[axis],
        rows.shape[axis],
        gained,
        recorder_of(launch).alarm_for(node_)};
    routine_.launch(launch, {}, grid_for(a.loops.count), a);
  }

 private:
  Routine routine_;
  std::string node_;
};

}  // namespace

std::optional<Choice> choose_append(const Request& request) {
  const size_t axis = request.node.type.shape.size() - 2;
  const ir::Size gained = request.node.type.shape[axis] - request.operand(0).type.shape[axis];
  return Choice{std::make_unique<AppendKernel>(request),
                {Layout::extended},
                Layout::any,
                gained == 0 || gained == request.operand(1).type.shape[axis]};
}

}  // namespace tenon::cuda
