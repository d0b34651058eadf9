// A header treats every sample alike, whatever the batch. The model was lowered for some batch
// sizes only, so this tries the sizes that the lowering's guards exclude.
#pragma once

#include "generate/batch_axis.hpp"
#include "generate/compilation.hpp"

namespace tenon::generate {

/// A batch size at which the model gives a sample another result than the program does.
std::optional<int64_t> find_differing_batch(const lowering::Continuation& start,
                                            const Compilation& compilation,
                                            const std::vector<sample::BatchAxis>& input_axes);

}  // namespace tenon::generate
