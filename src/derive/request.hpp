// The option `derive`: its steps, and the inputs and outputs that they give a model.
#pragma once

#include "onnx/model.hpp"

namespace tenon::derive {

struct Step {
  /// `packed_jacobian` gives the one matrix of `Engine::jacobian`, and has no name in the option.
  enum class Kind { gradient, adjoint, tangent, jacobian, packed_jacobian };

  Kind kind;
  std::vector<std::string> names;  ///< Of inputs and weights.
  std::vector<std::string>
      outputs{};  ///< The rows of a `packed_jacobian`, whose own name is empty.
};

inline std::string gradient_name(const std::string& input) { return "grad_" + input; }
inline std::string adjoint_name(const std::string& port) { return "adj_" + port; }
inline std::string tangent_name(const std::string& port) { return "fwd_" + port; }
inline std::string jacobian_name(const std::string& output, const std::string& input) {
  return "jac_" + output + "_" + input;
}

struct Request {
  std::vector<Step> steps;
  /// The stored weights that the steps name, in order.
  std::vector<std::string> weights;
  /// The inputs that the steps add.
  std::vector<std::string> inputs;
  /// What a run gives: the model's outputs and the steps', or those that `select_outputs` kept.
  std::vector<onnx::ValueInfo> outputs;
};

/// Reads the steps, and adds their inputs to the model's. A weight that one names becomes an
/// optional input. Throws for a step that makes no sense for this model.
Request declare(const std::vector<std::string>& steps, onnx::Model& model);

}  // namespace tenon::derive
