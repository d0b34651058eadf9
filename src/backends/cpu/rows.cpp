// The functions of a whole row.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"

namespace tenon::cpu {
namespace {

/// Softmax, or a normalisation.
template <class T>
class RowKernel final : public plan::Kernel {
 public:
  explicit RowKernel(const Request& request) : routines_(request.isa.dense<T>()) {
    if (const auto* norm = request.node.as<ir::LayerNorm>()) centred_ = norm->centred;
  }

  std::string name() const override { return centred_ ? "layer_norm" : "softmax"; }
  double operations(const Launch& launch) const override {
    return 6.0 * static_cast<double>(launch.results[0].size());
  }

  void run(const Launch& launch) const override {
    const std::span<const TensorView> in = launch.operands;
    const Rows<const T> x = rows_of<T>(in[0]);
    const Rows<T> y = rows_of<T>(launch.results[0]);
    const int64_t columns = in[0].shape.back();
    for_each_range(launch.workers, in[0].size() / columns, 2.0 * static_cast<double>(columns),
                   [&](int64_t first, int64_t last, int /*worker*/) {
                     if (!centred_)
                       return routines_.softmax(x.from(first, 0), y.from(first, 0), last - first,
                                                columns);
                     for (int64_t row = first; row < last; ++row) {
                       routines_.layer_norm(x[row], y[row], columns, in[1].as<T>(), in[2].as<T>(),
                                            *in[3].as<T>(), *centred_);
                     }
                   });
  }

 private:
  const DenseRoutines<T>& routines_;
  std::optional<bool> centred_;  // Empty for softmax.
};

}  // namespace

std::optional<Choice> choose_softmax_or_norm(const Request& request) {
  if (!request.node.is<ir::Softmax>() && !request.node.is<ir::LayerNorm>()) return std::nullopt;
  return Choice{float_kernel<RowKernel>(request.type(), request),
                {Layout::rows, Layout::unit, Layout::unit},
                Layout::rows};
}

}  // namespace tenon::cpu
