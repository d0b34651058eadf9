// Copies between layouts, which are transpositions more often than not.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

// A block's source and target fit in the first-level cache together.
constexpr int64_t block_elements = 3072;

class CopyKernel final : public plan::Kernel {
 public:
  explicit CopyKernel(const Isa& isa) : routines_(isa.f32) {}

  std::string name() const override { return "copy"; }

  void run(const Launch& launch) const override {
    const TensorView& source = launch.operands[0];
    const TensorView& target = launch.results[0];
    if (byte_width(target.type) != sizeof(float)) return copy_elements(source, target);
    Dims shape = target.shape;
    std::array strides{target.strides, source.strides};
    simplify_loops(shape, strides, 2);
    Dims &to = strides[0], &from = strides[1];

    // A block's columns follow the target, and its rows the source, as nearly as they can.
    const size_t inner = shape.size() - 1;
    const size_t outer = inner - 1;
    for (size_t axis = 0; axis < outer; ++axis) {
      if (from[axis] == 0 ||
          std::abs(from[axis]) >= std::min(std::abs(from[outer]), std::abs(from[inner])))
        continue;
      for (Dims* dims : {&shape, &to, &from}) std::swap((*dims)[axis], (*dims)[outer]);
    }
    const int64_t rows = shape[outer];
    const int64_t columns = shape[inner];
    const int64_t width = block_size(
        columns, from[inner] == 1 ? block_elements : block_elements / std::min<int64_t>(rows, 48),
        1);
    const int64_t height = block_size(rows, block_elements / width, 1);
    shape[outer] = ceil_divide(rows, height);
    shape[inner] = ceil_divide(columns, width);

    for_each_item(
        launch.workers, element_count(shape), static_cast<double>(width * height) / 2,
        [&](int64_t block, int /*worker*/) {
          const int64_t column = block % shape[inner] * width;
          const int64_t row = block / shape[inner] % shape[outer] * height;
          const auto side = [&](const TensorView& tensor, const Dims& own) {
            const int64_t corner =
                offset_at(shape, own, block - block % (shape[inner] * shape[outer]));
            return Side{
                {tensor.as<float>() + corner + row * own[outer] + column * own[inner], own[outer]},
                own[inner]};
          };
          copy_block(side(source, from), side(target, to), std::min(height, rows - row),
                     std::min(width, columns - column));
        });
  }

 private:
  /// Any four-byte elements, moved as floats and never computed with.
  struct Side {
    Rows<float> rows;
    int64_t step;
  };

  void copy_block(Side from, Side to, int64_t rows, int64_t columns) const {
    if (from.step == 1 && to.step == 1) {
      for (int64_t i = 0; i < rows; ++i)
        std::memcpy(to.rows[i], from.rows[i], columns * sizeof(float));
    } else if (from.rows.stride == 1 && to.step == 1) {
      routines_.transpose({from.rows.data, from.step}, to.rows, columns, rows);
    } else {
      if (rows > columns) {
        std::swap(from.rows.stride, from.step);
        std::swap(to.rows.stride, to.step);
        std::swap(rows, columns);
      }
      for (int64_t i = 0; i < rows; ++i) {
        const float* in = from.rows[i];
        float* out = to.rows[i];
#pragma GCC unroll 4
        for (int64_t j = 0; j < columns; ++j)
          std::memcpy(out + j * to.step, in + j * from.step, sizeof(float));
      }
    }
  }

  const DenseRoutines<float>& routines_;
};

}  // namespace

std::unique_ptr<plan::Kernel> make_copy(const Isa& isa) {
  return std::make_unique<CopyKernel>(isa);
}

}  // namespace tenon::cpu
