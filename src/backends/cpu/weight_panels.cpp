#include "backends/cpu/weight_panels.hpp"

namespace tenon::cpu {
namespace {

// A worker's memory starts with a cache line that says which strips it has decoded.
constexpr int64_t label_size = 16;
// For more rows than this, decoding once to memory is quicker than decoding for each row.
constexpr int64_t most_single_rows = 2;

}  // namespace

template <class T>
WeightPanels<T>::WeightPanels(const Request& request, int64_t matrices, int64_t depth)
    : routines_(request.isa.dense<T>()), depth_(depth) {
  if (const auto narrow = plan::NarrowMatrices::of(request.graph, request.node)) {
    strips_.emplace(request, *narrow);
    decoder_ = request.isa.narrow.decoder_of(narrow->format());
  } else {
    panels_ = request.packed(
        1, in_panels(routines_, matrices, depth, ir::evaluate(request.operand(1).type.shape)));
  }
}

template <class T>
int64_t WeightPanels<T>::work_size(int64_t width) const {
  return strips_ ? label_size + packed_size(routines_, round_up(depth_, Strips::term_unit), width)
                 : 0;
}

template <class T>
void WeightPanels<T>::start(const PerWorker<T>& work, int workers) const {
  for (int worker = 0; strips_ && worker < workers; ++worker)
    std::fill_n(work[worker], label_size, 0);
}

template <>
void WeightPanels<float>::multiply_narrow(ProductCall<float>& call, const Blocking::Block& block,
                                          float* work) const {
  const Strips strips = strips_->part(block.matrix, block.column, block.columns);
  if (call.rows <= most_single_rows && call.pieces.data == nullptr &&
      depth_ % Strips::term_unit == 0) {
    const Rows<float> sums{work + label_size, round_up(call.columns, routines_.lanes)};
    std::fill_n(work, label_size, 0);
    for (int64_t i = 0; i < call.rows; ++i) decoder_.multiply_row(call.a[i], strips, sums[i]);
    return finish_sums<float>(routines_, call, sums);
  }
  const Rows<float> panels{work + label_size,
                           round_up(depth_, Strips::term_unit) * routines_.panel_width};
  const auto label = reinterpret_cast<std::uintptr_t>(strips.strips.data);
  if (std::memcmp(work, &label, sizeof label) != 0) {
    decoder_.decode(strips, panels, routines_.panel_width);
    std::memcpy(work, &label, sizeof label);
  }
  call.panels = panels;
  call.upcoming = strips.strips[ceil_divide(strips.columns, routines_.lanes)];
  cpu::multiply(routines_, call);
}

template <class T>
void WeightPanels<T>::multiply(ProductCall<T> call, const Blocking::Block& block, T* work) const {
  if constexpr (std::is_same_v<T, float>) {
    if (strips_) return multiply_narrow(call, block, work);
  }
  call.panels = panels_of<T>(*panels_, block.matrix).from(block.column / routines_.panel_width, 0);
  cpu::multiply(routines_, call);
}

template class WeightPanels<float>;
template class WeightPanels<double>;

}  // namespace tenon::cpu
