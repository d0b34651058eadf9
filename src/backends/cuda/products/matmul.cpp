// Matrix products, one or a stack, with constant weights packed once and others read as they lie.
#include "backends/cuda/products/multiplier.hpp"
#include "backends/cuda/products/products.hpp"
#include "plan/operation_counts.hpp"

namespace tenon::cuda {
namespace {

class MatMulKernel final : public plan::Kernel {
 public:
  explicit MatMulKernel(const Request& request)
      : multiplier_(request, [](const TensorView& b) { return b; }) {}

  std::string name() const override {
    return multiplier_.weights().are_packed() ? "gemm" : "matmul";
  }
  std::string settings() const override { return multiplier_.settings(); }
  const Multiplier& multiplier() const { return multiplier_; }
  double operations(const Launch& launch) const override { return plan::matmul_operations(launch); }

  void run(const Launch& launch) const override {
    const TensorView& a = launch.operands[0];
    const TensorView b = multiplier_.weights().right_operand(launch.operands[1]);
    // The result and the epilogue's operands have `Layout::rows`, so their rows always merge.
    Stack stack(launch.results[0].shape);
    stack.merge_rows({&b, 1}, std::array{a, launch.operands[2]});

    ProductArguments arguments{};
    arguments.shape = stack.shape();
    arguments.depth = kernel_count(a.shape.back());
    arguments.a = stack.rows_of(a);
    arguments.b = stack.matrices_of(b);
    arguments.finish = finish_of(launch, [&](const TensorView& x) { return stack.rows_of(x); });
    multiplier_.launch(launch, stack, 0, arguments);
  }

 private:
  Multiplier multiplier_;
};

}  // namespace

std::optional<Choice> choose_matmul(const Request& request) {
  if (!request.node.is<ir::MatMul>() || ir::widened(request.type()) != ElementType::float32 ||
      !fits_a_stack(request.node.type.shape))
    return std::nullopt;
  auto kernel = std::make_unique<MatMulKernel>(request);
  const auto follower = kernel->multiplier().follower();
  return Choice{.kernel = std::move(kernel),
                .operands = product_layouts(request, Layout::any, Layout::any),
                .result = Layout::rows,
                .follower = follower};
}

}  // namespace tenon::cuda
