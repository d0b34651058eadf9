// One pass over a whole model that lowers each node only to see whether that works. A value that
// depends on data gets a stand-in, and a node that reads an unknown value is skipped.
#pragma once

#include <optional>

#include "onnx/model.hpp"
#include "tenon/error.hpp"

namespace tenon::lowering {

/// What became of a node. A node that is met several times keeps its worst outcome.
struct Outcome {
  enum class Kind { skipped, lowered, waits, failed };

  Kind kind = Kind::skipped;
  std::string place;   ///< `node "head" (Gemm)`
  std::string reason;  ///< Why it failed, or what it waits for.
  /// Whether the failure is real, and cannot have been caused by a guessed size.
  bool is_certain = false;
};

/// By the address of the node, input or output in the model, in the order in which they were met.
struct Outcomes {
  std::vector<const void*> order;
  std::map<const void*, Outcome> of;
};

/// The inputs' sizes that neither the model nor `dims` fixes are `free_size`, or else symbols.
Outcomes lower_dry(const onnx::Model& model, const std::map<std::string, std::int64_t>& dims,
                   std::optional<std::int64_t> free_size);

}  // namespace tenon::lowering
