// Einsum, as one stack of matrix products for each operand after the first.
#include <algorithm>

#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// A letter for each axis. The axes under an ellipsis get the codes 1, 2, ... from the last back.
using Labels = std::string;

struct Term {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }
int axis_of(const Labels& labels, char label) { return static_cast<int>(labels.find(label)); }

template <class Predicate>
Labels those(Labels labels, Predicate keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

Labels parse_labels(std::string text, int hidden) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  for (const char c : text) {
    if ((c < 'a' || c > 'z') && (c < 'A' || c > 'Z'))
      fail_invalid("its equation holds {}", in_quotes({&c, 1}));
  }
  for (int code = 1; dots != std::string::npos && code <= hidden; ++code)
    text.insert(dots, 1, static_cast<char>(code));
  return text;
}

/// The axes in `groups`, with each group merged into one.
Value arranged(const Term& term, const std::vector<Labels>& groups) {
  Axes order;
  for (const char label : joined(groups, "")) order.push_back(axis_of(term.labels, label));
  Value x = permute(term.value, order);
  for (int axis = 0; const Labels& group : groups) {
    x = flatten(x, axis, axis + static_cast<int>(group.size()));
    ++axis;
  }
  return x;
}

/// Takes the diagonal of the axes that share a label.
Term without_repeats(Term term) {
  auto& [x, labels] = term;
  for (const char label : Labels(labels)) {
    const int first = axis_of(labels, label);
    const auto last = static_cast<int>(labels.rfind(label));
    if (first == last) continue;
    const int64_t size = x.facts().specialise(x.size(first));
    if (!x.facts().require(equal(x.size(last), size)))
      fail_invalid("the axes labelled {} differ in size", std::string(1, label));
    x = slice(flatten(move_axis(x, last, first), first, first + 2), first, 0, size, size + 1);
    labels.erase(last, 1);
  }
  return term;
}

Term summed_to(Term term, const Labels& needed) {
  for (int axis = term.value.rank(); axis-- > 0;) {
    if (has(needed, term.labels[axis])) continue;
    term.value = squeeze(reduce(Reduction::sum, term.value, {axis}), axis);
    term.labels.erase(axis, 1);
  }
  return term;
}

Term contract(Term a, Term b, const Labels& needed) {
  a = summed_to(a, needed + b.labels);
  b = summed_to(b, needed + a.labels);
  const Labels shared = those(a.labels, [&](char c) { return has(b.labels, c); });
  std::map<char, Size> sizes;
  for (const Term* term : {&a, &b}) {
    for (const char label : term->labels) {
      const Size own = term->value.size(axis_of(term->labels, label));
      Size& size = sizes.try_emplace(label, own).first->second;
      size = broadcast_shapes({{size}, {own}}, a.value.facts())[0];
    }
  }
  const auto shape_for = [&](const Labels& labels) {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes[label]);
    return shape;
  };
  for (Term* term : {&a, &b}) term->value = broadcast_to(term->value, shape_for(term->labels));

  const Labels stack = those(shared, [&](char c) { return has(needed, c); });
  const Labels inner = those(shared, [&](char c) { return !has(needed, c); });
  const Labels rows = those(a.labels, [&](char c) { return !has(shared, c); });
  const Labels columns = those(b.labels, [&](char c) { return !has(shared, c); });
  const Labels labels = stack + rows + columns;
  const Value left = arranged(a, {stack, rows, inner});
  const Value right = arranged(b, {stack, inner, columns});
  return {reshape(inner.empty() ? left * right : matmul(left, right), shape_for(labels)), labels};
}

Results einsum(Node& node) {
  auto equation = node.attribute<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow) + ",";
  if (std::ranges::count(left, ',') != node.input_count())
    fail_invalid("its equation {} does not have {} terms", in_quotes(equation), node.input_count());

  std::vector<Term> terms;
  Labels all;
  int most_hidden = 0;
  for (size_t start = 0; const Value& x : node.inputs()) {
    const std::string text = left.substr(start, left.find(',', start) - start);
    start += text.size() + 1;
    const int hidden = x.rank() - static_cast<int>(parse_labels(text, 0).size());
    const Labels labels = parse_labels(text, hidden);
    if (std::ssize(labels) != x.rank())
      fail_invalid("the term {} does not suit an input of {} axes", in_quotes(text), x.rank());
    most_hidden = std::max(most_hidden, hidden);
    all += labels;
    terms.push_back(without_repeats({x, labels}));
  }
  // By default the result has the letters that appear once, in alphabetical order.
  Labels once = those(all, [&](char c) { return c >= 'A' && std::ranges::count(all, c) == 1; });
  std::ranges::sort(once);
  const Labels output = parse_labels(
      arrow == std::string::npos ? "..." + once : equation.substr(arrow + 2), most_hidden);

  Term total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = contract(total, terms[i], needed);
  }
  total = summed_to(total, output);
  if (!std::ranges::is_permutation(total.labels, output))
    fail_invalid("the result in {} repeats a label, or has a new one", in_quotes(equation));
  std::vector<Labels> axes;
  for (const char label : output) axes.emplace_back(1, label);
  return arranged(total, axes);
}

}  // namespace

Operators einsum_operators() { return {{"Einsum", 12, einsum}}; }

}  // namespace tenon::ops
