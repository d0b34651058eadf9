// A recurrent layer of up to 128 units, as one kernel.
#include "backends/cuda/device/arguments.cuh"
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/preamble.hpp"
#include "ir/printer.hpp"
#include "ir/recurrence.hpp"

namespace tenon::cuda {
namespace {

// Each block reads all the weights on every step, so they must stay in its first-level cache.
constexpr int64_t most_recurrent_units = 128;
// A thread reads each weight once for this many samples, if the batch still fills the device.
constexpr int samples_a_thread = 8;

class RecurrentKernel final : public plan::Kernel {
 public:
  explicit RecurrentKernel(const Request& request)
      : routine_("recurrent", Preamble().type("Element", request.type())),
        cell_(request.node.as<ir::Recurrent>()->cell),
        processors_(request.device.architecture.processors) {}

  std::string name() const override { return "recurrent"; }
  std::string settings() const override { return ir::name_of(cell_); }
  double operations(const Launch& launch) const override {
    return 2.0 * static_cast<double>(launch.operands[1].size() * launch.operands[3].size());
  }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    const TensorView& initial = launch.operands[0];
    const TensorView& projected = launch.operands[1];
    const int64_t hidden = launch.operands[3].size();
    const int64_t samples = result.shape[1];
    const int64_t groups = block_threads / hidden;
    const int64_t most = samples_a_thread * 4 / static_cast<int64_t>(byte_width(result.type));
    const int64_t each = samples >= groups * most * processors_ / 2 ? most : 1;
    routine_.launch(
        launch,
        {{"cell", cell_}, {"gates", ir::gate_count(cell_)}, {"hidden", hidden}, {"each", each}},
        {ceil_divide(samples, groups * each), static_cast<int>(groups * hidden)},
        RecurrentArguments{{result.data, result.strides[0], result.strides[1]},
                           {initial.data, 0, initial.strides[0]},
                           {projected.data, projected.strides[0], projected.strides[1]},
                           launch.operands[2].data,
                           launch.operands[3].data,
                           result.shape[0],
                           samples});
  }

 private:
  Routine routine_;
  ir::Recurrent::Cell cell_;
  int processors_;
};

}  // namespace

bool has_recurrent_kernel(const ir::Graph& graph, const ir::Node& node) {
  const int64_t hidden = graph[node.operands[3]].type.shape[0].constant_term();
  return hidden > 0 && hidden <= most_recurrent_units;
}

std::optional<Choice> choose_recurrent(const Request& request) {
  return Choice{std::make_unique<RecurrentKernel>(request),
                {Layout::unit, Layout::unit, Layout::contiguous, Layout::unit},
                Layout::unit};
}

}  // namespace tenon::cuda
