// What lowering may assume about symbolic sizes, and the guards that record those assumptions.
#pragma once

#include <unordered_map>

#include "ir/size.hpp"

namespace tenon::ir {

/// A statement about sizes: `value == 0`, `value != 0` or `value >= 0`.
struct Condition {
  enum class Test { zero, nonzero, nonnegative };
  Size value;
  Test test;

  bool holds(Symbols symbols) const;
  /// Its truth for every call, if the bounds settle it.
  std::optional<bool> proved() const;
};

Condition equal(const Size& a, const Size& b);
Condition at_most(const Size& a, const Size& b);
Condition less(const Size& a, const Size& b);
Condition operator!(const Condition& condition);
std::string to_string(const Condition& condition);

/// Thrown when lowering without a call needs something that only a call can tell.
class MissingFact : public Error {
 public:
  explicit MissingFact(const std::string& message) : Error(ErrorKind::unsupported, message) {}
};

/// Answers questions about sizes. An answer that does not follow from the symbols' bounds is taken
/// from the current call, and leaves a guard: a plan serves only calls that pass all its guards.
class Facts {
 public:
  /// `value` is the symbol's value in the current call, if there is a call.
  Size add_symbol(std::string name, std::optional<int64_t> value);
  /// Frees the numbers of the symbols that are not live, and drops the guards that mention them.
  void keep_symbols(const std::vector<bool>& is_live);
  int symbol_count() const { return static_cast<int>(names_.size()); }
  /// Makes a new call the current one.
  void set_values(Symbols values);

  /// For a choice between two valid lowerings. With no call the answer is `guess`, and with no
  /// guess either, this throws MissingFact.
  bool decide(const Condition& condition, std::optional<bool> guess = std::nullopt);
  /// For a condition of validity: the caller reports an error if it is false. With no call it is
  /// assumed.
  bool require(const Condition& condition);
  /// The size as a number, guarded. Throws MissingFact with no call.
  int64_t specialise(const Size& size);

  /// Whether `condition` follows from the bounds or is a guard already. It adds no guard.
  bool is_known(const Condition& condition) const;

  /// For error messages: numbers if there is a call, and the model's names otherwise.
  std::string describe(const Size& size) const;
  std::string describe(const Shape& shape) const;

  const std::vector<Condition>& guards() const { return guards_; }
  /// Whether some valid call might fail the guards.
  bool made_choices() const { return made_choices_; }
  void note_choice() { made_choices_ = true; }

 private:
  bool has_values(const Size& size) const;
  [[noreturn]] void fail_missing(const Size& size) const;
  void add_guard(const Condition& guard);
  bool settle(const Condition& condition, std::optional<bool> guess);

  std::vector<std::string> names_;
  std::vector<int64_t> values_;
  std::vector<int> unbound_;
  std::vector<int> free_;
  std::vector<Condition> guards_;
  std::unordered_map<std::string, bool> answers_;
  bool made_choices_ = false;
};

}  // namespace tenon::ir
