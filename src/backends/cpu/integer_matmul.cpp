// Products of integers. They wrap, so the sums may go in any order.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "base/vector_loop.hpp"
#include "plan/operation_counts.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class IntegerProduct final : public plan::Kernel {
 public:
  std::string name() const override { return "integer_matmul"; }
  double operations(const Launch& launch) const override { return plan::matmul_operations(launch); }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    const size_t last = result.rank() - 1;
    const int64_t depth = launch.operands[0].shape[last];
    const int64_t columns = result.shape[last];
    std::array<Dims, 3> strides;  // Of a, b and the bias.
    for (size_t i = 0; i < 3; ++i)
      strides[i] = broadcast_strides(launch.operands[i].shape, launch.operands[i].strides);
    const int64_t b_step = std::exchange(strides[1][last - 1], 0);
    const Dims rows = axes_of(result.shape, 0, last);
    const double cost = static_cast<double>(columns) * static_cast<double>(depth + 1);
    for_each_item(launch.workers, element_count(rows), cost, [&](int64_t row, int /*worker*/) {
      const auto first = [&](size_t i) {
        return launch.operands[i].as<T>() + offset_at(rows, strides[i], row);
      };
      const Rows<const T> a{first(0), strides[0][last]};
      const Rows<const T> b{first(1), b_step};
      const Rows<const T> bias{first(2), strides[2][last]};
      T* sums = result.as<T>() + offset_at(rows, result.strides, row);
      for (int64_t n = 0; n < columns; ++n) sums[n] = *bias[n];
      for (int64_t k = 0; k < depth; ++k) {
        vector_loop(columns, [sums, x = *a[k], weights = b[k]](int64_t n) {
          sums[n] = Combine<ir::Reduction::sum>()(sums[n],
                                                  Combine<ir::Reduction::product>()(x, weights[n]));
        });
      }
    });
  }
};

}  // namespace

std::optional<Choice> choose_integer_matmul(const Request& request) {
  if (!request.node.is<ir::MatMul>() || !is_integer(request.type())) return std::nullopt;
  const auto make = []<class T>(T) -> std::unique_ptr<plan::Kernel> {
    return std::make_unique<IntegerProduct<std::make_unsigned_t<T>>>();
  };
  return Choice{with_integer_type(request.type(), make), {Layout::any, Layout::unit}, Layout::unit};
}

}  // namespace tenon::cpu
