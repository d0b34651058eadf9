// An expression over gathered rows, or its sums at each receiver. A thread takes `width` neighbours
// of one row of the result, and an operand whose bit is set in `repeated` has one element for them
// all.
//
// Given: `Element` and `evaluate`.
// Settings: operand_count, width, repeated.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

using Run = Vector<Element, width>;
using Places = Offsets<1 + operand_count>;

template <class... Loaded>
__device__ Run evaluate_row(const RowMapArguments& a, const Places& at, int64_t row,
                            const Loaded&... operands) {
  constexpr int next = sizeof...(Loaded);
  Run run;
  if constexpr (next == operand_count) {
#pragma unroll
    for (int i = 0; i < width; ++i) run.at[i] = evaluate(a.alarm, operands.at[i]...);
    return run;
  } else {
    const PickedRows& rows = a.operands[next];
    int64_t index = rows.indices != nullptr ? rows.indices[row * rows.index_step] : row;
    const bool exists = rows.indices == nullptr || a.alarm.accepts(index, rows.size);
    const Element* first =
        static_cast<const Element*>(rows.data) + index * rows.step + at[1 + next];
    if (exists && (repeated >> next & 1) == 0) {
      run = vector_at<width>(first);
    } else {
      const Element one = exists ? *first : math::FloatLayout<Element>::not_a_number;
      for (Element& element : run.at) element = one;
    }
    return evaluate_row(a, at, row, operands..., run);
  }
}

extern "C" __global__ void tenon_row_map(TENON_ARGUMENTS(RowMapArguments) a) {
  start_kernel();
  for (int64_t item = first_item(); item < a.rows * a.width.size; item += item_step()) {
    int64_t row = item;
    const Places at(a.loops, take_index(row, a.width));
    Run& result = vector_at<width>(static_cast<Element*>(a.result) + row * a.result_step + at[0]);
    if (a.starts == nullptr) {
      result = evaluate_row(a, at, row);
      continue;
    }
    int64_t first = a.starts[row];
    int64_t last = a.starts[row + 1];
    if (first == last) continue;
    if (a.tile != 0) {
      first = row + first / a.tile;
      last = row + (last - 1) / a.tile + 1;
    }
    Run total = result;
#pragma unroll 4
    for (int64_t place = first; place < last; ++place) {
      const Run term = evaluate_row(a, at, a.tile != 0 ? place : a.order[place]);
#pragma unroll
      for (int i = 0; i < width; ++i) total.at[i] += term.at[i];
    }
    result = total;
  }
}

}  // namespace tenon::cuda
