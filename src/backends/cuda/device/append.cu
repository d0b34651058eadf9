// Writes new rows into a cache that holds the earlier ones already, and zeros into the positions
// that it gains and they do not fill. Its length is read from memory.
//
// Given: `Element` and `Row`, the types of the cache and of the rows.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_append(TENON_ARGUMENTS(AppendArguments) a) {
  let_next_kernel_start();
  for (int64_t item = first_item(); item < a.loops.count; item += item_step()) {
    const Offsets<5> at(a.loops, item);
    const int64_t row = at[3];
    wait_for_earlier_kernels();
    const Row x = row < a.count ? static_cast<const Row*>(a.rows)[at[1]] : Row();
    const int64_t start = a.starts[at[2]];
    const int64_t length = *a.length;
    if (start < 0 || start > length - a.count) {
      a.alarm.raise(Fault::bad_index, start < 0 ? start - length : start + a.count - 1, length);
      continue;
    }
    Element* result = static_cast<Element*>(a.result) + at[0];
    // A window that slides has one new row, so this thread has its column to itself.
    if (const int64_t dropped = a.dropped != nullptr ? a.dropped[at[4]] : 0; dropped != 0) {
      for (int64_t i = 0; i < start; ++i) result[i * a.step] = result[(i + dropped) * a.step];
    }
    if (row < a.count) result[(start + row) * a.step] = stored_as<Element>(value_of(x));
    const int64_t gained = length - a.gained + row;
    if (row < a.gained && (gained < start || gained >= start + a.count))
      result[gained * a.step] = Element();
  }
}

}  // namespace tenon::cuda
