// Float64 products whose right-hand side is one matrix, on the tensor cores of sm_80 and later.
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"
#include "backends/cuda/products/products.hpp"
#include "plan/operation_counts.hpp"

namespace tenon::cuda {
namespace {

// With fewer columns a thread for each element of the result does as well.
constexpr int64_t fewest_tiled_columns = 8;

class DoubleProduct final : public plan::Kernel {
 public:
  DoubleProduct(const ir::Expression& epilogue, size_t operands)
      : routine_(
            "double_product",
            Preamble().function("epilogue", epilogue, std::vector(operands, ElementType::float64))),
        text_(to_string(epilogue)) {}

  std::string name() const override { return "gemm"; }
  std::string settings() const override { return text_; }
  double operations(const Launch& launch) const override { return plan::matmul_operations(launch); }

  void run(const Launch& launch) const override {
    using Arguments = DoubleProductArguments;
    const auto as_rows = [](const TensorView& tensor) {
      return DoubleMatrix{tensor.as<double>(), plan::row_stride(tensor),
                          tensor.shape.back() == 1 ? 0 : 1};
    };
    const TensorView& result = launch.results[0];
    const TensorView& b = launch.operands[1];
    const size_t last = b.rank() - 1;
    Arguments a{.result = as_rows(result),
                .a = as_rows(launch.operands[0]),
                .b = {b.as<double>(), b.strides[last - 1], b.strides[last]},
                .bias = as_rows(launch.operands[2]),
                .rows = result.size() / result.shape.back(),
                .columns = result.shape.back(),
                .depth = b.shape[last - 1]};
    a.stores_pairs =
        (a.columns | a.result.row_step | reinterpret_cast<std::intptr_t>(result.data) / 8) % 2 == 0;
    const auto extras = launch.operands.subspan(ir::product_operands);
    std::ranges::transform(extras, a.extras, as_rows);
    routine_.launch(launch, {{"extra_count", extras.size()}},
                    {ceil_divide(a.rows, Arguments::block_rows) *
                     ceil_divide(a.columns, Arguments::block_columns)},
                    a);
  }

 private:
  Routine routine_;
  std::string text_;
};

}  // namespace

std::optional<Choice> choose_double_product(const Request& request) {
  if (request.type() != ElementType::float64 || request.device.architecture.version < 80)
    return std::nullopt;
  const ir::Shape& result = request.node.type.shape;
  const ir::Shape& b = request.operand(1).type.shape;
  const ir::Shape& bias = request.operand(2).type.shape;
  const bool is_narrow = b.back().is_constant() && b.back().constant_term() < fewest_tiled_columns;
  if (is_narrow || product(std::span(b).first(b.size() - 2)) != 1 ||
      (bias != result && product(bias) != bias.back()))
    return std::nullopt;
  ir::Expression epilogue = request.node.as<ir::MatMul>()->epilogue;
  if (epilogue.empty()) epilogue.append_operand(0, ElementType::float64);
  std::vector<Layout> layouts(request.node.operands.size(), Layout::rows);
  layouts[1] = Layout::any;
  return Choice{
      std::make_unique<DoubleProduct>(epilogue, layouts.size() - ir::product_operands + 1), layouts,
      Layout::rows};
}

}  // namespace tenon::cuda
