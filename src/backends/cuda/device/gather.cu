// Gather and GatherElements. An index that is out of range gives all ones, which is NaN in a float.
//
// Given: `Element`, an unsigned integer of the right size.
// Settings: width.
#include "threads.cuh"

namespace tenon::cuda {

extern "C" __global__ void tenon_gather(TENON_ARGUMENTS(GatherArguments) a) {
  start_kernel();
  for (int64_t item = first_item(); item < a.loops.count; item += item_step()) {
    const Offsets<3> at(a.loops, item);
    int64_t index = a.indices[at[2]];
    Vector<Element, width> picked;
    if (a.alarm.accepts(index, a.size)) {
      picked = vector_at<width>(static_cast<const Element*>(a.x) + at[1] + index * a.step);
    } else {
      for (Element& element : picked.at) element = ~Element();
    }
    vector_at<width>(static_cast<Element*>(a.result) + at[0]) = picked;
  }
}

}  // namespace tenon::cuda
