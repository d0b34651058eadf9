// Writes integers that the host knows: 0, 1, 2, ..., or a few that it lists.
//
// Given: `Element`.
#include "elements.cuh"
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_sequence(TENON_ARGUMENTS(SequenceArguments) a) {
  start_kernel();
  for (int64_t item = first_item(); item < (a.count > 0 ? a.count : a.loops.count);
       item += item_step()) {
    static_cast<Element*>(a.target)[Offsets<1>(a.loops, a.first + item)[0]] =
        stored_as<Element>(a.count > 0 ? a.values[item] : item);
  }
}

}  // namespace tenon::cuda
