// A pass of a merge sort in which each element finds its own place, by counting those before it.
// Ties go by position, so the order is total and no two elements find the same place.
//
// Given: `Element`.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_sort(TENON_ARGUMENTS(SortArguments) a) {
  start_kernel();
  const int64_t length = a.length.size;
  for (int64_t item = first_item(); item < a.lines.count * length; item += item_step()) {
    int64_t line = item;
    const int64_t place = take_index(line, a.length);
    const Offsets<2> at(a.lines, line);
    const Element* x = static_cast<const Element*>(a.x) + at[1];
    const int64_t own = a.from == nullptr ? place : a.from[item];
    const auto value = value_of(x[own * a.x_step]);
    const auto comes_before = [&](int64_t position) {
      const auto other = value_of(x[position * a.x_step]);
      if (precedes(other, value)) return !a.descending;
      return precedes(value, other) ? a.descending : position < own;
    };

    const int64_t start = place & -a.run;
    int64_t rank = start;
    if (a.from == nullptr) {
      for (int64_t i = start; i < integers::minimum(start + a.run, length); ++i)
        rank += comes_before(i);
    } else {
      const int64_t sibling = start ^ a.run;
      int64_t low = sibling;
      for (int64_t high = integers::minimum(sibling + a.run, length); low < high;) {
        const int64_t middle = (low + high) / 2;
        if (comes_before(a.from[line * length + middle])) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      rank = (start & sibling) + (place - start) + (low - sibling);
    }
    a.to[at[0] + rank * a.to_step] = own;
  }
}

}  // namespace tenon::cuda
