// Finds the blocks of statements that a deep network repeats with other weights, such as residual
// blocks. Printed once in a loop, they compile in a fraction of the time.
#pragma once

#include <map>

#include "sample/uses.hpp"

namespace tenon::emit {

/// A buffer that each trip leaves for the next one.
struct CarriedBuffer {
  int before;  ///< What the first trip reads.
  int after;   ///< What the first trip leaves in its place.
  int last;    ///< What the last trip leaves.
};

/// `length` statements, and their copies that follow. Later statements read nothing that the trips
/// write but the `last` buffers.
struct RepeatedBlock {
  int length;
  int trips;
  std::vector<CarriedBuffer> carried;
  /// For each parameter that the first trip reads outside its layers: how far on the next one's is.
  std::map<int, int64_t> parameter_steps;
};

/// The block that starts at statement `first`, if it spares enough layers to be worth a loop. The
/// parameters must have their offsets.
std::optional<RepeatedBlock> repeated_block_at(const sample::Program& program,
                                               const std::vector<sample::Uses>& uses, int first);

}  // namespace tenon::emit
