// What a recurrent layer's kernel shares with the sweeps of its derivatives: a block of samples
// goes through all the steps, with its sums in the cache.
#pragma once

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/panels.hpp"
#include "ir/printer.hpp"
#include "ir/recurrence.hpp"

namespace tenon::cpu {

template <class T>
class StepsKernel : public plan::Kernel {
 public:
  double operations(const Launch& launch) const override {
    const Dims& shape = launch.results[0].shape;
    return 2.0 * static_cast<double>(shape[0] * shape[1] * width_ * hidden_);
  }

  void run(const Launch& launch) const override {
    const TensorView& result = launch.results[0];
    const int64_t samples = result.shape[1];
    const int64_t row_bytes = width_ * static_cast<int64_t>(sizeof(T));
    const int64_t most = row_bytes * hidden_ > cached_recurrence_bytes
                             ? samples_for_large_weights
                             : std::max<int64_t>(cached_sum_bytes / row_bytes, 2 * product_rows);
    const int64_t share = std::min(most, ceil_divide(samples, launch.workers.count()));
    const int64_t block = block_size(samples, share, share < product_rows ? 1 : product_rows);
    const int64_t blocks = ceil_divide(samples, block);
    const PerWorker<T> memory(launch.scratch, launch.workers.count(), (1 + block) * width_);
    const double cost = static_cast<double>(result.shape[0] * block * width_) *
                        static_cast<double>(hidden_ + 16) / 16;
    for_each_item(launch.workers, blocks, cost, [&](int64_t item, int worker) {
      run_block(launch, {item * block, std::min(block, samples - item * block), memory[worker]});
    });
  }

 protected:
  using Cell = ir::Recurrent::Cell;
  using Kind = typename CellCall<T>::Kind;

  struct Block {
    int64_t first;
    int64_t rows;
    T* memory;  ///< A row of sums for each sample, and one more.

    Rows<T> at_step(const TensorView& tensor, int64_t step) const {
      return Rows<T>{tensor.as<T>() + step * tensor.strides[0], tensor.strides[1]}.from(first, 0);
    }
  };

  /// Some columns of the recurrence, or their transpose.
  struct Weights {
    prepare::Object panels;
    int64_t depth = 0;
    int64_t columns = 0;
  };

  StepsKernel(const Request& request, Cell cell, bool transposes)
      : routines_(request.isa.dense<T>()),
        cell_(cell),
        hidden_(request.operand(2).type.shape[0].constant_term()),
        width_(hidden_ * ir::gate_count(cell)),
        first_(packed(request, 0, cell == Cell::gru ? 2 * hidden_ : width_, transposes)),
        second_(cell == Cell::gru ? packed(request, 2 * hidden_, hidden_, transposes) : Weights()) {
  }

  virtual void run_block(const Launch& launch, const Block& block) const = 0;

  /// Of the call that makes the next state.
  Kind last_kind() const {
    return cell_ == Cell::gru               ? Kind::gru_candidate
           : cell_ == Cell::gru_reset_after ? Kind::gru_reset_after
           : cell_ == Cell::lstm            ? Kind::lstm
                                            : Kind::rnn;
  }

  /// target = x weights + addend
  void multiply_by(const Weights& weights, const Block& block, Rows<const T> x,
                   Rows<const T> addend, Rows<T> target) const {
    const prepare::Object& panels = weights.panels;
    multiply<T>(routines_,
                {.rows = block.rows,
                 .columns = weights.columns,
                 .depth = weights.depth,
                 .a = x,
                 .panels = {panels->view().as<T>(), weights.depth * routines_.panel_width},
                 .bias = addend,
                 .c = target});
  }

  const DenseRoutines<T>& routines_;
  Cell cell_;
  int64_t hidden_;
  int64_t width_;
  Weights first_;
  Weights second_;  // For a GRU that resets its state before the candidate's product.

 private:
  // A block's sums stay in the first-level cache. Large weights come from further away on every
  // step, and are then worth more samples.
  static constexpr int64_t cached_sum_bytes = 12 * 1024;
  static constexpr int64_t cached_recurrence_bytes = 512 * 1024;
  static constexpr int64_t samples_for_large_weights = 16 * product_rows;

  Weights packed(const Request& request, int64_t first, int64_t count, bool transposes) const {
    const int64_t depth = transposes ? count : hidden_;
    const int64_t columns = transposes ? hidden_ : count;
    const auto pack = [=, &routines = routines_](std::span<const TensorView> values,
                                                 const TensorView& panels) {
      const TensorView& all = values[0];
      Unpacked<T> matrix{all.as<T>() + first * all.strides[1], all.strides[0], all.strides[1]};
      if (transposes) std::swap(matrix.depth_stride, matrix.column_stride);
      pack_panels<T>(routines, matrix, depth, columns, panels.as<T>());
    };
    const std::string layout =
        formatted("compact panels {} wide, from column {}{}", routines_.panel_width, first,
                  transposes ? ", transposed" : "");
    return {request.packed(2, {.layout = layout,
                               .type = element_type_of<T>(),
                               .shape = {packed_size(routines_, depth, columns)},
                               .pack = pack,
                               .takes_strides = true}),
            depth, columns};
  }
};

}  // namespace tenon::cpu
