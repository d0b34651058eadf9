// Attention, a head and a block of queries at a time, so that the scores never leave the cache.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/map_program.hpp"
#include "backends/cpu/panels.hpp"
#include "plan/operation_counts.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t query_block = 4 * product_rows;

/// $0 * $1 + $2
ir::Expression scale_and_mask(ElementType type) {
  ir::Expression expression;
  const int scaled =
      expression.append({ir::Function::multiply,
                         type,
                         {expression.append_operand(0, type), expression.append_operand(1, type)}});
  expression.append({ir::Function::add, type, {scaled, expression.append_operand(2, type)}});
  return expression;
}

template <class T>
class AttentionKernel final : public plan::Kernel {
 public:
  explicit AttentionKernel(const Isa& isa)
      : routines_(isa.dense<T>()), logits_(scale_and_mask(element_type_of<T>()), 3, routines_) {}

  std::string name() const override { return "attention"; }
  double operations(const Launch& launch) const override {
    return plan::attention_operations(launch);
  }

  void run(const Launch& launch) const override {
    const std::span<const TensorView> in = launch.operands;
    const TensorView& result = launch.results[0];
    const size_t last = result.rank() - 1;
    const Dims stack = axes_of(result.shape, 0, last - 1);
    const int64_t queries = result.shape[last - 1];
    const int64_t keys = in[1].shape[last];
    const int64_t depth = in[0].shape[last];
    const int64_t width = result.shape[last];

    const int64_t heads = element_count(stack);
    const int64_t share = block_size(
        queries, ceil_divide(queries, ceil_divide(launch.workers.count(), heads)), product_rows);
    const int64_t shares = ceil_divide(queries, share);
    const int64_t key_size = packed_size(routines_, depth, keys);
    const int64_t value_size = packed_size(routines_, keys, width);
    const int64_t score_stride = round_up(keys, routines_.lanes);
    const PerWorker<T> memory(launch.scratch, launch.workers.count(),
                              key_size + value_size + query_block * score_stride);

    const double cost =
        static_cast<double>(share * keys) * static_cast<double>(depth + width + 32) / 16;
    for_each_item(launch.workers, heads * shares, cost, [&](int64_t task, int worker) {
      const auto matrix = [&](const TensorView& tensor) {
        const Dims strides = broadcast_strides(tensor.shape, tensor.strides);
        return Unpacked<T>{tensor.as<T>() + offset_at(stack, strides, task / shares),
                           strides[last - 1], strides[last]};
      };
      const Unpacked<T> q = matrix(in[0]);
      const Unpacked<T> mask = matrix(in[4]);
      const Rows<T> out{result.as<T>() + offset_at(stack, result.strides, task / shares),
                        result.strides[last - 1]};
      const Rows<const T> k = pack_panels(routines_, matrix(in[1]), depth, keys, memory[worker]);
      const Rows<const T> v =
          pack_panels(routines_, matrix(in[2]), keys, width, memory[worker] + key_size);
      const Rows<T> scores{memory[worker] + key_size + value_size, score_stride};

      const int64_t end = std::min(queries, (task % shares + 1) * share);
      for (int64_t row = task % shares * share; row < end; row += query_block) {
        check_for_stop();
        const int64_t rows = std::min(query_block, end - row);
        multiply<T>(routines_, {.rows = rows,
                                .columns = score_stride,
                                .depth = depth,
                                .a = {q.data + row * q.depth_stride, q.depth_stride},
                                .panels = k,
                                .c = scores});
        const std::array<Matrix, 3> operands{
            {{scores.data, element_type_of<T>(), score_stride, 1},
             {in[3].data, element_type_of<T>(), 0, 0},
             {const_cast<T*>(mask.data) + row * mask.depth_stride, element_type_of<T>(),
              mask.depth_stride, mask.column_stride}}};
        logits_.run(rows, keys, operands, operands[0]);
        routines_.softmax(scores, scores, rows, keys);
        multiply<T>(routines_, {.rows = rows,
                                .columns = width,
                                .depth = keys,
                                .a = scores,
                                .panels = v,
                                .c = out.from(row, 0)});
      }
    });
  }

 private:
  const DenseRoutines<T>& routines_;
  MapProgram<T> logits_;
};

}  // namespace

std::optional<Choice> choose_attention(const Request& request) {
  if (!request.node.is<ir::Attention>()) return std::nullopt;
  return Choice{
      float_kernel<AttentionKernel>(request.type(), request.isa), {Layout::unit}, Layout::unit};
}

}  // namespace tenon::cpu
