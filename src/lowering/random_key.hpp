// Makes a model that draws random numbers a plain function of one more input, the key.
#pragma once

#include "onnx/model.hpp"

namespace tenon::lowering {

/// An Engine gives one key for a run, by itself. A header's caller gives one for each sample.
/// ops/random.hpp has the layouts.
enum class KeyFor { run, sample };

/// Each node that draws gets a number, the key, and the trip number of each loop around it.
void add_random_key(onnx::Model& model, KeyFor use);

}  // namespace tenon::lowering
