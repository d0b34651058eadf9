// Groups rows by their indices, with a counting sort.
#pragma once

#include "backends/cpu/kernels.hpp"

namespace tenon::cpu {

/// Writes the three parts of an ir::Segments, which are 2 n + `count` + 1 numbers for n indices.
void find_segments(const TensorView& indices, int64_t count, int64_t* result);

}  // namespace tenon::cpu
