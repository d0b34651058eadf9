// Carries a tangent or an adjoint through all the steps of a recurrent layer. The gates and their
// slopes are computed from the sums as they are needed, and never reach memory.
#include "backends/cpu/recurrent.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class SweepKernel final : public StepsKernel<T> {
 public:
  SweepKernel(const Request& request, const ir::RecurrentSweep& sweep)
      : StepsKernel<T>(request, sweep.cell, sweep.is_backwards), sweep_(sweep) {}

  std::string name() const override { return "recurrent_sweep"; }
  std::string settings() const override {
    return formatted("{}, {}", ir::name_of(sweep_.cell),
                     sweep_.is_backwards ? "backwards" : "forwards");
  }

 private:
  using Block = typename StepsKernel<T>::Block;
  using Cell = ir::Recurrent::Cell;
  using Kind = typename CellCall<T>::Kind;
  using Operand = ir::RecurrentSweep::Operand;

  void run_block(const Launch& launch, const Block& block) const override {
    const int64_t steps = launch.results[0].shape[0];
    Rows<T> carried = rows_of<T>(launch.operands[Operand::start]).from(block.first, 0);
    for (int64_t count = 0; count < steps; ++count) {
      check_for_stop();
      const int64_t step = sweep_.is_backwards ? steps - 1 - count : count;
      const CellCall<T> values{
          .rows = block.rows,
          .hidden = this->hidden_,
          .sums = block.at_step(launch.operands[Operand::sums], step),
          .projected = block.at_step(launch.operands[Operand::projected], step),
          .state = block.at_step(launch.operands[Operand::before], step)};
      const Rows<T> changes = block.at_step(launch.operands[Operand::changes], step);
      const Rows<T> result = block.at_step(launch.results[0], step);
      carried = sweep_.is_backwards ? step_backwards(block, values, carried, changes, result)
                                    : step_forwards(block, values, carried, changes, result);
    }
  }

  Rows<T> step_forwards(const Block& block, const CellCall<T>& values, Rows<T> state,
                        Rows<T> projected, Rows<T> next) const {
    const int64_t candidate = 2 * this->hidden_;
    const Rows<T> sums{block.memory, this->width_};
    SweepCall<T> call{values, sums, projected, state, next, next};
    this->multiply_by(this->first_, block, state,
                      sweep_.cell == Cell::gru_reset_after ? Rows<T>{} : projected, sums);
    if (sweep_.cell == Cell::gru) {
      call.step.kind = Kind::gru_gates;
      this->routines_.cell_tangent(call);
      this->multiply_by(this->second_, block, call.reset, projected.from(0, candidate),
                        sums.from(0, candidate));
    }
    call.step.kind = this->last_kind();
    this->routines_.cell_tangent(call);
    return next;
  }

  Rows<T> step_backwards(const Block& block, const CellCall<T>& values, Rows<T> later, Rows<T> next,
                         Rows<T> result) const {
    const Rows<T> spare{block.memory, this->width_};
    const Rows<T> sums = sweep_.cell == Cell::gru_reset_after ? spare : result;
    const Rows<T> state = result.from(0, this->width_);
    SweepCall<T> call{values, sums, result, state, next, spare, later};
    call.step.kind = this->last_kind();
    this->routines_.cell_adjoint(call);
    if (sweep_.cell == Cell::gru) {
      this->multiply_by(this->second_, block, sums.from(0, 2 * this->hidden_), {}, call.reset);
      call.step.kind = Kind::gru_gates;
      this->routines_.cell_adjoint(call);
    }
    // Only a GRU's state reaches the next one other than through the product.
    const bool is_gru = sweep_.cell == Cell::gru || sweep_.cell == Cell::gru_reset_after;
    this->multiply_by(this->first_, block, sums, is_gru ? state : Rows<T>{}, state);
    return state;
  }

  ir::RecurrentSweep sweep_;
};

}  // namespace

std::optional<Choice> choose_recurrent_sweep(const Request& request) {
  const auto* sweep = request.node.as<ir::RecurrentSweep>();
  if (sweep == nullptr) return std::nullopt;
  std::vector layouts(ir::RecurrentSweep::operand_count, Layout::unit);
  layouts[ir::RecurrentSweep::recurrence] = Layout::absorbed;
  return Choice{float_kernel<SweepKernel>(request.type(), request, *sweep), layouts, Layout::unit};
}

}  // namespace tenon::cpu
