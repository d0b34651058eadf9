// The linear models and the feature transforms of ai.onnx.ml.
#include <cmath>

#include "ops/interpolation.hpp"
#include "ops/scores.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Value attribute_table(const Node& node, const std::string& name, ElementType type) {
  return table_of(node, numbers_of(node, name), type);
}

Value integer_table(const Node& node, std::string_view name) {
  const auto values = node.attribute<std::vector<int64_t>>(name);
  return node.builder().constant(
      tensor_of_integers(ElementType::int64, {std::ssize(values)}, values));
}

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

/// A float is truncated. NaN, and what is beyond int64, is in no category.
Value matches_category(const Value& x, const Value& categories) {
  if (!is_float(x.type())) return equal(cast(x, ElementType::int64), categories);
  const Value fits = absolute(x) < 0x1p63;
  return logical_and(fits, equal(cast(select(fits, x, 0), ElementType::int64), categories));
}

Results one_hot_encoder(Node& node) {
  if (!node.has_attribute("cats_int64s"))
    fail_unsupported("the element type string is unsupported");
  const Value categories = integer_table(node, "cats_int64s");
  const Value matches = matches_category(unsqueeze(node.input(0), -1), categories);
  const Value y = cast(matches, ElementType::float32);
  if (node.flag("zeros", true)) return y;
  // An unknown category must be an error, so it is made an index out of range for a Gather.
  const Value unknown =
      cast(logical_not(reduce(Reduction::maximum, matches, {-1})), ElementType::int64);
  return y * gather(reshape(node.builder().literal(1, ElementType::float32), {1}), unknown, 0);
}

Results label_encoder(Node& node) {
  const auto table = [&](const std::string& role) {
    if (node.has_attribute(role + "_tensor"))
      return node.builder().stored(node.attribute<std::shared_ptr<StoredTensor>>(role + "_tensor"));
    if (node.has_attribute(role + "_int64s")) return integer_table(node, role + "_int64s");
    if (!node.has_attribute(role + "_floats"))
      fail_unsupported("the element type string is unsupported");
    return attribute_table(node, role + "_floats", ElementType::float32);
  };
  const Value keys = table("keys");
  const Value values = with_shape(table("values"), {keys.size(0)});
  const Value fallback =
      node.has_attribute("default_tensor") ? table("default")
      : is_float(values.type())
          ? node.builder().literal(node.attribute("default_float", -0.0F), values.type())
          : node.builder().size(node.attribute("default_int64", -1), values.type());
  // Position 0 is the default's.
  const Value position = look_up(node.input(0), keys);
  return gather(concat({reshape(fallback, {1}), values}, 0), position, 0);
}

Results zip_map(Node& node) {
  const Value scores = node.input(0);
  const int64_t classes =
      std::max(std::ssize(node.attribute<std::vector<std::string>>("classlabels_strings", {})),
               std::ssize(node.attribute<std::vector<int64_t>>("classlabels_int64s", {})));
  if (scores.rank() > 2 || !node.facts().require(equal(scores.size(-1), classes))) {
    fail_invalid("it has {} classes, but its scores have the shape {}", classes,
                 node.facts().describe(scores.shape()));
  }
  return scores;
}

}  // namespace

Operators classical_operators() {
  return {
      with_labels(labels::moved,
                  {"ArrayFeatureExtractor", 1, array_feature_extractor, "", ml_domain}),
      {"Binarizer", 1, binarizer, "", ml_domain},
      {"Imputer", 1, imputer, "", ml_domain},
      with_labels(labels::encoder, {"LabelEncoder", 2, label_encoder, "", ml_domain}),
      with_labels(labels::linear_classifier,
                  {"LinearClassifier", 1, linear_classifier, "", ml_domain}),
      {"LinearRegressor", 1, linear_regressor, "", ml_domain},
      {"Normalizer", 1, normalizer, "", ml_domain},
      {"OneHotEncoder", 1, one_hot_encoder, "", ml_domain},
      {"Scaler", 1, scaler, "", ml_domain},
      with_labels(labels::zip_map,
                  {"ZipMap", 1, zip_map,
                   "An Engine gives the tensor of scores, a column for each class", ml_domain}),
  };
}

}  // namespace tenon::ops
