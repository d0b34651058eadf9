// All the steps of a recurrent layer.
#include "backends/cpu/recurrent.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class RecurrentKernel final : public StepsKernel<T> {
 public:
  explicit RecurrentKernel(const Request& request)
      : StepsKernel<T>(request, request.node.as<ir::Recurrent>()->cell, false) {}

  std::string name() const override { return "recurrent"; }
  std::string settings() const override { return ir::name_of(this->cell_); }

 private:
  using Cell = ir::Recurrent::Cell;

  void run_block(const Launch& launch, const typename StepsKernel<T>::Block& block) const override {
    const int64_t hidden = this->hidden_;
    const bool resets_after = this->cell_ == Cell::gru_reset_after;
    const Rows<T> bias{block.memory, 0};
    const Rows<T> sums{block.memory + this->width_, this->width_};
    if (resets_after)
      std::copy_n(launch.operands[3].as<T>(), hidden, std::fill_n(bias.data, 2 * hidden, T(0)));

    CellCall<T> call{.rows = block.rows,
                     .hidden = hidden,
                     .sums = sums,
                     .state = rows_of<T>(launch.operands[0]).from(block.first, 0)};
    for (int64_t step = 0; step < launch.results[0].shape[0]; ++step) {
      check_for_stop();
      call.projected = block.at_step(launch.operands[1], step);
      call.next = block.at_step(launch.results[0], step);
      this->multiply_by(this->first_, block, call.state, resets_after ? bias : call.projected,
                        sums);
      if (this->cell_ == Cell::gru) {
        call.kind = CellCall<T>::Kind::gru_gates;
        this->routines_.cell(call);
        this->multiply_by(this->second_, block, call.next, call.projected.from(0, 2 * hidden),
                          sums.from(0, 2 * hidden));
      }
      call.kind = this->last_kind();
      this->routines_.cell(call);
      call.state = call.next;
    }
  }
};

}  // namespace

std::optional<Choice> choose_recurrent(const Request& request) {
  if (!request.node.is<ir::Recurrent>()) return std::nullopt;
  return Choice{float_kernel<RecurrentKernel>(request.type(), request),
                {Layout::unit, Layout::unit, Layout::absorbed, Layout::unit},
                Layout::unit};
}

}  // namespace tenon::cpu
