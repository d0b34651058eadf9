// Writes a step's keys or values into a cache that holds the earlier ones already.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/map_program.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

/// Moves the rows that a sliding window keeps to the front of the cache.
void slide(const TensorView& cache, const TensorView& starts, const TensorView& dropped) {
  const size_t axis = cache.rank() - 2;
  const auto width = static_cast<int64_t>(byte_width(cache.type));
  const Dims start_strides = broadcast_strides(starts.shape, starts.strides);
  const Dims dropped_strides = broadcast_strides(dropped.shape, dropped.strides);
  for_each_index<3>(axes_of(cache.shape, 0, axis),
                    {&cache.strides, &start_strides, &dropped_strides}, [&](const auto& at) {
                      const Rows<std::byte> rows{cache.as<std::byte>() + at[0] * width,
                                                 cache.strides[axis] * width};
                      const int64_t distance = dropped.as<int64_t>()[at[2]];
                      const int64_t kept = distance == 0 ? 0 : starts.as<int64_t>()[at[1]];
                      for (int64_t i = 0; i < kept; ++i)
                        std::memcpy(rows[i], rows[i + distance], cache.shape.back() * width);
                    });
}

class AppendKernel final : public plan::Kernel {
 public:
  explicit AppendKernel(const Isa& isa) : isa_(isa) {}

  std::string name() const override { return "append"; }

  void run(const Launch& launch) const override {
    const TensorView& rows = launch.operands[1];
    const TensorView& starts = launch.operands[2];
    const TensorView& result = launch.results[0];
    const size_t axis = result.rank() - 2;
    const int64_t count = rows.shape[axis];
    const int64_t length = result.shape[axis];
    for_each_index<1>(starts.shape, {&starts.strides}, [&](const auto& at) {
      const int64_t start = starts.as<int64_t>()[at[0]];
      if (start < 0 || start > length - count)
        fail_input(
            "{} new positions from position {} on do not fit in a cache of {}; check the attention "
            "mask",
            count, start, length);
    });
    if (launch.operands.size() > ir::Append::dropped_operand)
      slide(result, starts, launch.operands.back());

    const auto width = static_cast<int64_t>(byte_width(result.type));
    const int64_t bytes = result.shape.back() * width;
    const Dims start_strides = broadcast_strides(starts.shape, starts.strides);
    for_each_index<3>(axes_of(result.shape, 0, axis),
                      {&result.strides, &rows.strides, &start_strides}, [&](const auto& at) {
                        const Rows<std::byte> to{result.as<std::byte>() + at[0] * width,
                                                 result.strides[axis] * width};
                        const int64_t start = starts.as<int64_t>()[at[2]];
                        for (int64_t i = launch.operands[0].shape[axis]; i < length; ++i) {
                          if (i < start || i >= start + count) std::memset(to[i], 0, bytes);
                        }
                        auto* from = advanced(rows, at[1]).template as<std::byte>();
                        if (rows.type != result.type)
                          return copy_matrix(isa_.f32, {from, rows.type, rows.strides[axis], 1},
                                             {to[start], result.type, result.strides[axis], 1},
                                             count, result.shape.back());
                        for (int64_t i = 0; i < count; ++i)
                          std::memcpy(to[start + i], from + i * rows.strides[axis] * width, bytes);
                      });
  }

 private:
  const Isa& isa_;
};

}  // namespace

std::optional<Choice> choose_append(const Request& request) {
  if (!request.node.is<ir::Append>()) return std::nullopt;
  return Choice{
      std::make_unique<AppendKernel>(request.isa), {Layout::extended, Layout::unit}, Layout::unit};
}

}  // namespace tenon::cpu
