// What each general kernel is given. The host and the device both read this file.
#pragma once

#include <cstdint>

#include "alarm.cuh"

namespace tenon::cuda {

using std::int64_t;
using std::uint64_t;

/// A size and its reciprocal, so that dividing by it takes only a multiplication.
struct Extent {
  int64_t size;
  uint64_t reciprocal;  ///< (2^64 - 1) / size
};

/// A loop nest, innermost first, and each tensor's strides in it.
template <int tensors>
struct Loops {
  static constexpr int most_axes = 12;

  int64_t count;
  int rank;
  Extent extents[most_axes];
  int64_t strides[tensors][most_axes];
};

/// The result and then the operands.
struct MapArguments {
  static constexpr int most_tensors = 13;

  void* data[most_tensors];
  Loops<most_tensors> loops;
  Alarm alarm;
};

/// target[..., i, j] = source[..., i, j], where the source is contiguous along i and the target
/// along j.
struct TransposeArguments {
  void* target;
  const void* source;
  Loops<2> tiles;  ///< The two innermost loops count tiles along j and i.
  int64_t rows, columns;
  int64_t target_row, source_column;
};
inline constexpr int transpose_tile = 32;

/// Position p of the loops gets values[p - first], or p itself if `count` is zero.
struct SequenceArguments {
  static constexpr int most_values = 32;

  void* target;
  Loops<1> loops;
  int64_t first;
  int count;
  int64_t values[most_values];
};

/// `lanes` threads share each result. Block row y takes the terms from y * `part`, and writes at
/// y * `part_stride`.
struct ReduceArguments {
  void* result;
  const void* x;
  Loops<2> kept;
  Loops<1> reduced;
  int64_t part, part_stride;
  int64_t result_step;  ///< Between the results of one thread.
  int lanes;
  bool are_lanes_adjacent;
};

/// Rows of adjacent elements, each shared by some threads.
struct RowArguments {
  void* result;
  const void* x;
  const void *scale, *bias, *epsilon;
  int64_t rows, length, result_stride, x_stride;
};

/// The loops are over the result, the data and the indices.
struct GatherArguments {
  void* result;
  const void* x;
  const int64_t* indices;
  Loops<3> loops;
  int64_t size, step;
  Alarm alarm;
};

/// One stage of a radix sort of indices. Entry e is index e % length of line e / length, and its
/// key is line * size + index. The first pass reads the indices, and later ones `from`.
struct SegmentsArguments {
  enum class Stage { count, add_up, move, find_starts };
  static constexpr int digit_bits = 8;
  static constexpr int block_entries = 1024;
  struct Entries {
    int64_t* order;
    int64_t* keys;
  };

  const int64_t* indices;
  Loops<1> lines;
  Extent length;
  int64_t step, size;
  Entries from, to;
  unsigned* counts;  ///< [digit][block], and then each digit's total.
  int64_t* starts;
  int64_t blocks;
  int shift;
  Stage stage;
  Alarm alarm;
};

/// The loops are over the result, the updates and the indices, and leave the axis out. Each line
/// has its own indices, which all its `columns` share. Without `sorted`, a thread takes a whole
/// column.
struct ScatterArguments {
  void* result;
  const int64_t* indices;
  const void* updates;
  Loops<3> lines, columns;
  Extent width, length, size;
  int64_t steps[3];
  SegmentsArguments::Entries sorted;
  Alarm alarm;
};

/// The rows of a table: data[indices[row]], or data[row] with no indices.
struct PickedRows {
  const void* data;
  int64_t step;
  const int64_t* indices;
  int64_t index_step, size;
};

/// The loops are over a row of the result, and then of each operand. With `starts`, row r of the
/// result gains the rows order[starts[r]] and on. With a `tile` too, it gains the rows r + t of
/// the operand instead, for each tile t of the order that holds some of those.
struct RowMapArguments {
  static constexpr int most_operands = 12;

  void* result;
  PickedRows operands[most_operands];
  Loops<most_operands + 1> loops;
  Extent width;
  int64_t rows, result_step;
  const int64_t *order, *starts;
  int tile;
  Alarm alarm;
};

/// Rows are samples, and the steps of `projected` and of the result are `step` apart.
struct RecurrentArguments {
  struct Sequence {
    void* data;
    int64_t step, row;
  };

  Sequence result, initial, projected;
  const void *recurrence, *bias;
  int64_t steps, samples;
};

struct DoubleMatrix {
  double* data;
  int64_t row_step, column_step;

#ifdef __CUDA_ARCH__
  __device__ double& at(int64_t row, int64_t column) const {
    return data[row * row_step + column * column_step];
  }
#endif
};

struct DoubleProductArguments {
  static constexpr int block_rows = 128;
  static constexpr int block_columns = 64;

  DoubleMatrix result, a, b, bias, extras[11];
  int64_t rows, columns, depth;
  bool stores_pairs;  ///< Whether each pair of the result's columns is 16 aligned bytes.
};

/// The loops are over the result, the data, and both tables.
/// The loops are over one row for each new position, or for each that the cache gains if those are
/// more. Their tensors are the result, the rows, the starts, the number of the row, and `dropped`.
struct AppendArguments {
  void* result;
  const void* rows;
  const int64_t* starts;
  const int64_t* length;
  const int64_t* dropped;  ///< Null unless a window slides.
  Loops<5> loops;
  int64_t step;  ///< From row to row of the result.
  int64_t count;
  int64_t gained;
  Alarm alarm;
};

struct ResampleArguments {
  float* result;
  const float* x;
  const int64_t* positions;
  const float* weights;
  Loops<3> loops;
  int64_t step;
  int taps;
};

/// The loops are over the result and the operand, and leave the axis out.
struct ScanArguments {
  void* result;
  const void* x;
  Loops<2> lines;
  int64_t length, result_step, x_step;
  int lanes;
};

/// One pass of a merge sort. The loops are over `to` and `x`, and leave the axis out. `from` is
/// contiguous, with sorted runs; in the first pass it is null, and the pass makes such runs.
struct SortArguments {
  int64_t* to;
  const int64_t* from;
  const void* x;
  Loops<2> lines;
  Extent length;
  int64_t to_step, x_step, run;
  bool descending;
};

/// One spatial axis of a sliding window.
struct WindowAxis {
  Extent outputs;
  int64_t inputs, padding, x_stride, result_stride;
  int taps, stride, dilation;
};

struct PoolArguments {
  static constexpr int axes = 3;

  void* result;
  const void* x;
  int64_t count, result_image, x_image;
  Extent channels;  ///< In vectors.
  WindowAxis windows[axes];
};

struct ForestArguments {
  float* result;
  const float* x;
  const int64_t *roots, *nodes;
  const float *thresholds, *leaves;
  int64_t samples, trees, result_stride, x_stride;
  Extent targets;
  int depth, lanes;
};

/// The loops are over the result, a, b and the bias.
struct PlainProductArguments {
  void* result;
  const void *a, *b, *bias;
  Loops<4> loops;
  int64_t depth, a_step, b_step;
};

}  // namespace tenon::cuda
