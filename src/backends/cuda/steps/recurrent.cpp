// A recurrent layer of up to 128 units, as one kernel.
#include "backends/cuda/device/arguments.cuh"
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/preamble.hpp"
#include "backends/cuda/products/multiplier.hpp"
#include "ir/printer.hpp"
#include "ir/recurrence.hpp"

namespace tenon::cuda {
namespace {

// Each block reads all the weights on every step, so they must stay in its first-level cache.
constexpr int64_t most_recurrent_units = 128;
// A thread reads each weight once for this many samples, if the batch still fills the device.
constexpr int samples_a_thread = 8;

// With fewer samples or units than these, tensor cores would mostly multiply padding.
constexpr int64_t fewest_tiled_samples = 128;
constexpr int64_t fewest_tiled_units = 16;

std::string recurrent_preamble(const Request& request) {
  return Preamble()
      .type("Element", ir::widened(request.type()))
      .type("Projected", request.operand(1).type.element)
      .type("Result", request.type())
      .halves(ElementType::undefined, 0);
}

/// The weights as recurrent_tiles.cu reads them. Null if that kernel does not take the layer.
prepare::Object tiled_weights(const Request& request) {
  const ir::Node& weights = request.operand(2);
  if (!weights.is_constant() || weights.type.element != ElementType::float32 ||
      request.device.architecture.version < 80)
    return nullptr;
  const Dims shape = ir::evaluate(weights.type.shape);
  if (shape[0] < fewest_tiled_units) return nullptr;
  const auto pack = [](std::span<const TensorView> values, const TensorView& packed) {
    pack_transposed(values[0], Arithmetic::plain, packed);
  };
  return request.packed(2, {"recurrence columns", ElementType::float32, packed_shape(shape), pack});
}

/// Whether each row starts at an aligned pair of elements.
bool has_pairs(const TensorView& x) {
  return (x.strides[0] | x.strides[1]) % 2 == 0 &&
         reinterpret_cast<std::uintptr_t>(x.data) % (2 * byte_width(x.type)) == 0;
}

class RecurrentKernel final : public plan::Kernel {
 public:
  explicit RecurrentKernel(const Request& request)
      : routine_("recurrent", recurrent_preamble(request)),
        tiles_("recurrent_tiles", recurrent_preamble(request)),
        tiled_weights_(tiled_weights(request)),
        arithmetic_(arithmetic_of(request.device)),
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
    RecurrentArguments arguments{{result.data, result.strides[0], result.strides[1]},
                                 {initial.data, 0, initial.strides[0]},
                                 {projected.data, projected.strides[0], projected.strides[1]},
                                 launch.operands[2].data,
                                 launch.operands[3].data,
                                 result.shape[0],
                                 samples};
    if (tiled_weights_ && samples >= fewest_tiled_samples) {
      arguments.recurrence = tiled_weights_->data();
      const int64_t fragments = samples > 16 * int64_t{processors_} ? 2 : 1;
      return tiles_.launch(
          launch,
          {{"cell", cell_},
           {"gates", ir::gate_count(cell_)},
           {"hidden", hidden},
           {"sample_fragments", fragments},
           {"has_pairs", hidden % 2 == 0 && has_pairs(projected) && has_pairs(result)},
           {"arithmetic", arithmetic_},
           {"stack_rank", 0}},
          {ceil_divide(samples, 16 * fragments), static_cast<int>(32 * ceil_divide(hidden, 8))},
          arguments);
    }
    const int64_t groups = block_threads / hidden;
    const int64_t most = samples_a_thread * 4 / static_cast<int64_t>(byte_width(initial.type));
    const int64_t each = samples >= groups * most * processors_ / 2 ? most : 1;
    routine_.launch(
        launch,
        {{"cell", cell_}, {"gates", ir::gate_count(cell_)}, {"hidden", hidden}, {"each", each}},
        {ceil_divide(samples, groups * each), static_cast<int>(groups * hidden)}, arguments);
  }

 private:
  Routine routine_;
  Routine tiles_;
  prepare::Object tiled_weights_;
  Arithmetic arithmetic_;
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
