// An ir::Region as one kernel: a tile of rows is gathered, goes through the body, and is summed.
#pragma once

#include "ir/primitives.hpp"

namespace tenon::cpu {

bool has_region_kernel(const ir::Region& region);

}  // namespace tenon::cpu
