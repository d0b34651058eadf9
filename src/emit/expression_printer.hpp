// Prints scalar expressions for a program that holds every value in one floating-point type.
#pragma once

#include "emit/dialect.hpp"
#include "emit/source.hpp"
#include "ir/expression.hpp"

namespace tenon::emit {

/// float32 holds every integer below this exactly.
inline constexpr double largest_integer = 0x1p24;
/// The narrowest number type, a pair of float16, holds every integer below this exactly.
inline constexpr double always_exact = 2048;

/// The shortest literal that reads back as the same float or double.
std::string literal_text(double value, ElementType type, const Dialect& dialect);

/// Names the first part of the expression that cannot be computed in floats, such as "bit_and of
/// integers". Empty if there is none.
std::string find_unprintable(const ir::Expression& expression);

class ExpressionPrinter {
 public:
  ExpressionPrinter(const Dialect& dialect, Source& source) : dialect_(dialect), source_(source) {}

  /// Returns the result's text, after it has declared any parts that are long or used twice.
  std::string print(const ir::Expression& expression, const std::vector<std::string>& operands);
  /// One function of arguments that have the given type.
  std::string call(ir::Function function, ElementType type, const std::string& a,
                   const std::string& b);
  std::string number(double value, ElementType type);

  /// `value` with a check that it fits, if the type is an integer.
  std::string checked(const std::string& value, ElementType type);
  /// The name of the object that records failed checks.
  const char* guard();
  bool uses_guard() const { return uses_guard_; }

 private:
  /// How tightly a text binds.
  enum class Level { sum, product, atom };
  struct Term {
    std::string text;
    Level level = Level::atom;
  };

  Term apply(ir::Function function, ElementType type, const std::vector<Term>& arguments);
  Term cast(const Term& value, ElementType from, ElementType to);
  std::string named(const std::string& function, const std::string& arguments) const;

  const Dialect& dialect_;
  Source& source_;
  int temporaries_ = 0;
  bool uses_guard_ = false;
};

}  // namespace tenon::emit
