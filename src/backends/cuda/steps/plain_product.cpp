// The matrix product for integers, and for the float64 products that do not suit tensor cores.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"

namespace tenon::cuda {
namespace {

class PlainProduct final : public plan::Kernel {
 public:
  explicit PlainProduct(const Request& request)
      : routine_("plain_product", Preamble().type("Element", request.type())) {
    if (const ir::Expression* epilogue = request.node.epilogue()) {
      const size_t operands = request.node.operands.size() - ir::product_operands + 1;
      epilogue_ = make_map(*epilogue, std::vector(operands, request.type()));
    }
  }

  std::string name() const override { return "plain_product"; }
  double operations(const Launch& launch) const override {
    return 2.0 * static_cast<double>(launch.results[0].size() * launch.operands[0].shape.back());
  }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    const TensorView& a = launch.operands[0];
    const TensorView& b = launch.operands[1];
    const TensorView& bias = launch.operands[2];
    const size_t last = result.rank() - 1;
    const Loops<4> loops = simplest_loops<4>(
        result.shape, {result.strides, with_axis(broadcast_strides(a.shape, a.strides), last, 0),
                       with_axis(broadcast_strides(b.shape, b.strides), last - 1, 0),
                       broadcast_strides(bias.shape, bias.strides)});
    routine_.launch(launch, {}, grid_for(loops.count),
                    PlainProductArguments{result.data, a.data, b.data, bias.data, loops,
                                          a.shape[last], a.strides[last], b.strides[last - 1]});
    if (!epilogue_) return;
    std::array<TensorView, ir::Expression::most_operands> operands{result};
    const auto extras = launch.operands.subspan(ir::product_operands);
    std::ranges::copy(extras, operands.begin() + 1);
    Launch in_place = launch;
    in_place.operands = std::span(operands).first(1 + extras.size());
    epilogue_->run(in_place);
  }

 private:
  Routine routine_;
  std::unique_ptr<plan::Kernel> epilogue_;
};

}  // namespace

std::optional<Choice> choose_plain_product(const Request& request) {
  if (!request.node.is<ir::MatMul>()) return std::nullopt;
  return Choice{std::make_unique<PlainProduct>(request)};
}

}  // namespace tenon::cuda
