// The linear models and the feature transforms of ai.onnx.ml.
#include <cmath>

#include "ops/interpolation.hpp"
#include "ops/scores.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Value linear_scores(const Node& node, const Size& targets) {
  const Value x = features_of(node);
  const Value coefficients = attribute_table(node, "coefficients", x.type());
  const Value intercepts = attribute_table(node, "intercepts", x.type());
  const Value weights =
      reshape(coefficients, {targets, floor_divide(coefficients.size(0), targets)});
  return matmul(x, transpose(weights), intercepts.size(0) == 0 ? Value() : intercepts);
}

Results linear_regressor(Node& node) {
  return float_result(node, 0,
                      transformed_scores(node, linear_scores(node, node.attribute("targets", 1))));
}

Results linear_classifier(Node& node) {
  const std::vector<int64_t> labels = class_labels(node, "classlabels_ints");
  // A binary classifier may store one score s, the second class's. The first class then gets -s.
  if (labels.size() != 2 || numbers_of(node, "intercepts").size() != 1)
    return classify(node, linear_scores(node, std::ssize(labels)), labels);
  const Value score = linear_scores(node, 1);
  return classify(node, concat({-score, score}, 1), labels);
}

Value real_input(const Node& node) {
  return cast(node.input(0), working_type(node.input(0).type()));
}

Results scaler(Node& node) {
  Value x = real_input(node);
  const auto for_each_feature = [&](const char* name) {
    return broadcast_operand(attribute_table(node, name, x.type()), x.shape());
  };
  if (node.has_attribute("offset")) x = x - for_each_feature("offset");
  if (node.has_attribute("scale")) x = x * for_each_feature("scale");
  return float_result(node, 0, x);
}

Results normalizer(Node& node) {
  const Value x = real_input(node);
  const int kind = node.choice<int>("norm", {"MAX", "L1", "L2"});
  const Value norm = kind == 0   ? reduce(Reduction::maximum, x, {-1})
                     : kind == 1 ? reduce(Reduction::sum, absolute(x), {-1})
                                 : square_root(reduce(Reduction::sum, x * x, {-1}));
  return float_result(node, 0, x / select(equal(norm, 0), 1, norm));
}

Results binarizer(Node& node) {
  return cast(real_input(node) > node.attribute("threshold", 0.0F), node.input(0).type());
}

Results imputer(Node& node) {
  const Value x = node.input(0);
  if (!is_float(x.type())) {
    const Value missing = node.builder().size(node.attribute("replaced_value_int64", 0));
    const Value imputed = cast(integer_table(node, "imputed_value_int64s"), x.type());
    return select(equal(cast(x, ElementType::int64), missing),
                  broadcast_operand(imputed, x.shape()), x);
  }
  const float missing = node.attribute("replaced_value_float", 0.0F);
  const Value imputed = attribute_table(node, "imputed_value_floats", x.type());
  return select(std::isnan(missing) ? logical_not(equal(x, x)) : equal(x, missing),
                broadcast_operand(imputed, x.shape()), x);
}

Results array_feature_extractor(Node& node) {
  const Value indices = node.input(1);
  return gather(with_rank(node.input(0), 2), flatten(indices, 0, indices.rank()), -1);
}

Results feature_vectorizer(Node& node) {
  const auto widths = node.attribute<std::vector<int64_t>>("inputdimensions");
  Values parts = node.inputs();
  if (widths.size() != parts.size())
    fail_invalid("inputdimensions has {} values, not {}", widths.size(), parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value rows = with_rank(cast(parts[i], ElementType::float32), 2);
    const Value features = flatten(rows, 1, rows.rank());
    parts[i] = pad(features, 1, 0, Size(widths[i]) - features.size(1), 0);
  }
  return concat(parts, 1);
}

}  // namespace

Operators classical_operators() {
  return {
      with_rule(rules::moved, {"ArrayFeatureExtractor", 1, array_feature_extractor, "", ml_domain}),
      {"Binarizer", 1, binarizer, "", ml_domain},
      {"FeatureVectorizer", 1, feature_vectorizer, "", ml_domain},
      {"Imputer", 1, imputer, "", ml_domain},
      with_rule(rules::linear_classifier,
                {"LinearClassifier", 1, linear_classifier, "", ml_domain}),
      {"LinearRegressor", 1, linear_regressor, "", ml_domain},
      {"Normalizer", 1, normalizer, "", ml_domain},
      {"Scaler", 1, scaler, "", ml_domain},
  };
}

}  // namespace tenon::ops
