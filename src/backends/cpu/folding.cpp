#include "backends/cpu/folding.hpp"

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/panels.hpp"
#include "base/build_subset.hpp"
#include "base/deadline.hpp"
#include "ir/interpreter.hpp"
#include "ir/strides.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

// Below this many elements, making a kernel takes longer than interpreting.
constexpr int64_t fewest_quickly_folded = 1024;
constexpr int64_t folded_rows = 8 * product_rows;
constexpr int64_t folded_columns = 256;

/// The kernels' exp or tanh in double differs from the C library's in the last bits. Rounding to a
/// narrower type hides that.
bool shows_last_bits(const ir::Instruction& instruction) {
  return instruction.type == ElementType::float64 &&
         (instruction.function == ir::Function::power ||
          (instruction.function >= ir::Function::exp &&
           info(instruction.function).family == ir::Family::real));
}

/// A block of a float32 matrix, as doubles in row-major order.
std::vector<double> block_in_double(const TensorView& matrix, int64_t top, int64_t rows,
                                    int64_t left, int64_t columns) {
  std::vector<double> values(rows * columns);
  for (int64_t i = 0; i < rows; ++i) {
    const Rows<const float> row{matrix.as<float>() + (top + i) * matrix.strides[0],
                                matrix.strides[1]};
    for (int64_t j = 0; j < columns; ++j) values[i * columns + j] = *row[left + j];
  }
  return values;
}

/// Products of floats are exact in double, so every instruction set gives the same bits.
void multiply_in_double(const DenseRoutines<double>& routines, std::span<const TensorView> in,
                        const TensorView& result) {
  const int64_t depth = in[0].shape[1];
  const TensorView bias(in[2].data, in[2].type, result.shape,
                        broadcast_strides(in[2].shape, in[2].strides));
  for (int64_t left = 0; left < result.shape[1]; left += folded_columns) {
    const int64_t columns = std::min(folded_columns, result.shape[1] - left);
    std::vector<double> packed(packed_size(routines, depth, columns));
    const Rows<const double> panels = pack_panels<double>(
        routines, {block_in_double(in[1], 0, depth, left, columns).data(), columns, 1}, depth,
        columns, packed.data());
    for (int64_t top = 0; top < result.shape[0]; top += folded_rows) {
      check_deadline();
      const int64_t rows = std::min(folded_rows, result.shape[0] - top);
      const std::vector<double> a = block_in_double(in[0], top, rows, 0, depth);
      std::vector<double> sums = block_in_double(bias, top, rows, left, columns);
      const Rows<double> c{sums.data(), columns};
      multiply<double>(routines, {.rows = rows,
                                  .columns = columns,
                                  .depth = depth,
                                  .a = {a.data(), depth},
                                  .panels = panels,
                                  .bias = c,
                                  .c = c});
      for (int64_t i = 0; i < rows; ++i) {
        std::transform(c[i], c[i] + columns, rows_of<float>(result)[top + i] + left,
                       [](double x) { return static_cast<float>(x); });
      }
    }
  }
}

/// The same bits, in a build that lacks the routines for that.
void multiply_term_by_term(std::span<const TensorView> in, const TensorView& result) {
  const auto [rows, depth, columns] = std::array{in[0].shape[0], in[0].shape[1], in[1].shape[1]};
  const TensorView bias(in[2].data, in[2].type, result.shape,
                        broadcast_strides(in[2].shape, in[2].strides));
  for (int64_t j = 0; j < columns; ++j) {
    const std::vector<double> b = block_in_double(in[1], 0, depth, j, 1);
    const std::vector<double> biases = block_in_double(bias, 0, rows, j, 1);
    for (int64_t i = 0; i < rows; ++i) {
      check_deadline();
      const std::vector<double> a = block_in_double(in[0], i, 1, 0, depth);
      embed::LongSum<double> sum;
      for (int64_t k = 0; k < depth; ++k) sum.add(a[k] * b[k]);
      rows_of<float>(result)[i][j] = static_cast<float>(sum.total() + biases[i]);
    }
  }
}

/// Null if the interpreter must do it.
std::unique_ptr<plan::Kernel> folding_kernel(const Isa& isa, const ir::Node& node,
                                             std::span<const TensorView> operands) {
  if constexpr (is_kept(&BuildSubset::kernels, "map")) {
    const auto* map = node.as<ir::Map>();
    if (map != nullptr && std::ranges::none_of(map->expression.instructions, shows_last_bits))
      return make_wide_map(isa, map->expression);
  }
  if constexpr (is_kept(&BuildSubset::kernels, "gather")) {
    if (ir::as_picking(node.primitive)) return make_gather(node);
  }
  if (const auto* layout = node.as<ir::Dequantise>();
      layout != nullptr && operands[0].is_contiguous())
    return make_dequantise(*layout);
  return nullptr;
}

}  // namespace

void fold_constant(const ir::Node& node, std::span<const TensorView> operands,
                   const TensorView& result) {
  if (result.size() < fewest_quickly_folded) return ir::evaluate(node, {}, operands, result);
  const Isa& isa = usable_isas().front();
  if (node.is<ir::MatMul>() && result.type == ElementType::float32 && result.rank() == 2 &&
      node.epilogue() == nullptr) {
    return has_graph_kernels ? multiply_in_double(isa.f64, operands, result)
                             : multiply_term_by_term(operands, result);
  }
  const std::unique_ptr<plan::Kernel> kernel = folding_kernel(isa, node, operands);
  if (!kernel) return ir::evaluate(node, {}, operands, result);
  Workers alone(1);
  Scratch scratch;
  kernel->run({operands, {&result, 1}, {}, alone, scratch});
}

}  // namespace tenon::cpu
