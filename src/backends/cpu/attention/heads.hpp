// One launch of an ir::Attention, as the two ways to compute it see it.
#pragma once

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/map_program.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {

/// The keys [first, last).
struct KeyRange {
  int64_t first;
  int64_t last;
};

template <class T>
struct Heads {
  static constexpr size_t q = 0, k = 1, v = 2, scale = 3, mask = 4, ends = 5;

  /// `logits` turns (product, scale, mask) into what the softmax takes.
  Heads(const Launch& launch, const DenseRoutines<T>& routines, const MapProgram<T>& logits,
        const ir::Attention& settings)
      : launch(launch),
        routines(routines),
        logits(logits),
        window(settings.window),
        drops_nan(settings.drops_nan) {}

  const Launch& launch;
  const DenseRoutines<T>& routines;
  const MapProgram<T>& logits;
  int64_t window;
  bool drops_nan;

  const TensorView& result = launch.results[0];
  size_t last_axis = result.rank() - 1;
  Dims stack = axes_of(result.shape, 0, last_axis - 1);
  int64_t count = element_count(stack);
  int64_t queries = result.shape[last_axis - 1];
  int64_t keys = launch.operands[k].shape[last_axis];
  int64_t depth = launch.operands[q].shape[last_axis];
  int64_t width = result.shape[last_axis];
  /// So many neighbouring heads have the same keys, values and ends.
  int64_t group =
      is_shared(k) && is_shared(v) && (!has_ends() || is_shared(ends)) ? stack.back() : 1;

  bool has_ends() const { return launch.operands.size() > ends; }
  bool is_shared(size_t operand) const {
    return !stack.empty() && launch.operands[operand].shape[last_axis - 2] == 1;
  }

  /// A head's matrix, from a row and a column on.
  Matrix matrix(const TensorView& tensor, int64_t head, int64_t row = 0, int64_t column = 0) const {
    const Dims strides = broadcast_strides(tensor.shape, tensor.strides);
    const int64_t offset = offset_at(stack, strides, head) + row * strides[last_axis - 1] +
                           column * strides[last_axis];
    return {advanced(tensor, offset).data, tensor.type, strides[last_axis - 1], strides[last_axis]};
  }
  Matrix matrix(size_t operand, int64_t head, int64_t row = 0, int64_t column = 0) const {
    return matrix(launch.operands[operand], head, row, column);
  }

  /// A head's keys or values as rows, from a key on.
  Matrix cache(size_t operand, int64_t head, int64_t key) const {
    if (operand == v) return matrix(v, head, key);
    const Matrix columns = matrix(k, head, 0, key);
    return {columns.data, columns.type, columns.column_stride, columns.row_stride};
  }

  /// `own_ends` is the head's matrix of ends, if there are any.
  KeyRange seen_by(const Matrix& own_ends, int64_t query) const {
    if (!has_ends()) return {0, keys};
    const int64_t end =
        static_cast<const std::int32_t*>(own_ends.data)[query * own_ends.row_stride];
    return {window == 0 ? 0 : std::max<int64_t>(end - window, 0), end};
  }
  Matrix ends_of(int64_t head) const { return has_ends() ? matrix(ends, head) : Matrix(); }

  void make_logits(Rows<T> scores, int64_t rows, int64_t columns, const Matrix& own_mask) const {
    const std::array<Matrix, 3> operands{{{scores.data, element_type_of<T>(), scores.stride, 1},
                                          {launch.operands[scale].data, element_type_of<T>(), 0, 0},
                                          own_mask}};
    logits.run(rows, columns, operands, operands[0]);
  }
};

/// A head and a block of queries at a time, with the keys and values packed for the products.
template <class T>
void attend_in_blocks(const Heads<T>& heads);

/// Whether there are so few queries that packing the keys would be most of the work.
bool has_few_queries(const Heads<float>& heads);
/// `only_scales` says that the logits need neither a mask nor a cap.
void attend_few_queries(const Heads<float>& heads, bool only_scales);

}  // namespace tenon::cpu
