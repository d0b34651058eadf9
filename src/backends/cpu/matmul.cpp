// Matrix products, one or a stack, with constant weights packed ahead and others as they are used.
#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/weight_panels.hpp"
#include "plan/operation_counts.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class MatMulKernel final : public plan::Kernel {
 public:
  MatMulKernel(const Request& request, bool packs_ahead)
      : routines_(request.isa.dense<T>()), epilogue_(request, routines_) {
    if (!packs_ahead) return;
    const Dims shape = ir::evaluate(request.operand(1).type.shape);
    weights_.emplace(request, 1, shape[shape.size() - 2]);
  }

  std::string name() const override { return weights_ ? "gemm" : "matmul"; }
  std::string settings() const override { return epilogue_.text(); }
  double operations(const Launch& launch) const override { return plan::matmul_operations(launch); }

  void run(const Launch& launch) const override {
    const TensorView& c = launch.results[0];
    const size_t last = c.rank() - 1;
    const int64_t depth = launch.operands[0].shape[last];
    const int64_t columns = c.shape[last];
    std::array<Dims, 3> strides;  // Of a, b and the bias.
    for (size_t i = 0; i < 3; ++i)
      strides[i] = broadcast_strides(launch.operands[i].shape, launch.operands[i].strides);
    const Dims &a = strides[0], &b = strides[1], &bias = strides[2];

    // Matrices that share b, and whose rows follow one another, are one tall matrix.
    Dims stack = axes_of(c.shape, 0, last - 1);
    int64_t rows = c.shape[last - 1];
    int64_t a_stride = a[last - 1];
    int64_t bias_stride = bias[last - 1];
    for (; !stack.empty(); stack.pop_back()) {
      const size_t axis = stack.size() - 1;
      if (stack[axis] == 1) continue;
      if (b[axis] != 0 ||
          (rows > 1 && (a[axis] != rows * a_stride || bias[axis] != rows * bias_stride)))
        break;
      if (rows == 1) std::tie(a_stride, bias_stride) = std::pair(a[axis], bias[axis]);
      rows *= stack[axis];
    }

    const Blocking blocking({element_count(stack), rows, columns, depth, routines_.panel_width,
                             sizeof(T), !weights_, weights_ && weights_->is_narrow()},
                            launch.workers);
    const PerWorker<T> packing(launch.scratch, launch.workers.count(),
                               weights_ ? weights_->work_size(blocking.width())
                                        : packed_size(routines_, depth, blocking.width()));
    if (weights_) weights_->start(packing, launch.workers.count());
    const typename Epilogue<T>::Bound epilogue(epilogue_, launch);
    blocking.for_each(launch.workers, [&](const Blocking::Block& block, int worker) {
      const auto first = [&](size_t operand) {
        return launch.operands[operand].as<T>() + offset_at(stack, strides[operand], block.matrix);
      };
      const int64_t row = block.matrix * rows + block.row;
      ProductCall<T> call{.rows = block.rows, .columns = block.columns, .depth = depth};
      call.a = {first(0) + block.row * a_stride, a_stride};
      call.c = rows_of<T>(c).from(row, block.column);
      call.finish = epilogue.finish(row, block.column);
      call.bias = {first(2) + block.row * bias_stride + block.column * bias[last], bias_stride};
      if (bias[last] == 0) spread_bias(call);
      if (weights_) {
        weights_->multiply(call, {.column = block.column, .columns = block.columns},
                           packing[worker]);
      } else {
        call.panels =
            pack_panels<T>(routines_, {first(1) + block.column * b[last], b[last - 1], b[last]},
                           depth, block.columns, packing[worker]);
        multiply(routines_, call);
      }
      epilogue.complete(row, block.column, block.rows, block.columns);
    });
  }

 private:
  /// For a bias that has one number for each row, or for all.
  static void spread_bias(ProductCall<T>& call) {
    if (call.bias.stride == 0 && *call.bias.data == 0) {
      call.bias = {};
      return;
    }
    for (int64_t i = 0; i < call.rows; ++i) std::fill_n(call.c[i], call.columns, *call.bias[i]);
    call.bias = call.c;
  }

  const DenseRoutines<T>& routines_;
  Epilogue<T> epilogue_;
  std::optional<WeightPanels<T>> weights_;
};

}  // namespace

std::optional<Choice> choose_matmul(const Request& request) {
  if (!request.node.is<ir::MatMul>() || !is_float(request.type())) return std::nullopt;
  const ir::Node& b = request.operand(1);
  const bool packs_ahead =
      b.is_constant() && product(std::span(b.type.shape).first(b.type.shape.size() - 2)) == 1;
  return Choice{
      float_kernel<MatMulKernel>(request.type(), request, packs_ahead),
      with_epilogue_layouts(
          {Layout::unit, packs_ahead ? Layout::absorbed : Layout::any, Layout::unit}, request.node),
      Layout::rows};
}

}  // namespace tenon::cpu
