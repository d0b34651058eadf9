#include "ir/size.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/hash.hpp"

namespace tenon::ir {
namespace {

// Above any real dimension, and finite, so that interval products need no special cases.
constexpr double largest_symbol = 0x1p63;
// Repeated products or nested divisions in a hostile model could grow a form without end.
constexpr size_t most_terms = 256;
constexpr size_t longest_text = 4096;

Size::Bounds multiply(Size::Bounds a, Size::Bounds b) {
  const auto [lower, upper] =
      std::minmax({a.lower * b.lower, a.lower * b.upper, a.upper * b.lower, a.upper * b.upper});
  return {std::max(lower, -1e100), std::min(upper, 1e100)};
}

}  // namespace

struct Size::Factor {
  enum class Kind { symbol, quotient, minimum };
  Kind kind;
  int symbol = 0;
  Size left;
  Size right;
  Bounds bounds{};
  std::string text;  // Factors are compared and sorted by this text.
};

struct Size::Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Factor>> factors;

  std::string text() const {
    std::string result;
    for (const auto& factor : factors) result += (result.empty() ? "" : "*") + factor->text;
    return result;
  }
};

Size::Size(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  std::vector<std::pair<std::string, Term>> keyed;
  keyed.reserve(terms.size());
  for (Term& term : terms) {
    std::ranges::sort(term.factors, {},
                      [](const auto& factor) -> const std::string& { return factor->text; });
    keyed.emplace_back(term.text(), std::move(term));
  }
  std::ranges::sort(keyed, {}, &decltype(keyed)::value_type::first);
  terms.clear();
  for (size_t i = 0; i < keyed.size(); ++i) {
    auto& [text, term] = keyed[i];
    if (text.size() > longest_text) fail_unsupported("a symbolic size is too complex");
    if (i + 1 < keyed.size() && text == keyed[i + 1].first) {
      int64_t& next = keyed[i + 1].second.coefficient;
      next = checked_add(next, term.coefficient);
    } else if (term.factors.empty()) {
      constant_ = checked_add(constant_, term.coefficient);
    } else if (term.coefficient != 0) {
      terms.push_back(std::move(term));
    }
  }
  if (terms.size() > most_terms) fail_unsupported("a symbolic size is too complex");
  if (!terms.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
}

Size::Size(Factor factor) : Size(0, {{1, {std::make_shared<const Factor>(std::move(factor))}}}) {}

Size Size::symbol(int number) {
  return Size(Factor{.kind = Factor::Kind::symbol,
                     .symbol = number,
                     .bounds = {0, largest_symbol},
                     .text = formatted("s{}", number)});
}

std::span<const Size::Term> Size::terms() const {
  return terms_ ? std::span(*terms_) : std::span<const Term>();
}

std::optional<int> Size::as_symbol() const {
  if (constant_ != 0 || terms().size() != 1) return std::nullopt;
  const auto& [coefficient, factors] = terms()[0];
  if (coefficient != 1 || factors.size() != 1 || factors[0]->kind != Factor::Kind::symbol) {
    return std::nullopt;
  }
  return factors[0]->symbol;
}

std::vector<std::pair<int64_t, Size>> Size::summands() const {
  std::vector<std::pair<int64_t, Size>> result;
  for (const Term& term : terms())
    result.emplace_back(term.coefficient, Size(0, {{1, term.factors}}));
  return result;
}

bool Size::depends_on(int symbol) const {
  for (const Term& term : terms()) {
    for (const auto& factor : term.factors) {
      if (factor->kind == Factor::Kind::symbol && factor->symbol == symbol) return true;
      if (factor->left.depends_on(symbol) || factor->right.depends_on(symbol)) return true;
    }
  }
  return false;
}

int64_t Size::evaluate_terms(Symbols symbols) const {
  int64_t sum = constant_;
  for (const Term& term : *terms_) {
    int64_t value = term.coefficient;
    for (const auto& factor : term.factors) {
      if (factor->kind == Factor::Kind::symbol) {
        value = checked_multiply(value, symbols[factor->symbol]);
        continue;
      }
      const int64_t left = factor->left.evaluate(symbols);
      const int64_t right = factor->right.evaluate(symbols);
      const bool divides = factor->kind == Factor::Kind::quotient;
      value = checked_multiply(value, divides ? floor_divide(left, right) : std::min(left, right));
    }
    sum = checked_add(sum, value);
  }
  return sum;
}

Size::Bounds Size::bounds() const {
  Bounds sum{static_cast<double>(constant_), static_cast<double>(constant_)};
  for (const Term& term : terms()) {
    Bounds value = Size(term.coefficient).bounds();
    for (const auto& factor : term.factors) value = multiply(value, factor->bounds);
    sum = {sum.lower + value.lower, sum.upper + value.upper};
  }
  return sum;
}

bool operator==(const Size& a, const Size& b) {
  if (a.constant_ != b.constant_) return false;
  return a.terms_ == b.terms_ ||
         std::ranges::equal(a.terms(), b.terms(), [](const Size::Term& x, const Size::Term& y) {
           return x.coefficient == y.coefficient &&
                  std::ranges::equal(x.factors, y.factors, [](const auto& f, const auto& g) {
                    return f == g || f->text == g->text;
                  });
         });
}

Size operator+(const Size& a, const Size& b) {
  if (a.is_constant() || b.is_constant()) {
    Size sum = a.is_constant() ? b : a;
    sum.constant_ = checked_add(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Size::Term> terms = *a.terms_;
  terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
  return {checked_add(a.constant_, b.constant_), std::move(terms)};
}

/// The terms keep their order, so nothing is sorted again.
Size Size::times(int64_t factor) const {
  if (factor == 0 || factor == 1) return factor == 0 ? Size() : *this;
  Size result = checked_multiply(constant_, factor);
  std::vector<Term> terms = *terms_;
  for (Term& term : terms) term.coefficient = checked_multiply(term.coefficient, factor);
  result.terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
  return result;
}

Size operator*(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return checked_multiply(a.constant_, b.constant_);
  if (a.is_constant() || b.is_constant())
    return a.is_constant() ? b.times(a.constant_) : a.times(b.constant_);
  const auto all_terms = [](const Size& size) {
    std::vector<Size::Term> terms(size.terms().begin(), size.terms().end());
    if (size.constant_ != 0) terms.push_back({size.constant_, {}});
    return terms;
  };
  std::vector<Size::Term> terms;
  const std::vector<Size::Term> others = all_terms(b);
  for (const Size::Term& x : all_terms(a)) {
    for (Size::Term y : others) {
      y.coefficient = checked_multiply(x.coefficient, y.coefficient);
      y.factors.insert(y.factors.end(), x.factors.begin(), x.factors.end());
      terms.push_back(std::move(y));
    }
  }
  return {0, std::move(terms)};
}

Size Size::divided_by(int64_t divisor) const {
  // this = divisor * whole + rest, with every coefficient of rest in [0, divisor).
  std::vector<Term> whole_terms;
  int64_t common = divisor;
  for (const Term& term : terms()) {
    whole_terms.push_back({floor_divide(term.coefficient, divisor), term.factors});
    common = std::gcd(common, term.coefficient);
  }
  const Size whole(floor_divide(constant_, divisor), std::move(whole_terms));
  const Size rest = *this - whole * divisor;
  if (rest.is_constant()) return whole;
  if (common > 1) return whole + rest.divided_by(common).divided_by(divisor / common);

  // (a / b + c) / d = (a + b c) / (b d), which keeps a chain of strided windows flat.
  const auto& [coefficient, factors] = rest.terms()[0];
  if (rest.terms().size() == 1 && coefficient == 1 && factors.size() == 1) {
    const Factor& inner = *factors[0];
    if (inner.kind == Factor::Kind::quotient && inner.right.is_constant()) {
      return whole + floor_divide(inner.left + inner.right * rest.constant_, inner.right * divisor);
    }
  }
  const auto [lower, upper] = rest.bounds();
  const auto scale = static_cast<double>(divisor);
  return whole + Size(Factor{.kind = Factor::Kind::quotient,
                             .left = rest,
                             .right = divisor,
                             .bounds = {std::floor(lower / scale), std::floor(upper / scale)},
                             .text = formatted("floor(({})/{})", rest, divisor)});
}

std::optional<Size> Size::divided_exactly(const Term& divisor) const {
  if (constant_ != 0) return std::nullopt;
  std::vector<Term> quotient(terms().begin(), terms().end());
  for (Term& term : quotient) {
    const int64_t coefficient = floor_divide(term.coefficient, divisor.coefficient);
    if (checked_multiply(coefficient, divisor.coefficient) != term.coefficient) return std::nullopt;
    term.coefficient = coefficient;
    for (const auto& factor : divisor.factors) {
      const auto match =
          std::ranges::find(term.factors, factor->text, [](const auto& own) { return own->text; });
      if (match == term.factors.end()) return std::nullopt;
      term.factors.erase(match);
    }
  }
  return Size(0, std::move(quotient));
}

Size floor_divide(const Size& a, const Size& b) {
  if (b.is_constant()) {
    if (a.is_constant() || b == 0) return floor_divide(a.constant_, b.constant_);
    return b.constant_ > 0 ? a.divided_by(b.constant_) : floor_divide(-a, -b);
  }
  if (a == b) return 1;
  if (b.constant_ == 0 && b.terms().size() == 1) {
    if (const auto quotient = a.divided_exactly(b.terms()[0])) return *quotient;
  }
  const double limit = std::max(-a.bounds().lower, a.bounds().upper);
  const bool is_natural = a.bounds().lower >= 0 && b.bounds().lower >= 0;
  return Size(Size::Factor{.kind = Size::Factor::Kind::quotient,
                           .left = a,
                           .right = b,
                           .bounds = {is_natural ? 0 : -limit, limit},
                           .text = formatted("floor(({})/({}))", a, b)});
}

Size minimum(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.constant_, b.constant_);
  const auto [lower, upper] = (a - b).bounds();
  if (upper <= 0) return a;
  if (lower >= 0) return b;
  if (to_string(b) < to_string(a)) return minimum(b, a);
  return Size(Size::Factor{.kind = Size::Factor::Kind::minimum,
                           .left = a,
                           .right = b,
                           .bounds = {std::min(a.bounds().lower, b.bounds().lower),
                                      std::min(a.bounds().upper, b.bounds().upper)},
                           .text = formatted("min({}, {})", a, b)});
}

void Size::append_key(std::string& key) const {
  append_bytes(key, constant_);
  for (const Term& term : terms()) {
    append_bytes(key += '+', term.coefficient);
    for (const auto& factor : term.factors) key.append(factor->text) += '\0';
    key += '\0';
  }
  key += ';';
}

std::string to_string(const Size& size) {
  std::string text;
  for (const Size::Term& term : size.terms()) {
    if (term.coefficient > 0 && !text.empty()) text += '+';
    text += term.coefficient == 1 ? term.text() : formatted("{}*{}", term.coefficient, term.text());
  }
  if (text.empty()) return std::to_string(size.constant_);
  return size.constant_ == 0 ? text : formatted("{}{:+}", text, size.constant_);
}

std::string to_string(const Shape& shape) { return formatted("[{}]", joined(shape)); }

Size product(std::span<const Size> sizes) {
  // The constants come last, as they change only the coefficients.
  Size constants = 1;
  Size others = 1;
  for (const Size& size : sizes) {
    Size& part = size.is_constant() ? constants : others;
    part = part * size;
  }
  return others * constants;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Size::is_constant); }

Dims evaluate(const Shape& shape, Symbols symbols) {
  Dims dims;
  for (const Size& size : shape) dims.push_back(size.evaluate(symbols));
  return dims;
}

}  // namespace tenon::ir
