// A model's inputs, outputs and metadata, as users see them, and the checks of a call against them.
#pragma once

#include "onnx/model.hpp"
#include "tenon/tenon.hpp"

namespace tenon::engine {

/// Throws unless an input takes such a tensor, as itself or as one of its items.
void check_input(const TensorInfo& expected, ElementType type, const Dims& shape);

struct Interface {
  Interface(const onnx::Model& model, const std::vector<onnx::ValueInfo>& results,
            const Options& options);

  /// Each of these throws an Error that says what the model expects.
  std::size_t input_index(std::string_view name) const;
  std::size_t output_index(std::string_view name) const;
  void check_input_count(std::size_t count) const;
  void check_inputs(std::span<const TensorView> tensors) const;
  /// Throws if a port needs `run_values`.
  void require_numbers() const;

  /// The optional inputs are numbered after the others.
  const TensorInfo& input(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : optional_inputs[index - inputs.size()];
  }

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> optional_inputs;
  std::vector<TensorInfo> outputs;
  /// For each output of class labels, the classes that its results share. Null for other outputs.
  std::vector<std::shared_ptr<const std::vector<std::string>>> string_classes;
  bool needs_values = false;
  Metadata metadata;
  std::map<std::string, std::size_t, std::less<>> input_positions;
};

}  // namespace tenon::engine
