// A product with 4-bit weights, for a model that lets its activations be rounded to 8 bits.
#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/weight_panels.hpp"
#include "plan/operation_counts.hpp"

namespace tenon::cpu {
namespace {

// The sum of a longer block is not exact as a float32.
constexpr int64_t longest_rounded_block = 4096;

class RoundedGemmKernel final : public plan::Kernel {
 public:
  RoundedGemmKernel(const Request& request, const plan::NarrowMatrices& matrices)
      : isa_(request.isa),
        epilogue_(request, isa_.f32),
        weights_(request, matrices),
        block_(matrices.block) {}

  std::string name() const override { return "rounded_gemm"; }
  std::string settings() const override { return epilogue_.text(); }
  double operations(const Launch& launch) const override { return plan::matmul_operations(launch); }

  void run(const Launch& launch) const override {
    const TensorView& c = launch.results[0];
    const TensorView& bias = launch.operands[2];
    const int64_t depth = launch.operands[0].shape.back();
    const int64_t rows = c.size() / c.shape.back();
    const int width_unit = 4 * isa_.f32.lanes;
    // A term of x takes a byte, so four are like one float.
    const Blocking blocking({1, rows, c.shape.back(), ceil_divide(depth, 4), width_unit, 4, true},
                            launch.workers);
    const int64_t row_bytes =
        ceil_divide(depth, block_) * (block_ + static_cast<int64_t>(sizeof(RoundedBlockEnd)));
    const PerWorker<float> sums(launch.scratch, launch.workers.count(),
                                blocking.height() * blocking.width(),
                                checked_multiply(rows, row_bytes));
    const Rows<std::byte> rounded{sums.shared(), row_bytes};
    const Strips layout = weights_.part(0, 0, c.shape.back());
    const Rows<const float> a = rows_of<float>(launch.operands[0]);
    for_each_item(
        launch.workers, rows, static_cast<double>(depth),
        [&](int64_t row, int /*worker*/) { isa_.narrow.round_row(a[row], layout, rounded[row]); });

    const Epilogue<float>::Bound epilogue(epilogue_, launch);
    blocking.for_each(launch.workers, [&](const Blocking::Block& block, int worker) {
      const Rows<float> own{sums[worker], blocking.width()};
      isa_.narrow.multiply_rounded(rounded.from(block.row, 0), block.rows,
                                   weights_.part(0, block.column, block.columns), own);
      finish_sums<float>(
          isa_.f32,
          {.rows = block.rows,
           .columns = block.columns,
           .bias = {bias.size() == c.shape.back() ? bias.as<float>() + block.column : nullptr, 0},
           .c = rows_of<float>(c).from(block.row, block.column),
           .finish = epilogue.finish(block.row, block.column)},
          own);
      epilogue.complete(block.row, block.column, block.rows, block.columns);
    });
  }

 private:
  const Isa& isa_;
  Epilogue<float> epilogue_;
  PackedStrips weights_;
  int64_t block_;
};

}  // namespace

std::optional<Choice> choose_rounded_gemm(const Request& request) {
  if (!request.node.is<ir::MatMul>() || request.isa.narrow.multiply_rounded == nullptr)
    return std::nullopt;
  const auto matrices = plan::NarrowMatrices::of(request.graph, request.node);
  if (!matrices || !matrices->layout.allows_rounding ||
      &matrices->format() != &ir::unsigned_format(4) || matrices->block > longest_rounded_block)
    return std::nullopt;
  const ir::Shape& bias = request.operand(2).type.shape;
  const bool has_row_of_bias = product(bias) == bias.back() && bias.back() == matrices->columns;
  if (!has_row_of_bias && literal_of(request.graph, request.node.operands[2]) != 0)
    return std::nullopt;
  return Choice{std::make_unique<RoundedGemmKernel>(request, *matrices),
                with_epilogue_layouts({Layout::rows, Layout::absorbed, Layout::unit}, request.node),
                Layout::rows};
}

}  // namespace tenon::cpu
