// The option `derive`: its steps, and the inputs and outputs that they give a model.
#pragma once

#include "derive/steps.hpp"
#include "onnx/model.hpp"

namespace tenon::derive {

struct Request {
  std::vector<Step> steps;
  /// The stored weights that the steps name, in order.
  std::vector<std::string> weights;
  /// The inputs that the steps add.
  std::vector<std::string> inputs;
  /// What a run gives: the model's outputs and the steps', or those that `select_outputs` kept.
  std::vector<onnx::ValueInfo> outputs;
  /// It is called through this pointer, so that a static program that makes no Request leaves out
  /// all the rules of differentiation.
  decltype(&apply_steps) apply = apply_steps;
};

/// Reads the steps, and adds their inputs to the model's. A weight that one names becomes an
/// optional input. Throws for a step that makes no sense for this model.
Request declare(const std::vector<std::string>& steps, onnx::Model& model);

}  // namespace tenon::derive
