// A recurrent layer: a block of samples goes through all the steps, with its sums in the cache.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/panels.hpp"
#include "ir/printer.hpp"
#include "ir/recurrence.hpp"

namespace tenon::cpu {
namespace {

// A block's sums stay in the first-level cache. Large weights come from further away on every
// step, and are then worth more samples.
constexpr int64_t cached_sum_bytes = 12 * 1024;
constexpr int64_t cached_recurrence_bytes = 512 * 1024;
constexpr int64_t samples_for_large_weights = 16 * product_rows;

template <class T>
class RecurrentKernel final : public plan::Kernel {
 public:
  explicit RecurrentKernel(const Request& request)
      : routines_(request.isa.dense<T>()),
        cell_(request.node.as<ir::Recurrent>()->cell),
        hidden_(request.operand(2).type.shape[0].constant_term()),
        width_(hidden_ * ir::gate_count(cell_)),
        first_(packed_columns(request, 0, cell_ == Cell::gru ? 2 * hidden_ : width_)),
        second_(cell_ == Cell::gru ? packed_columns(request, 2 * hidden_, hidden_) : nullptr) {}

  std::string name() const override { return "recurrent"; }
  std::string settings() const override { return ir::name_of(cell_); }
  double operations(const Launch& launch) const override {
    return 2.0 * static_cast<double>(launch.operands[1].size() * hidden_);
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
    // A row of sums for each sample, after one row for the bias.
    const PerWorker<T> memory(launch.scratch, launch.workers.count(), (1 + block) * width_);
    const double cost = static_cast<double>(result.shape[0] * block * width_) *
                        static_cast<double>(hidden_ + 16) / 16;
    for_each_item(launch.workers, blocks, cost, [&](int64_t item, int worker) {
      run_block(launch, item * block, std::min(block, samples - item * block), memory[worker]);
    });
  }

 private:
  using Cell = ir::Recurrent::Cell;
  using Kind = typename CellCall<T>::Kind;

  prepare::Object packed_columns(const Request& request, int64_t first, int64_t count) const {
    const auto pack = [=, &routines = routines_](std::span<const TensorView> values,
                                                 const TensorView& packed) {
      const TensorView& all = values[0];
      pack_panels<T>(routines,
                     {all.as<T>() + first * all.strides[1], all.strides[0], all.strides[1]},
                     all.shape[0], count, packed.as<T>());
    };
    return request.packed(2, {.layout = formatted("compact panels {} wide, from column {}",
                                                  routines_.panel_width, first),
                              .type = element_type_of<T>(),
                              .shape = {packed_size(routines_, hidden_, count)},
                              .pack = pack,
                              .takes_strides = true});
  }

  void run_block(const Launch& launch, int64_t first, int64_t rows, T* memory) const {
    const auto at_step = [&](const TensorView& tensor, int64_t step) {
      return Rows<T>{tensor.as<T>() + step * tensor.strides[0], tensor.strides[1]}.from(first, 0);
    };
    const Rows<T> sums{memory + width_, width_};
    const auto multiply_state = [&](Rows<const T> state, const prepare::Object& weights,
                                    int64_t column, int64_t columns, Rows<const T> addend) {
      multiply<T>(routines_, {.rows = rows,
                              .columns = columns,
                              .depth = hidden_,
                              .a = state,
                              .panels = {weights->view().as<T>(), hidden_ * routines_.panel_width},
                              .bias = addend.from(0, column),
                              .c = sums.from(0, column)});
    };
    if (cell_ == Cell::gru_reset_after)
      std::copy_n(launch.operands[3].as<T>(), hidden_, std::fill_n(memory, 2 * hidden_, T(0)));

    CellCall<T> call{.rows = rows,
                     .hidden = hidden_,
                     .sums = sums,
                     .state = rows_of<T>(launch.operands[0]).from(first, 0)};
    for (int64_t step = 0; step < launch.results[0].shape[0]; ++step) {
      check_for_stop();
      call.projected = at_step(launch.operands[1], step);
      call.next = at_step(launch.results[0], step);
      if (cell_ == Cell::gru) {
        multiply_state(call.state, first_, 0, 2 * hidden_, call.projected);
        call.kind = Kind::gru_gates;
        routines_.cell(call);
        multiply_state(call.next, second_, 2 * hidden_, hidden_, call.projected);
        call.kind = Kind::gru_candidate;
      } else {
        const bool resets_after = cell_ == Cell::gru_reset_after;
        multiply_state(call.state, first_, 0, width_,
                       resets_after ? Rows<const T>{memory, 0} : call.projected);
        call.kind = resets_after          ? Kind::gru_reset_after
                    : cell_ == Cell::lstm ? Kind::lstm
                                          : Kind::rnn;
      }
      routines_.cell(call);
      call.state = call.next;
    }
  }

  const DenseRoutines<T>& routines_;
  Cell cell_;
  int64_t hidden_;
  int64_t width_;
  prepare::Object first_;
  prepare::Object second_;  // For a GRU that resets its state before the candidate's product.
};

}  // namespace

std::optional<Choice> choose_recurrent(const Request& request) {
  if (!request.node.is<ir::Recurrent>()) return std::nullopt;
  return Choice{float_kernel<RecurrentKernel>(request.type(), request),
                {Layout::unit, Layout::unit, Layout::absorbed, Layout::unit},
                Layout::unit};
}

}  // namespace tenon::cpu
