// Packs the buffers of a per-sample program into one small workspace, by their lifetimes.
#pragma once

#include "sample/program.hpp"

namespace tenon::sample {

struct StorageRules {
  /// Whether inputs and outputs are in the workspace too. Inputs are then live from the start, and
  /// outputs until the end.
  bool holds_ports = false;
  /// Every buffer starts at a multiple of this, and owns the padding up to the next.
  int64_t alignment = 1;
};

/// Sets the buffers' offsets, and returns the workspace's size in elements. An elementwise
/// statement may overwrite a source that it is the last to read.
int64_t plan_storage(Program& program, const StorageRules& rules);

/// How many elements of local buffers are needed at each moment.
std::vector<int64_t> live_sizes(const Program& program);

}  // namespace tenon::sample
