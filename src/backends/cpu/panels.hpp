// Packs the right-hand side of a product into panels, and splits a product into cache-sized blocks.
#pragma once

#include "backends/cpu/simd/routines.hpp"
#include "backends/cpu/work.hpp"
#include "prepare/loading/object.hpp"

namespace tenon::cpu {

/// b[k][n] is at data[k * depth_stride + n * column_stride].
template <class T>
struct Unpacked {
  const T* data;
  int64_t depth_stride;
  int64_t column_stride;
};

template <class T>
int64_t packed_size(const DenseRoutines<T>& routines, int64_t depth, int64_t columns) {
  return checked_multiply(depth, round_up(columns, routines.panel_width));
}

/// Fills `packed_size` elements of `target`, in the layout of ProductCall::panels.
template <class T>
Rows<const T> pack_panels(const DenseRoutines<T>& routines, Unpacked<T> b, int64_t depth,
                          int64_t columns, T* target);

/// Packs weights that are `matrices` matrices, one after another, as [matrices, panels, depth,
/// panel width].
template <class T>
prepare::Packing in_panels(const DenseRoutines<T>& routines, int64_t matrices, int64_t depth,
                           const Dims& weights);

template <class T>
Rows<const T> panels_of(const Tensor& packed, int64_t matrix = 0) {
  const TensorView& view = packed.view();
  return {view.as<T>() + matrix * view.strides[0], view.strides[1]};
}

/// How the result of `stack` products is split into blocks, each of which is one task.
class Blocking {
 public:
  struct Block {
    int64_t matrix;
    int64_t row;
    int64_t column;
    int64_t rows;
    int64_t columns;
  };
  struct Problem {
    int64_t stack;
    int64_t rows;
    int64_t columns;
    int64_t depth;
    int panel_width;
    int element_bytes;
    bool packs_each_block = false;
    /// Whether a block is followed by the one below it, which has the same weights.
    bool goes_down = false;
  };

  Blocking(const Problem& problem, const Workers& workers);

  int64_t height() const { return height_; }
  int64_t width() const { return width_; }

  /// Calls `body(block, worker)`.
  template <class Body>
  void for_each(Workers& workers, Body body) const {
    const int64_t across = ceil_divide(problem_.columns, width_);
    const int64_t down = ceil_divide(problem_.rows, height_);
    const double cost = static_cast<double>(std::min(height_, problem_.rows) + 2) *
                        static_cast<double>(width_ * (problem_.depth + 8)) / 16;
    for_each_item(workers, problem_.stack * down * across, cost, [&](int64_t task, int worker) {
      const int64_t row = (problem_.goes_down ? task : task / across) % down * height_;
      const int64_t column = (problem_.goes_down ? task / down : task) % across * width_;
      body(Block{task / across / down, row, column, std::min(height_, problem_.rows - row),
                 std::min(width_, problem_.columns - column)},
           worker);
    });
  }

 private:
  Problem problem_;
  int64_t height_;
  int64_t width_;
};

/// The part of `call` that computes a block. The bias and c are whole matrices.
template <class T>
ProductCall<T> part_of(ProductCall<T> call, const Blocking::Block& block, int panel_width) {
  call.rows = block.rows;
  call.columns = block.columns;
  call.a = call.a.from(block.row, 0);
  call.panels = call.panels.from(block.column / panel_width, 0);
  call.bias = call.bias.from(block.row, block.column);
  call.c = call.c.from(block.row, block.column);
  call.finish.row += block.row;
  call.finish.column += block.column;
  return call;
}

/// Runs a call, in several passes over k if it is deep. The result has the same bits either way.
template <class T>
void multiply(const DenseRoutines<T>& routines, const ProductCall<T>& call);

}  // namespace tenon::cpu
