// The two classification losses.
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// For log-probabilities [n, classes, ...] and the node's targets [n, ...].
Value negative_log_likelihood(const Node& node, const Value& logarithms) {
  Builder& builder = node.builder();
  const Value targets =
      cast(with_shape(node.input(1), squeeze(reduce(Reduction::sum, logarithms, {1}), 1).shape()),
           ElementType::int64);
  const Value is_ignored =
      node.has_attribute("ignore_index")
          ? equal(targets, builder.size(node.attribute<int64_t>("ignore_index")))
          : targets < targets;
  const Value classes = select(is_ignored, 0, targets);
  const Value weights = select(is_ignored, 0,
                               node.has_input(2) ? gather(node.input(2), classes, 0)
                                                 : builder.literal(1, logarithms.type()));
  const Value picked = squeeze(gather_elements(logarithms, unsqueeze(classes, 1), 1), 1);
  const Value losses = select(is_ignored, 0, -picked * weights);

  enum class Summary { mean, sum, none };
  const auto summary = node.choice<Summary>("reduction", {"mean", "sum", "none"});
  if (summary == Summary::none) return losses;
  const auto total = [](const Value& x) {
    return reshape(reduce(Reduction::sum, x, axis_range(0, x.rank())), {});
  };
  return summary == Summary::sum ? total(losses) : total(losses) / total(weights);
}

Results negative_log_likelihood_loss(Node& node) {
  return negative_log_likelihood(node, node.input(0));
}

Results softmax_cross_entropy_loss(Node& node) {
  const Value logarithms = log_softmax(node.input(0), 1);
  return Values{negative_log_likelihood(node, logarithms), logarithms};
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood_loss},
      {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy_loss},
  };
}

}  // namespace tenon::ops
