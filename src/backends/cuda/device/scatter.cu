// Updates through indices. One thread applies all the updates of an element, in their order, so
// there is no atomic operation. It is the thread of the first of them, if the indices are sorted.
//
// Given: `Element` and `combine`.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

__device__ inline void update(const ScatterArguments& a, int64_t target, int64_t source) {
  Element& element = static_cast<Element*>(a.result)[target];
  element = stored_as<Element>(
      combine(value_of(element), value_of(static_cast<const Element*>(a.updates)[source])));
}

extern "C" __global__ void tenon_scatter(TENON_ARGUMENTS(ScatterArguments) a) {
  start_kernel();
  const auto [order, keys] = a.sorted;
  const int64_t entries = a.lines.count * (keys != nullptr ? a.length.size : 1);
  for (int64_t item = first_item(); item < entries * a.width.size; item += item_step()) {
    int64_t entry = item;
    const Offsets<2> column(a.columns, take_index(entry, a.width));
    if (keys == nullptr) {
      const Offsets<3> at(a.lines, entry);
      for (int64_t i = 0; i < a.length.size; ++i) {
        int64_t index = a.indices[at[2] + i * a.steps[2]];
        if (a.alarm.accepts(index, a.size.size))
          update(a, at[0] + column[0] + index * a.steps[0], at[1] + column[1] + i * a.steps[1]);
      }
      continue;
    }
    const int64_t key = keys[entry];
    int64_t line = key;
    const int64_t index = take_index(line, a.size);
    if (line == a.lines.count || (entry > 0 && keys[entry - 1] == key)) continue;
    const Offsets<2> at(a.lines, line);
    for (; entry < entries && keys[entry] == key; ++entry) {
      update(a, at[0] + column[0] + index * a.steps[0],
             at[1] + column[1] + (order[entry] - line * a.length.size) * a.steps[1]);
    }
  }
}

}  // namespace tenon::cuda
