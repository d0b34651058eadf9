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
  explicit CopyKernel(const Isa& isa) : isa_(isa) {}

  std::string name() const override { return "copy"; }

  void run(const Launch& launch) const override {
    const TensorView& source = launch.operands[0];
    const TensorView& target = launch.results[0];
    if (byte_width(target.type) == sizeof(float))
      return copy<float>(source, target, launch.workers);
    if (byte_width(target.type) == sizeof(double))
      return copy<double>(source, target, launch.workers);
    if (byte_width(target.type) == 1) return copy<std::uint8_t>(source, target, launch.workers);
    copy_elements(source, target);
  }

 private:
  /// Any elements as wide as T are moved as T, and never computed with.
  template <class T>
  void copy(const TensorView& source, const TensorView& target, Workers& workers) const {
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
        workers, element_count(shape), static_cast<double>(width * height) / 2,
        [&](int64_t block, int /*worker*/) {
          const int64_t column = block % shape[inner] * width;
          const int64_t row = block / shape[inner] % shape[outer] * height;
          const auto side = [&](const TensorView& tensor, const Dims& own) {
            const int64_t corner =
                offset_at(shape, own, block - block % (shape[inner] * shape[outer]));
            return Side<T>{
                {tensor.as<T>() + corner + row * own[outer] + column * own[inner], own[outer]},
                own[inner]};
          };
          copy_block(side(source, from), side(target, to), std::min(height, rows - row),
                     std::min(width, columns - column));
        });
  }

  template <class T>
  struct Side {
    Rows<T> rows;
    int64_t step;
  };

  template <class T>
  auto transposer() const {
    if constexpr (sizeof(T) == 1) {
      return isa_.bytes.transpose;
    } else {
      return isa_.dense<T>().transpose;
    }
  }

  template <class T>
  void copy_block(Side<T> from, Side<T> to, int64_t rows, int64_t columns) const {
    if (from.step == 1 && to.step == 1) {
      for (int64_t i = 0; i < rows; ++i) std::memcpy(to.rows[i], from.rows[i], columns * sizeof(T));
    } else if (from.rows.stride == 1 && to.step == 1 &&
               (sizeof(T) > 1 || std::min(rows, columns) >= ByteRoutines::square)) {
      transposer<T>()({from.rows.data, from.step}, to.rows, columns, rows);
    } else {
      if (rows > columns) {
        std::swap(from.rows.stride, from.step);
        std::swap(to.rows.stride, to.step);
        std::swap(rows, columns);
      }
      for (int64_t i = 0; i < rows; ++i) {
        const T* in = from.rows[i];
        T* out = to.rows[i];
#pragma GCC unroll 4
        for (int64_t j = 0; j < columns; ++j)
          std::memcpy(out + j * to.step, in + j * from.step, sizeof(T));
      }
    }
  }

  const Isa& isa_;
};

}  // namespace

std::unique_ptr<plan::Kernel> make_copy(const Isa& isa) {
  return std::make_unique<CopyKernel>(isa);
}

}  // namespace tenon::cpu
