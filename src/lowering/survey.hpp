// Looks for obstacles in all of a model, with no call: past the end of each stage, down both
// branches of an If, through the body of a Loop, and on past a node that is refused.
#pragma once

#include "onnx/model.hpp"

namespace tenon::lowering {

struct Findings {
  std::vector<std::string> obstacles;  ///< Leaves out what `list_unsupported` reports.
  std::vector<std::string> unchecked;
};

/// `dims` fixes dimensions by name.
Findings survey(const onnx::Model& model, const std::map<std::string, std::int64_t>& dims);

}  // namespace tenon::lowering
