// Writes a step's keys or values into a cache that holds the earlier ones already.
#include "backends/webgpu/kernels.hpp"

namespace tenon::webgpu {
namespace {

class AppendKernel final : public plan::Kernel {
 public:
  /// On the device, floats of every width are float32 words.
  explicit AppendKernel(const std::string& node)
      : routine_("append",
                 Preamble()
                     .result(ElementType::float32)
                     .operand("rows", ElementType::float32)
                     .operand("starts", ElementType::int64),
                 node) {}

  std::string name() const override { return "append"; }

  void run(const Launch& launch) const override {
    const TensorView& rows = launch.operands[1];
    const TensorView& result = launch.results[0];
    const size_t axis = result.rank() - 2;
    routine_.launch(launch,
                    {with_axis(result.shape, axis, 1),
                     {lines_of(result, axis), lines_of(rows, axis), broadcast(launch.operands[2])},
                     workgroup_threads(launch),
                     {{"rows", rows.shape[axis]},
                      {"old_length", launch.operands[0].shape[axis]},
                      {"length", result.shape[axis]},
                      {"result_step", result.strides[axis]},
                      {"row_step", rows.strides[axis]}}},
                    std::max<int64_t>(rows.shape[axis], 1));
  }

 private:
  Routine routine_;
};

}  // namespace

std::optional<Choice> choose_append(const Request& request) {
  if (!request.node.is<ir::Append>()) return std::nullopt;
  return Choice{std::make_unique<AppendKernel>(request.node.name),
                {Layout::extended, Layout::any, Layout::any, Layout::absorbed}};
}

}  // namespace tenon::webgpu
