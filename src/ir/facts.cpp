#include "ir/facts.hpp"

#include <algorithm>
#include <utility>

namespace tenon::ir {

bool Condition::holds(Symbols symbols) const {
  const int64_t number = value.evaluate(symbols);
  return test == Test::nonnegative ? number >= 0 : (number == 0) == (test == Test::zero);
}

std::optional<bool> Condition::proved() const {
  if (value.is_constant()) return holds({});
  const auto [lower, upper] = value.bounds();
  if (upper < 0 || lower > 0) return test == Test::nonnegative ? lower > 0 : test == Test::nonzero;
  if (test == Test::nonnegative && lower == 0) return true;
  return std::nullopt;
}

Condition equal(const Size& a, const Size& b) {
  if (a == b) return {0, Condition::Test::zero};
  if (a.is_constant() && b.is_constant()) return {1, Condition::Test::zero};
  return {a - b, Condition::Test::zero};
}

// Slices use the extremes of int64 for "the end", and differences with those would overflow.
Condition at_most(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) {
    return {a.constant_term() <= b.constant_term() ? 0 : -1, Condition::Test::nonnegative};
  }
  return {a == b ? 0 : b - a, Condition::Test::nonnegative};
}

Condition less(const Size& a, const Size& b) { return !at_most(b, a); }

Condition operator!(const Condition& condition) {
  using Test = Condition::Test;
  if (condition.test == Test::nonnegative) return {-condition.value - 1, Test::nonnegative};
  return {condition.value, condition.test == Test::zero ? Test::nonzero : Test::zero};
}

std::string to_string(const Condition& condition) {
  constexpr std::array relations{"==", "!=", ">="};
  return formatted("{} {} 0", condition.value, relations[static_cast<int>(condition.test)]);
}

Size Facts::add_symbol(std::string name, std::optional<int64_t> value) {
  if (free_.empty()) {
    free_.push_back(symbol_count());
    names_.emplace_back();
    values_.emplace_back();
  }
  const int number = free_.back();
  free_.pop_back();
  names_[number] = std::move(name);
  values_[number] = value.value_or(0);
  if (!value) unbound_.push_back(number);
  return Size::symbol(number);
}

void Facts::keep_symbols(const std::vector<bool>& is_live) {
  free_.clear();
  for (int number = symbol_count() - 1; number >= 0; --number) {
    if (!is_live[number]) free_.push_back(number);
  }
  std::erase_if(unbound_, [&](int number) { return !is_live[number]; });
  answers_.clear();
  for (const Condition& guard : std::exchange(guards_, {})) {
    if (std::ranges::none_of(free_, [&](int number) { return guard.value.depends_on(number); }))
      add_guard(guard);
  }
}

void Facts::set_values(Symbols values) {
  std::copy_n(values.begin(), values_.size(), values_.begin());
  unbound_.clear();
}

bool Facts::has_values(const Size& size) const {
  return std::ranges::none_of(unbound_, [&](int number) { return size.depends_on(number); });
}

void Facts::fail_missing(const Size& size) const {
  std::vector<std::string> names;
  for (const int number : unbound_) {
    if (size.depends_on(number)) names.push_back(in_quotes(names_[number]));
  }
  throw MissingFact(formatted("it needs the size of dimension {}", joined(names, " and ")));
}

void Facts::add_guard(const Condition& guard) {
  answers_[to_string(guard)] = true;
  answers_[to_string(!guard)] = false;
  guards_.push_back(guard);
}

bool Facts::settle(const Condition& condition, std::optional<bool> guess) {
  if (const auto proof = condition.proved()) return *proof;
  if (const auto known = answers_.find(to_string(condition)); known != answers_.end())
    return known->second;
  if (has_values(condition.value)) guess = condition.holds(values_);
  if (!guess) fail_missing(condition.value);
  add_guard(*guess ? condition : !condition);
  return *guess;
}

bool Facts::decide(const Condition& condition, std::optional<bool> guess) {
  const size_t before = guards_.size();
  const bool answer = settle(condition, guess);
  if (guards_.size() > before) note_choice();
  return answer;
}

bool Facts::require(const Condition& condition) { return settle(condition, true); }

int64_t Facts::specialise(const Size& size) {
  if (!has_values(size)) fail_missing(size);
  const int64_t value = size.evaluate(values_);
  decide(equal(size, value));
  return value;
}

bool Facts::is_known(const Condition& condition) const {
  if (const auto proof = condition.proved()) return *proof;
  const auto known = answers_.find(to_string(condition));
  return known != answers_.end() && known->second;
}

std::string Facts::describe(const Size& size) const {
  if (has_values(size)) return std::to_string(size.evaluate(values_));
  // In a size's text, "s" appears only in front of a symbol's number.
  const std::string text = to_string(size);
  std::string named;
  for (size_t i = 0; i < text.size(); ++i) {
    size_t digits = 0;
    named += text[i] == 's' ? printable(names_[std::stoi(text.substr(i + 1), &digits)])
                            : text.substr(i, 1);
    i += digits;
  }
  return named;
}

std::string Facts::describe(const Shape& shape) const {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const Size& size : shape) sizes.push_back(describe(size));
  return formatted("[{}]", joined(sizes));
}

}  // namespace tenon::ir
