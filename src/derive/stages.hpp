// Differentiates a model while it is lowered, a stage at a time. The stages before the last run as
// they are, and find the sizes, the branches and the indices. The last stage then computes them all
// again, with those held fixed, and is differentiated as one graph.
#pragma once

#include "derive/request.hpp"
#include "lowering/stage.hpp"

namespace tenon::derive {

/// The weights that the request names stay symbolic, and the inputs that it adds are left out.
void prepare(lowering::Continuation& start, const Request& request);

class Stages {
 public:
  /// For a model that is not differentiated.
  Stages() = default;
  explicit Stages(std::shared_ptr<const Request> request) : request_(std::move(request)) {}

  /// Makes a newly lowered stage ready to plan, and gives the object for the stage after it.
  Stages finish(lowering::Stage& stage, const onnx::Model& model, const lowering::Call* call,
                const std::vector<std::string>& disabled_passes) const;

 private:
  struct Earlier {
    ir::Graph graph;
    std::vector<lowering::Slot> inputs;
    std::vector<lowering::Slot> outputs;
  };

  NamedGraph join(lowering::Stage& last, const onnx::Model& model) const;

  std::shared_ptr<const Request> request_;
  std::vector<std::shared_ptr<const Earlier>> earlier_;
};

}  // namespace tenon::derive
