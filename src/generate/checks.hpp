// Compares what was compiled with the unoptimised graph, on seeded samples.
#pragma once

#include "generate/compilation.hpp"
#include "generate/generator.hpp"
#include "system/write_file.hpp"

namespace tenon::generate {

/// Samples, one after another, and what the reference interpreter makes of them.
struct Trials {
  int64_t samples = 0;
  std::vector<double> inputs;
  std::vector<double> expected;
  std::vector<double> tolerances;
};

Trials make_trials(const Compilation& compilation);

/// Interprets the scheduled program. This and `verify` throw Mismatch if a result differs from the
/// trials' expected value.
Agreement self_check(const Compilation& compilation, const Trials& trials, int64_t level);

/// Builds the header with $CXX, $CXXFLAGS and $LDFLAGS, and runs it. `files` are the folder's, and
/// "plain-NAME.hpp", the same program for plain C++, which serves if Kokkos is not found.
void verify(const Compilation& compilation, const Trials& trials, const Request& request,
            const Files& files, Summary& summary);

}  // namespace tenon::generate
