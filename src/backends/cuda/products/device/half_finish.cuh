// Finishes a tile of half_product.cu straight from the registers that summed it.
//
// The settings `octet_tensors`, `row_tensors` and `column_tensors` have bits as in `halves`. They
// say which tensors have octets, which have one row for all, and which one column.
#pragma once

#include "finish.cuh"
#include "half_sums.cuh"

namespace tenon::cuda {

/// Eight adjacent elements of a row. Halves stay in pairs, which takes half the registers.
template <int tensor>
class Octet {
 public:
  /// An octet beyond the end of the row has any values.
  __device__ void read(const Matrix& matrix, int row, int column, int end) {
    if constexpr (is_repeated) {
      words_[0].at[0] = __float_as_uint(*matrix.at(row, 0));
    } else if constexpr (is_whole) {
      const Pointer first = matrix.data + (row * matrix.row_stride + min(column, end - 8));
#pragma unroll
      for (int i = 0; i < quads; ++i)
        words_[i] = vector_at<4>(static_cast<const unsigned*>(first.address) + 4 * i);
    } else {
#pragma unroll
      for (int i = 0; i < 8; ++i)
        words_[i / 4].at[i % 4] = __float_as_uint(*matrix.at(row, min(column + i, end - 1)));
    }
  }

  __device__ float operator[](int i) const {
    if (is_repeated) return __uint_as_float(words_[0].at[0]);
    if (quads == 1) return of_pair<Half>(words_[0].at[i / 2], i % 2);
    return __uint_as_float(words_[i / 4 % quads].at[i % 4]);
  }

  __device__ static void write(const Matrix& matrix, int row, int column, int end,
                               const float (&x)[8]) {
    const Pointer first = matrix.data + (row * matrix.row_stride + column);
    if constexpr (quads == 1) {
      const Vector<unsigned, 4> pairs{{pair_of<Half>(x[0], x[1]), pair_of<Half>(x[2], x[3]),
                                       pair_of<Half>(x[4], x[5]), pair_of<Half>(x[6], x[7])}};
      if (column < end) vector_at<4>(static_cast<unsigned*>(first.address)) = pairs;
    } else {
      const Matrix known = is_whole ? matrix.with_quads(true) : matrix;
      known.write(row, column, end, {{x[0], x[1], x[2], x[3]}});
      known.write(row, column + 4, end, {{x[4], x[5], x[6], x[7]}});
    }
  }

 private:
  static constexpr bool is_whole = tensor == norm_tensor || (octet_tensors >> tensor & 1) != 0;
  static constexpr bool is_repeated = (column_tensors >> tensor & 1) != 0;
  static constexpr int quads = is_whole && is_half(tensor) ? 1 : 2;
  Vector<unsigned, 4> words_[quads];
};

/// The bias and the epilogue's operands from `tensor` on, for one octet of each of a lane's rows.
template <int tensor = first_extra_operand - 1,
          bool exists = (tensor < first_extra_operand + extra_count)>
class PendingOctets {
 public:
  __device__ void read(const ProductArguments& in, const StackIndex& index, int first_row,
                       int column) {
    const Matrix matrix = own_matrix(in, index);
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      const int row = rows == 1 ? 0 : min(first_row + HalfSums::row(i), in.shape.rows - 1);
      octets_[i].read(matrix, row, column, in.shape.columns);
    }
    rest_.read(in, index, first_row, column);
  }

  __device__ void give(float* x, int own_row, int i) const {
    *x = octets_[own_row % rows][i];
    rest_.give(x + 1, own_row, i);
  }

  /// Brings their tiles into the cache, while the team waits for its turn and multiplies.
  __device__ static void prefetch_tiles(const ProductArguments& in, const StackIndex& index,
                                        const Job& job) {
    constexpr int line = is_half(tensor) ? 64 : 32;
    constexpr int row_lines = (tile_columns + line - 1) / line;
#pragma unroll
    for (int i = 0; rows > 1 && i < tile_rows * row_lines; i += team_threads) {
      const int own = i + team_thread();
      const int row = job.first_row + min(own / row_lines, tile_rows - 1);
      const int column = job.first_column + own % row_lines * line;
      if (row < in.shape.rows && column < in.shape.columns)
        prefetch(own_matrix(in, index).at(row, column).address);
    }
    PendingOctets<tensor + 1>::prefetch_tiles(in, index, job);
  }

 private:
  static constexpr int rows = (row_tensors >> tensor & 1) != 0 ? 1 : HalfSums::rows;

  __device__ static Matrix own_matrix(const ProductArguments& in, const StackIndex& index) {
    if (tensor < first_extra_operand) return index.of(in.finish.bias);
    return extra_of(in, index, max(tensor - first_extra_operand, 0));
  }

  Octet<tensor> octets_[rows];
  PendingOctets<tensor + 1> rest_;
};

template <int tensor>
struct PendingOctets<tensor, false> {
  __device__ void read(const ProductArguments&, const StackIndex&, int, int) {}
  __device__ void give(float*, int, int) const {}
  __device__ static void prefetch_tiles(const ProductArguments&, const StackIndex&, const Job&) {}
};

/// It leaves the results in `sums`, rounded as they are stored.
__device__ inline void finish_tile(const ProductArguments& in, const Job& job, HalfSums& sums) {
  const StackIndex index(in.shape, job.matrix);
  const Matrix result = makes_parts ? part_of(in, job.part, job.matrix) : result_of(in, index);
  // Each octet's operands are read while the one before is computed.
  PendingOctets<> pending[2];
  const auto read = [&](int octet) {
    if (!makes_parts && octet < HalfSums::octets)
      pending[octet % 2].read(in, index, job.first_row, job.first_column + HalfSums::column(octet));
  };
  read(0);
#pragma unroll
  for (int octet = 0; octet < HalfSums::octets; ++octet) {
    read(octet + 1);
#pragma unroll
    for (int own_row = 0; own_row < HalfSums::rows; ++own_row) {
      float y[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        y[i] = sums.at(own_row, octet, i);
        if (makes_parts) continue;
        float x[extra_count + 1];
        pending[octet % 2].give(x, own_row, i);
        x[0] += y[i];
        y[i] = apply_epilogue(x);
      }
      const int row = job.first_row + HalfSums::row(own_row);
      if (writes_result) {
        Octet<result_tensor>::write(result, row, job.first_column + HalfSums::column(octet),
                                    row < in.shape.rows ? in.shape.columns : 0, y);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const unsigned pair = pair_of<Half>(y[i & ~1], y[i | 1]);
        sums.at(own_row, octet, i) = is_half(result_tensor) ? of_pair<Half>(pair, i % 2) : y[i];
      }
    }
  }
}

}  // namespace tenon::cuda
