// Support vector machines, in libsvm's layout.
#include <numeric>

#include "ir/loops.hpp"
#include "ops/scores.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// An attribute as a matrix of this many rows.
Value attribute_matrix(const Node& node, const char* name, const Size& rows, ElementType type) {
  const Value all = attribute_table(node, name, type);
  return reshape(all, {rows, floor_divide(all.size(0), rows)});
}

/// Between each sample and each of `count` support vectors.
Value kernel_values(const Node& node, const Value& x, int64_t count) {
  std::vector<double> settings = numbers_of(node, "kernel_params");
  settings.resize(3);
  const Value learned = table_of(node, std::span(settings).first(2), x.type());
  const Value gamma = element(learned, 0, 0);
  const Value vectors =
      with_shape(attribute_matrix(node, "support_vectors", count, x.type()), {count, x.size(1)});
  const int kind = node.choice<int>("kernel_type", {"LINEAR", "RBF", "POLY", "SIGMOID"});
  if (kind == 1) {
    // |a|^2 - 2 a b + |b|^2 would cancel for features that are far from zero.
    const Value gaps = unsqueeze(x, 1) - vectors;
    return exp(-gamma * squeeze(reduce(Reduction::sum, gaps * gaps, {2}), 2));
  }
  const Value products = matmul(x, transpose(vectors));
  if (kind == 0) return products;
  const Value y = gamma * products + element(learned, 0, 1);
  if (kind == 3) return call(Function::tanh, {y});
  return settings[2] == 2   ? y * y
         : settings[2] == 3 ? y * y * y
                            : call(Function::power, {y, settings[2]});
}

Value first_offset(const Node& node, ElementType type) {
  return element(attribute_table(node, "rho", type), 0, 0);
}

Results svm_regressor(Node& node) {
  const Value x = features_of(node);
  const int64_t count = node.attribute("n_supports", 0);
  const Value terms = count > 0 ? kernel_values(node, x, count) : x;
  Value y = matmul(terms, unsqueeze(attribute_table(node, "coefficients", x.type()), 1)) +
            first_offset(node, x.type());
  if (node.flag("one_class")) y = select(y > 0, node.builder().literal(1, x.type()), -1);
  return float_result(node, 0, transformed_scores(node, y));
}

/// One machine decides between each two classes, in the order (0, 1), (0, 2), ... (1, 2), ...
class Pairs {
 public:
  Pairs(Builder& builder, int64_t classes) : builder_(builder), classes_(classes) {}

  int64_t count() const { return classes_ * (classes_ - 1) / 2; }

  /// From sums[samples, classes * (classes - 1)], over each class's vectors against each other
  /// class.
  Value decisions(const Value& sums) const {
    std::vector<int64_t> own;
    std::vector<int64_t> other;
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) {
        own.push_back(i * (classes_ - 1) + j - 1);
        other.push_back(j * (classes_ - 1) + i);
      }
    }
    return gather(sums, indices(own), 1) + gather(sums, indices(other), 1);
  }

  /// Element [sample, i, j] is class i's share against class j, from the first class's of each
  /// pair.
  Value table(const Value& shares) const {
    std::vector<int64_t> places(classes_ * classes_, 2 * count());
    for (int64_t i = 0, pair = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j, ++pair) {
        places[i * classes_ + j] = pair;
        places[j * classes_ + i] = count() + pair;
      }
    }
    const Value all = pad(concat({shares, 1 - shares}, 1), 1, 0, 1, 0);
    return unflatten(gather(all, indices(places), 1), 1, {classes_, classes_});
  }

 private:
  Value indices(const std::vector<int64_t>& values) const {
    return builder_.constant(tensor_of_integers(ElementType::int64, {std::ssize(values)}, values));
  }

  Builder& builder_;
  int64_t classes_;
};

Value row_sums(const Value& x) { return reduce(Reduction::sum, x, {-1}); }

// libsvm allows 100 sweeps, and stops a sample once it is close. Of 1.7 million random tables of 2
// to 50 classes, none needed more than 4.
constexpr int64_t most_sweeps = 8;

/// The probabilities that best suit a table of shares, by the second method of Wu, Lin and Weng
/// (2004). It stops where libsvm does, which is well short of the exact solution.
Value coupled_probabilities(const Value& shares) {
  Builder& builder = shares.builder();
  const int64_t classes = shares.size(1).constant_term();
  const Value against = transpose(shares);
  const Value unit =
      cast(equal(unsqueeze(builder.iota(classes), 1), builder.iota(classes)), shares.type());
  const Value diagonal = row_sums(against * against);
  const Value q = unit * diagonal - shares * against;

  Trip trip;
  const Value uniform = builder.literal(1.0 / static_cast<double>(classes), shares.type());
  const Value start = trip.add_state(broadcast_to(uniform, {shares.size(0), classes}));
  Value p = start;
  Value qp = squeeze(row_sums(q * unsqueeze(p, 1)), 2);
  Value pqp = row_sums(p * qp);
  const Value is_close =
      reduce(Reduction::maximum, absolute(qp - pqp), {1}) < 0.005 / static_cast<double>(classes);
  for (int64_t t = 0; t < classes; ++t) {
    const Value own = slice(qp, 1, t, 1);
    const Value weight = element(diagonal, 1, t);
    const Value step = (pqp - own) / weight;
    pqp = (pqp + step * (step * weight + 2 * own)) / (1 + step) / (1 + step);
    qp = (qp + step * element(q, 1, t)) / (1 + step);
    p = (p + step * element(unit, 0, t)) / (1 + step);
  }
  trip.results = {select(is_close, start, p)};
  return repeat(most_sweeps, trip)[0];
}

Results svm_classifier(Node& node) {
  const Value x = features_of(node);
  const std::vector<int64_t> labels = class_labels(node, "classlabels_ints");
  const int64_t classes = std::ssize(labels);
  const auto counts = node.attribute<std::vector<int64_t>>("vectors_per_class", {});
  const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0}, checked_add);
  if (total == 0) {
    const Value weights = attribute_matrix(node, "coefficients", classes, x.type());
    return classify(node, matmul(x, transpose(weights)) + first_offset(node, x.type()), labels);
  }
  const Pairs pairs(node.builder(), classes);
  if (classes < 2 || std::ssize(counts) != classes ||
      std::ssize(numbers_of(node, "rho")) != pairs.count())
    fail_invalid("vectors_per_class and rho do not suit its {} classes", classes);

  const Shape lengths(counts.begin(), counts.end());
  const Values kernels = split(kernel_values(node, x, total), 1, lengths);
  Values sums = split(attribute_matrix(node, "coefficients", classes - 1, x.type()), 1, lengths);
  for (int64_t i = 0; i < classes; ++i) sums[i] = matmul(kernels[i], transpose(sums[i]));
  Value scores = pairs.decisions(concat(sums, 1)) + attribute_table(node, "rho", x.type());
  const Value votes = squeeze(row_sums(pairs.table(cast(scores > 0, x.type()))), 2);

  if (!numbers_of(node, "prob_a").empty()) {
    const Value logits = scores * attribute_table(node, "prob_a", x.type()) +
                         attribute_table(node, "prob_b", x.type());
    scores = coupled_probabilities(
        pairs.table(clip(call(Function::sigmoid, {-logits}), 1e-7, 1 - 1e-7)));
  } else if (classes == 2) {
    scores = concat({-scores, scores}, 1);
  }
  return Values{best_labels(node, votes, labels),
                float_result(node, 1, transformed_scores(node, scores))};
}

}  // namespace

Operators support_vector_operators() {
  return {
      with_rule(rules::linear_classifier, {"SVMClassifier", 1, svm_classifier, "", ml_domain}),
      {"SVMRegressor", 1, svm_regressor, "", ml_domain},
  };
}

}  // namespace tenon::ops
