// What the models of ai.onnx.ml share: their input, their tables, and what becomes of their scores.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

inline constexpr const char* ml_domain = "ai.onnx.ml";

/// Input 0 as floats of the shape [samples, features].
Value features_of(const Node& node);

/// An attribute's numbers, whether they are a list, a tensor, or a tensor called `name`_as_tensor.
/// Empty if it is missing.
std::vector<double> numbers_of(const Node& node, const std::string& name);
/// Learned numbers as a vector.
Value table_of(const Node& node, std::span<const double> numbers, ElementType type);
/// These two give an attribute as a vector.
Value attribute_table(const Node& node, const std::string& name, ElementType type);
Value integer_table(const Node& node, std::string_view name);

/// Applies the attribute post_transform to scores[samples, targets].
Value transformed_scores(const Node& node, const Value& scores);

/// The standard makes a result float32. Converters of float64 models declare it as float64, and a
/// result that is declared so keeps its precision.
Value float_result(const Node& node, int position, const Value& result);

/// The label of each class, from the attribute `name`.
std::vector<int64_t> class_labels(const Node& node, std::string_view name);
/// The label of each sample's first highest score.
Value best_labels(const Node& node, const Value& scores, const std::vector<int64_t>& labels);
/// A classifier's outputs: each sample's best label, and the transformed scores.
Values classify(const Node& node, const Value& scores, const std::vector<int64_t>& labels);

}  // namespace tenon::ops
