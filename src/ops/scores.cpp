#include "ops/scores.hpp"

#include <limits>
#include <numbers>

#include "ops/interpolation.hpp"

namespace tenon::ops {
namespace {

enum class PostTransform { none, softmax, logistic, softmax_zero, probit };

/// sqrt(2) erfinv(2 p - 1), by Winitzki's approximation, which the standard's reference uses too.
Value probit(const Value& p) {
  constexpr double a = 0.147;
  const Value wide = cast(p, ElementType::float64);
  const Value x = 2 * wide - 1;
  // This is 1 - x * x, which would cancel for a small p.
  const Value logarithm = log(4 * wide * (1 - wide));
  const Value v = 2 / (std::numbers::pi * a) + logarithm / 2;
  const Value size = square_root(2 * maximum(square_root(v * v - logarithm / a) - v, 0));
  return cast(call(Function::sign, {x}) * size, p.type());
}

/// A softmax in which scores of zero take no part.
Value softmax_zero(const Value& x) {
  const Value is_zero = absolute(x) <= 1e-7;
  const Value others = select(is_zero, -std::numeric_limits<double>::infinity(), x);
  const Value powers = select(is_zero, 0, exp(x - reduce(Reduction::maximum, others, {1})));
  return powers / reduce(Reduction::sum, powers, {1});
}

}  // namespace

Value features_of(const Node& node) {
  const Value x = node.input(0);
  if (x.rank() > 2) fail_invalid("its input has {} axes, not 1 or 2", x.rank());
  return cast(with_rank(x, 2), working_type(x.type()));
}

std::vector<double> numbers_of(const Node& node, const std::string& name) {
  using TensorAttribute = std::shared_ptr<StoredTensor>;
  for (const std::string& spelling : {name, name + "_as_tensor"}) {
    if (!node.has_attribute<TensorAttribute>(spelling)) continue;
    const auto tensor = node.attribute<TensorAttribute>(spelling);
    if (!is_supported(tensor->type()))
      fail_unsupported("the element type {} is unsupported", tensor->type());
    return to_doubles(tensor->read());
  }
  const auto floats = node.attribute<std::vector<float>>(name, {});
  return {floats.begin(), floats.end()};
}

Value table_of(const Node& node, std::span<const double> numbers, ElementType type) {
  return node.builder().constant(tensor_of_reals(type, {std::ssize(numbers)}, numbers));
}

Value attribute_table(const Node& node, const std::string& name, ElementType type) {
  return table_of(node, numbers_of(node, name), type);
}

Value integer_table(const Node& node, std::string_view name) {
  const auto values = node.attribute<std::vector<int64_t>>(name);
  return node.builder().constant(
      tensor_of_integers(ElementType::int64, {std::ssize(values)}, values));
}

Value transformed_scores(const Node& node, const Value& scores) {
  const PostTransform transform =
      node.has_attribute<int64_t>("post_transform")
          ? node.numbered_choice("post_transform", PostTransform::none, PostTransform::probit)
          : node.choice<PostTransform>("post_transform",
                                       {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  // clang-format off
  switch (transform) {
    case PostTransform::softmax: return softmax(scores, 1);
    case PostTransform::logistic: return call(Function::sigmoid, {scores});
    case PostTransform::softmax_zero: return softmax_zero(scores);
    case PostTransform::probit: return probit(scores);
    default: return scores;
  }
  // clang-format on
}

Value float_result(const Node& node, int position, const Value& result) {
  const bool is_double = node.declared_type(position) == ElementType::float64;
  return cast(result, is_double ? ElementType::float64 : ElementType::float32);
}

std::vector<int64_t> class_labels(const Node& node, std::string_view name) {
  auto labels = node.attribute<std::vector<int64_t>>(name, {});
  if (!node.attribute<std::vector<std::string>>("classlabels_strings", {}).empty())
    fail_unsupported("the element type string is unsupported as a function's attribute");
  if (labels.empty()) fail_invalid("it has no class labels");
  return labels;
}

Value best_labels(const Node& node, const Value& scores, const std::vector<int64_t>& labels) {
  const Value table =
      node.builder().constant(tensor_of_integers(ElementType::int64, {std::ssize(labels)}, labels));
  return gather(table, squeeze(reduce(Reduction::arg_maximum, scores, {1}), 1), 0);
}

Values classify(const Node& node, const Value& scores, const std::vector<int64_t>& labels) {
  return {best_labels(node, scores, labels),
          float_result(node, 1, transformed_scores(node, scores))};
}

}  // namespace tenon::ops
