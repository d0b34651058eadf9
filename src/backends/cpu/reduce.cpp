// Reductions over neighbouring axes, and the functions of a whole row.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

/// Sees its operand as [outer, reduced, inner].
class ReduceKernel final : public plan::Kernel {
 public:
  ReduceKernel(const Isa& isa, ir::Reduction kind, int first, int last, bool is_innermost)
      : isa_(isa), kind_(kind), first_(first), last_(last), is_innermost_(is_innermost) {}

  std::string name() const override { return "reduce"; }
  double operations(const Launch& launch) const override {
    return static_cast<double>(launch.operands[0].size());
  }

  void run(const Launch& launch) const override {
    const Dims& shape = launch.operands[0].shape;
    const int64_t outer = element_count(axes_of(shape, 0, first_));
    const int64_t length = element_count(axes_of(shape, first_, last_));
    const int64_t inner = element_count(axes_of(shape, last_, shape.size()));
    const Rows<const float> x{launch.operands[0].as<float>(), length * inner};
    const Rows<float> y{launch.results[0].as<float>(), inner};
    const int64_t width = block_size(inner, 96, 48);
    const int64_t strips = ceil_divide(inner, width);
    const double cost = 20 + static_cast<double>(length * std::min(width, inner)) / 4;
    for_each_item(launch.workers, outer * strips, cost, [&](int64_t item, int /*worker*/) {
      if (is_innermost_) {
        *y[item] = isa_.graph.reduce(kind_, x[item], length);
        return;
      }
      const int64_t column = item % strips * width;
      isa_.f32.fold(kind_, {x[item / strips] + column, inner}, y[item / strips] + column, length,
                    std::min(width, inner - column));
    });
  }

 private:
  const Isa& isa_;
  ir::Reduction kind_;
  int first_;
  int last_;
  bool is_innermost_;
};

/// Softmax, or a normalisation.
class RowKernel final : public plan::Kernel {
 public:
  explicit RowKernel(const Request& request) : routines_(request.isa.graph) {
    if (const auto* norm = request.node.as<ir::LayerNorm>()) centred_ = norm->centred;
  }

  std::string name() const override { return centred_ ? "layer_norm" : "softmax"; }
  double operations(const Launch& launch) const override {
    return 6.0 * static_cast<double>(launch.results[0].size());
  }

  void run(const Launch& launch) const override {
    const std::span<const TensorView> in = launch.operands;
    const Rows<const float> x = rows_of<float>(in[0]);
    const Rows<float> y = rows_of<float>(launch.results[0]);
    const int64_t columns = in[0].shape.back();
    for_each_range(launch.workers, in[0].size() / columns, 2.0 * static_cast<double>(columns),
                   [&](int64_t first, int64_t last, int /*worker*/) {
                     if (!centred_)
                       return routines_.softmax(x.from(first, 0), y.from(first, 0), last - first,
                                                columns);
                     for (int64_t row = first; row < last; ++row) {
                       routines_.layer_norm(x[row], y[row], columns, in[1].as<float>(),
                                            in[2].as<float>(), *in[3].as<float>(), *centred_);
                     }
                   });
  }

 private:
  const GraphRoutines& routines_;
  std::optional<bool> centred_;  // Empty for softmax.
};

}  // namespace

std::optional<Choice> choose_reduce(const Request& request) {
  const auto* reduce = request.node.as<ir::Reduce>();
  if (reduce == nullptr || !request.is_float32()) return std::nullopt;
  const std::span shape(request.node.type.shape);
  const int first = reduce->axes.front();
  const int last = reduce->axes.back() + 1;
  if (product(shape.subspan(first, last - first)) != 1) return std::nullopt;
  return Choice{std::make_unique<ReduceKernel>(request.isa, reduce->kind, first, last,
                                               product(shape.subspan(last)) == 1),
                {Layout::contiguous},
                Layout::contiguous};
}

std::optional<Choice> choose_softmax_or_norm(const Request& request) {
  if (!request.node.is<ir::Softmax>() && !request.node.is<ir::LayerNorm>()) return std::nullopt;
  return Choice{std::make_unique<RowKernel>(request),
                {Layout::rows, Layout::unit, Layout::unit},
                Layout::rows};
}

}  // namespace tenon::cpu
