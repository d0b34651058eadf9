// Sums and maxima over sliding windows.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"
#include "tenon/embed/summation.hpp"

namespace tenon::cuda {
namespace {

constexpr int most_patch_taps = 9;

class PoolKernel final : public plan::Kernel {
 public:
  PoolKernel(const ir::Pool& pool, ElementType operand, ElementType result)
      : routine_("pool", Preamble()
                             .type("Element", operand)
                             .type("Result", result)
                             .reduction(pool.kind, ElementType::float32)),
        windows_(pool.windows) {
    double taps = 1;
    for (const ir::Window& window : windows_) taps *= static_cast<double>(window.taps);
    is_long_sum_ = pool.kind == ir::Reduction::sum && taps > embed::block_terms;
  }

  std::string name() const override { return "pool"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    const int width = widest_vectors(std::array{x, result});
    PoolArguments a{result.data,       x.data,       result.size() / width,
                    result.strides[0], x.strides[0], extent_of(x.shape.back() / width)};
    const size_t unused = PoolArguments::axes - windows_.size();
    std::fill_n(a.windows, unused, WindowAxis{extent_of(1), 1, 0, 0, 0, 1, 1, 1});
    for (size_t i = 0; i < windows_.size(); ++i) {
      const auto& [taps, stride, dilation, padding] = windows_[i];
      a.windows[unused + i] = {extent_of(result.shape[1 + i]),
                               x.shape[1 + i],
                               padding.evaluate(launch.symbols),
                               x.strides[1 + i],
                               result.strides[1 + i],
                               static_cast<int>(taps),
                               static_cast<int>(stride),
                               static_cast<int>(dilation)};
    }
    const bool is_patch =
        unused > 0 && int64_t{a.windows[1].taps} * a.windows[2].taps <= most_patch_taps;
    routine_.launch(launch,
                    {{"width", width},
                     {"is_long_sum", is_long_sum_},
                     {"patch_rows", is_patch ? a.windows[1].taps : 0},
                     {"patch_columns", is_patch ? a.windows[2].taps : 0}},
                    grid_for(a.count), a);
  }

 private:
  Routine routine_;
  std::vector<ir::Window> windows_;
  bool is_long_sum_;
};

}  // namespace

std::optional<Choice> choose_pool(const Request& request) {
  const auto* pool = request.node.as<ir::Pool>();
  if (pool == nullptr) return std::nullopt;
  return Choice{
      std::make_unique<PoolKernel>(*pool, request.operand(0).type.element, request.type()),
      {Layout::unit},
      Layout::unit};
}

}  // namespace tenon::cuda
