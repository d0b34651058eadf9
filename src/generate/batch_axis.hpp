// Lowers a model so that its only free size, if it has one, is the batch.
#pragma once

#include "lowering/stage.hpp"
#include "sample/independence.hpp"

namespace tenon::generate {

struct Batched {
  lowering::Stage stage;
  /// Empty if no input has a free axis. The caller must then look for a batch of fixed size.
  std::vector<sample::BatchAxis> input_axes;
  ir::Size samples = 1;
  std::string dimension;  ///< The model's name for the batch.
};

/// Throws if the model cannot be lowered, or has other free sizes.
Batched lower_batched(const lowering::Continuation& start);

/// Lowers the model with `batch` as the size of each input's batch axis.
lowering::Stage lower_for_batch(lowering::Continuation start,
                                const std::vector<sample::BatchAxis>& input_axes,
                                const onnx::Dimension& batch);

/// A batch size of 3 or 2 that passes the guards, if either does.
std::optional<int64_t> trial_batch(const ir::Facts& facts);

}  // namespace tenon::generate
