// Symbolic sizes: integer polynomials over symbols, floor divisions, minima and maxima.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/arithmetic.hpp"
#include "tenon/tensor.hpp"

namespace tenon::ir {

/// The value of each symbol, by its number.
using Symbols = std::span<const int64_t>;

/// Sizes are kept in a normal form, and `==` compares forms. Sizes that compare unequal may still
/// be equal on a given call; `Facts` answers that question.
class Size {
 public:
  Size(int64_t value = 0) : constant_(value) {}
  /// A symbol is never negative.
  static Size symbol(int number);

  bool is_constant() const { return !terms_; }
  /// The whole value, if the size is constant.
  int64_t constant_term() const { return constant_; }
  /// The symbol's number, if the size is one symbol and nothing else.
  std::optional<int> as_symbol() const;
  /// The summands besides the constant term, each a coefficient and a product.
  std::vector<std::pair<int64_t, Size>> summands() const;
  bool depends_on(int symbol) const;

  int64_t evaluate(Symbols symbols) const { return terms_ ? evaluate_terms(symbols) : constant_; }

  /// Appends bytes that no other size gives, to be hashed.
  void append_key(std::string& key) const;

  struct Bounds {
    double lower;
    double upper;
  };
  Bounds bounds() const;

  friend bool operator==(const Size& a, const Size& b);
  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }
  friend Size floor_divide(const Size& a, const Size& b);
  friend Size minimum(const Size& a, const Size& b);
  friend Size maximum(const Size& a, const Size& b) { return -minimum(-a, -b); }
  friend std::string to_string(const Size& size);

 private:
  struct Factor;
  struct Term;

  Size(int64_t constant, std::vector<Term> terms);
  explicit Size(Factor factor);
  std::span<const Term> terms() const;
  int64_t evaluate_terms(Symbols symbols) const;
  Size times(int64_t factor) const;
  Size divided_by(int64_t divisor) const;
  std::optional<Size> divided_exactly(const Term& divisor) const;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

using tenon::ceil_divide;
using tenon::floor_divide;
using tenon::to_string;

inline Size ceil_divide(const Size& a, const Size& b) { return floor_divide(a + b - 1, b); }

using Shape = std::vector<Size>;

std::string to_string(const Shape& shape);
Size product(std::span<const Size> sizes);
bool is_static(const Shape& shape);
Dims evaluate(const Shape& shape, Symbols symbols = {});
inline Shape shape_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

}  // namespace tenon::ir
