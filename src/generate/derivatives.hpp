// The derivatives in a header: those of `--derive`, and the program behind `jacobian_one`.
#pragma once

#include "generate/compilation.hpp"

namespace tenon::generate {

/// Replaces the compiled model's graphs and ports by its derivative's. `start` begins its lowering.
void differentiate(Compilation& compilation, const lowering::Continuation& start,
                   const Options& options);

/// One row or one column of the Jacobian. The inputs are a sample's, and then a direction among its
/// outputs, in reverse, or else among its inputs. It reads the compilation's own parameters.
struct Slopes {
  sample::Schedule schedule;
  bool is_reverse = false;
};
/// Throws if there is no such program.
Slopes slopes_of(const Compilation& compilation);

}  // namespace tenon::generate
