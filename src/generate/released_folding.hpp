// How release 0.1 made a header's weights, which a migration must know to read them.
#pragma once

#include "passes/passes.hpp"

namespace tenon::generate {

/// Today's passes, but with every constant scale and shift of a layer merged into its weights and
/// its bias. That changes results, so it serves only to tell what an older file's tensors hold.
std::span<const passes::Pass> released_passes();

}  // namespace tenon::generate
