#include "backends/cuda/products/operands.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "ir/primitives.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

// Leaves room in an int for a tile past the end, and for tiles.cuh's `nowhere`.
constexpr int64_t largest_count = (int64_t{1} << 30) - (1 << 20);

int64_t stride_of(const TensorView& tensor, size_t axis) {
  return tensor.shape[axis] == 1 ? 0 : tensor.strides[axis];
}

/// Rounds to nearest, with ties away from zero. A value that would round to infinity is left as it
/// is, and the tensor core truncates it.
float rounded_to_tf32(float x) {
  const auto rounded = std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1fffU);
  return std::isfinite(x) && std::isfinite(rounded) ? rounded : x;
}

}  // namespace

int kernel_count(int64_t count) {
  if (std::abs(count) > largest_count) {
    fail_unsupported(
        "a product or a convolution has a size of {}, and CUDA's kernels take {} at most", count,
        largest_count);
  }
  return static_cast<int>(count);
}

Divisor divisor(int64_t value) {
  const auto base = static_cast<uint64_t>(kernel_count(std::max<int64_t>(value, 1)));
  const auto shift = static_cast<int>(std::bit_width(base - 1));
  const uint64_t multiplier = (((uint64_t{1} << shift) - base) << 32) / base + 1;
  return {static_cast<int>(base), static_cast<unsigned>(multiplier), shift};
}

bool fits_a_stack(const ir::Shape& shape) {
  return std::count_if(shape.begin(), shape.end() - 2,
                       [](const ir::Size& size) { return size != 1; }) <= most_stack_axes;
}

Stack::Stack(const Dims& result_shape)
    : shape_(result_shape), rows_(shape_[shape_.size() - 2]), row_axis_(shape_.size() - 2) {
  for (size_t axis = 0; axis < row_axis_; ++axis) {
    if (shape_[axis] != 1) axes_.push_back(static_cast<int64_t>(axis));
  }
}

void Stack::merge_rows(std::span<const TensorView> shared, std::span<const TensorView> others) {
  for (; !axes_.empty(); axes_.pop_back()) {
    const size_t axis = axes_.back();
    const auto follows = [&](const TensorView& tensor) {
      return rows_ == 1 || stride_of(tensor, axis) == rows_ * stride_of(tensor, row_axis_);
    };
    const auto stays = [&](const TensorView& tensor) { return stride_of(tensor, axis) == 0; };
    if (!std::ranges::all_of(shared, stays) || !std::ranges::all_of(others, follows)) return;
    if (rows_ == 1) row_axis_ = axis;
    rows_ *= shape_[axis];
  }
}

int64_t Stack::count() const {
  int64_t count = 1;
  for (const int64_t axis : axes_) count *= shape_[axis];
  return count;
}

StackShape Stack::shape() const {
  StackShape shape{
      .stack = {}, .rows = kernel_count(rows_), .columns = kernel_count(shape_.back())};
  for (int i = 0; i < rank(); ++i) shape.stack[i] = divisor(shape_[axes_[rank() - 1 - i]]);
  return shape;
}

Matrices Stack::rows_of(const TensorView& tensor) const { return describe(tensor, row_axis_); }

Matrices Stack::matrices_of(const TensorView& tensor) const {
  return describe(tensor, tensor.rank() - 2);
}

Matrices Stack::describe(const TensorView& tensor, size_t row_axis) const {
  Matrices matrices{};
  matrices.data = tensor.data;
  matrices.row_stride = stride_of(tensor, row_axis);
  matrices.column_stride = stride_of(tensor, tensor.rank() - 1);
  const auto address = reinterpret_cast<uintptr_t>(tensor.data);
  const bool is_adjacent = matrices.column_stride == 1;
  matrices.has_quads = is_adjacent && address % (4 * byte_width(tensor.type)) == 0;
  matrices.has_octets = is_adjacent && address % 16 == 0;
  note_step(matrices, tensor.shape.back());
  note_step(matrices, matrices.row_stride);
  for (int i = 0; i < rank(); ++i) {
    matrices.stack_strides[i] = stride_of(tensor, axes_[rank() - 1 - i]);
    note_step(matrices, matrices.stack_strides[i]);
  }
  return matrices;
}

void note_step(Matrices& matrices, int64_t elements) {
  matrices.has_quads = matrices.has_quads && elements % 4 == 0;
  matrices.has_octets = matrices.has_octets && elements % 8 == 0;
}

unsigned half_tensors(const ir::Graph& graph, const ir::Node& node, ElementType half) {
  unsigned tensors = node.type.element == half ? 1U << result_tensor : 0;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (graph[node.operands[i]].type.element == half) tensors |= 1U << i;
  }
  return tensors;
}

Finish finish_of(const plan::Launch& launch, FunctionRef<Matrices(const TensorView&)> describe) {
  static_assert(most_epilogue_extras + 1 == ir::Expression::most_operands);
  Finish finish{describe(launch.results[0]), describe(launch.operands[2]), {}};
  std::ranges::transform(launch.operands.subspan(ir::product_operands), finish.extras, describe);
  return finish;
}

TensorView transposed(TensorView tensor) {
  const size_t last = tensor.rank() - 1;
  std::swap(tensor.shape[last - 1], tensor.shape[last]);
  std::swap(tensor.strides[last - 1], tensor.strides[last]);
  return tensor;
}

Dims packed_shape(Dims weights) {
  weights.back() = round_up(std::exchange(weights[weights.size() - 2], weights.back()), 8);
  return weights;
}

void pack_transposed(const TensorView& weights, Arithmetic arithmetic, const TensorView& packed) {
  const TensorView source = transposed(weights);
  const Dims& shape = packed.shape;
  const std::span<float> values(packed.as<float>(), packed.size());
  if (shape != source.shape) std::ranges::fill(values, 0.0F);

  // A band of depths at a time, so that the lines that are read stay in cache.
  constexpr int64_t band = 64;
  const size_t last = shape.size() - 1;
  for (int64_t k = 0; k < source.shape[last]; k += band) {
    const int64_t length = std::min(band, source.shape[last] - k);
    copy_elements(narrowed(source, last, k, length), narrowed(packed, last, k, length));
  }
  if (arithmetic == Arithmetic::tf32)
    std::ranges::transform(values, values.begin(), rounded_to_tf32);
}

}  // namespace tenon::cuda
