// The kernels that run a per-sample program. There is one, unless its code would be too long.
#pragma once

#include "backends/cuda/fused/source.hpp"
#include "backends/cuda/runtime/device.hpp"
#include "sample/stages.hpp"

namespace tenon::cuda {

/// Where the tensor of a stage's port is.
struct Home {
  enum class Kind { operand, result, scratch };

  Kind kind;
  /// A position among the launch's tensors. In the scratch memory, how many values of each sample
  /// come before the tensor.
  int64_t place;
};

struct PrintedStage {
  sample::Program program;
  FusedSource source;
  /// For each input, and then for each output.
  std::vector<Home> homes;
};

struct PrintedStages {
  std::vector<PrintedStage> stages;
  int64_t scratch_values = 0;  ///< For each sample.
};

/// No stages if the program does not suit a fused kernel.
PrintedStages print_stages(const sample::Program& whole, ElementType scalar, const Device& device);

}  // namespace tenon::cuda
