// Iota and Sizes: integers that follow from the symbols alone.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"

namespace tenon::cuda {
namespace {

class SequenceKernel final : public plan::Kernel {
 public:
  /// With no values it writes 0, 1, 2, ...
  SequenceKernel(ElementType type, std::vector<ir::Size> values)
      : routine_("sequence", Preamble().type("Element", type)), values_(std::move(values)) {}

  std::string name() const override { return "sequence"; }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    SequenceArguments arguments{result.data, loops_over<1>(result.shape, {&result.strides, 1})};
    if (values_.empty()) return routine_.launch(launch, {}, grid_for(result.size()), arguments);
    for (const ir::Size& value : values_) {
      arguments.values[arguments.count++] = value.evaluate(launch.symbols);
      if (arguments.count < SequenceArguments::most_values && &value != &values_.back()) continue;
      routine_.launch(launch, {}, {}, arguments);
      arguments.first += arguments.count;
      arguments.count = 0;
    }
  }

 private:
  Routine routine_;
  std::vector<ir::Size> values_;
};

}  // namespace

std::optional<Choice> choose_sequence(const Request& request) {
  const auto* sizes = request.node.as<ir::Sizes>();
  if (sizes == nullptr && !request.node.is<ir::Iota>()) return std::nullopt;
  return Choice{std::make_unique<SequenceKernel>(
      request.type(), sizes != nullptr ? sizes->values : std::vector<ir::Size>())};
}

}  // namespace tenon::cuda
