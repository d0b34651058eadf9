// Decodes narrow weights that no product reads, such as the rows that were gathered from a table.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "base/vector_loop.hpp"
#include "tenon/embed/half.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

class DequantiseKernel final : public plan::Kernel {
 public:
  /// The instruction set's own conversion of a row of float16. It may be null.
  using Widen = void (*)(const std::uint16_t* x, float* target, int64_t count);

  DequantiseKernel(const ir::Dequantise& layout, Widen widen) : layout_(layout), widen_(widen) {
    for (unsigned code = 0; layout.format->bits < 16 && code < 1U << layout.format->bits; ++code)
      values_.push_back(layout.format->value(code));
  }

  std::string name() const override { return "dequantise"; }
  std::string settings() const override { return layout_.format->name; }

  void run(const Launch& launch) const override {
    using Decoding = ir::WeightFormat::Decoding;
    if (layout_.format->decoding == Decoding::float16)
      return decode(launch, [](unsigned code) { return math::from_half(code); });
    if (layout_.format->decoding == Decoding::bfloat16)
      return decode(launch, [](unsigned code) { return std::bit_cast<float>(code << 16U); });
    decode(launch, [&](unsigned code) { return values_[code]; });
  }

 private:
  template <class Value>
  void decode(const Launch& launch, Value value_of) const {
    const TensorView& codes = launch.operands[0];
    const TensorView& result = launch.results[0];
    const size_t last = result.rank() - 1;
    const int64_t columns = result.shape[last];
    const Dims scale_strides =
        broadcast_strides(launch.operands[1].shape, launch.operands[1].strides);
    const Dims zero_strides =
        broadcast_strides(launch.operands[2].shape, launch.operands[2].strides);
    const int64_t block = launch.operands[1].shape[last] == 1 ? columns : layout_.blocks[last];
    const int64_t step = layout_.strides[last];
    const int bits = layout_.format->bits;
    for_each_item(launch.workers, result.size() / columns, 3.0 * static_cast<double>(columns),
                  [&](int64_t row, int /*worker*/) {
                    float* target = result.as<float>() + row * columns;
                    int64_t first = layout_.first;
                    const float* scale = launch.operands[1].as<float>();
                    const float* zero = launch.operands[2].as<float>();
                    for (size_t axis = last; axis-- > 0; row /= result.shape[axis]) {
                      const int64_t position = row % result.shape[axis];
                      first += position * layout_.strides[axis];
                      scale += position / layout_.blocks[axis] * scale_strides[axis];
                      zero += position / layout_.blocks[axis] * zero_strides[axis];
                    }
                    if (bits == 16 && step == 1 && block == columns) {
                      if (widen_ != nullptr && *scale == 1 && *zero == 0)
                        return widen_(codes.as<std::uint16_t>() + first, target, columns);
                      return vector_loop(columns, [=, line = codes.as<std::uint16_t>() + first,
                                                   by = *scale, less = *zero](int64_t i) {
                        target[i] = (value_of(line[i]) - less) * by;
                      });
                    }
                    for (int64_t i = 0; i < columns;
                         scale += scale_strides[last], zero += zero_strides[last]) {
                      for (const int64_t end = std::min(i + block, columns); i < end; ++i)
                        target[i] =
                            (value_of(ir::code_at(codes.data, bits, first + i * step)) - *zero) *
                            *scale;
                    }
                  });
  }

  ir::Dequantise layout_;
  Widen widen_;
  std::vector<float> values_;  // Of each code.
};

}  // namespace

std::unique_ptr<plan::Kernel> make_dequantise(const ir::Dequantise& layout) {
  return std::make_unique<DequantiseKernel>(layout, nullptr);
}

std::optional<Choice> choose_dequantise(const Request& request) {
  const auto* layout = request.node.as<ir::Dequantise>();
  if (layout == nullptr) return std::nullopt;
  const bool is_float16 = layout->format->decoding == ir::WeightFormat::Decoding::float16;
  return Choice{std::make_unique<DequantiseKernel>(
                    *layout, is_float16 ? request.isa.f32.from_float16 : nullptr),
                {Layout::contiguous},
                Layout::contiguous};
}

}  // namespace tenon::cpu
