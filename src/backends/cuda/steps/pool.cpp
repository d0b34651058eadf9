// Sums and maxima over sliding windows.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"
#include "tenon/embed/summation.hpp"

namespace tenon::cuda {
namespace {

bool has_channel_vectors(const TensorView& image) {
  return has_vectors(loops_over<1>(image.shape, {&image.strides, 1}), 0, image);
}

class PoolKernel final : public plan::Kernel {
 public:
  explicit PoolKernel(const ir::Pool& pool)
      : routine_("pool", Preamble().reduction(pool.kind, ElementType::float32)),
        windows_(pool.windows) {
    double taps = 1;
    for (const ir::Window& window : windows_) taps *= static_cast<double>(window.taps);
    is_long_sum_ = pool.kind == ir::Reduction::sum && taps > embed::block_terms;
  }

  std::string name() const override { return "pool"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& result = launch.results[0];
    const int width = has_channel_vectors(x) && has_channel_vectors(result) ? vector_width : 1;
    PoolArguments a{result.as<float>(), x.as<float>(), result.size() / width,
                    result.strides[0],  x.strides[0],  extent_of(x.shape.back() / width)};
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
    routine_.launch(launch, {{"width", width}, {"is_long_sum", is_long_sum_}}, grid_for(a.count),
                    a);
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
  return Choice{std::make_unique<PoolKernel>(*pool), {Layout::unit}, Layout::unit};
}

}  // namespace tenon::cuda
