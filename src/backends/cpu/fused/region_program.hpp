// Removes passes over memory from a region's program, whose tile is often too large for the
// first-level cache. The results keep their bits.
#pragma once

#include "sample/program.hpp"

namespace tenon::cpu {

/// A value that is copied into a part of another, as by a Concat, is computed there.
sample::Program without_copies(sample::Program program);

/// The adjoint of a broadcast is the sum of a `chain`. Each such pair of statements becomes one
/// Fold with the two factors as its sources, which only `compile_operations` understands.
sample::Program with_sums_of_chains(sample::Program program);

}  // namespace tenon::cpu
