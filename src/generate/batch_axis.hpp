// Lowers a model so that its only free size, if it has one, is the batch.
#pragma once

#include "lowering/stage.hpp"
#include "sample/independence.hpp"

namespace tenon::generate {

struct Batched {
  lowering::Stage stage;
  /// With no free axis these are empty, and a fixed batch is still to be looked for.
  std::vector<sample::BatchAxis> input_axes;
  ir::Size samples = 1;
  std::string dimension;  ///< The model's name for the batch.
};

/// Throws if the model cannot be lowered, or has other free sizes.
Batched lower_batched(const lowering::Continuation& start);

/// With `batch` as the size of each input's axis.
lowering::Stage lower_for_batch(lowering::Continuation start,
                                const std::vector<sample::BatchAxis>& input_axes,
                                const onnx::Dimension& batch);

/// A small number of samples that passes the guards, if there is one besides 1.
std::optional<int64_t> trial_batch(const ir::Facts& facts);

}  // namespace tenon::generate
