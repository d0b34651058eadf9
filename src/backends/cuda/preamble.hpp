// The types and functions that are printed for a kernel, before its source file.
#pragma once

#include "ir/primitives.hpp"

namespace tenon::cuda {

class Preamble {
 public:
  /// `using name = type;`
  Preamble& type(const char* name, ElementType type);
  /// `using name = Types<types...>;`
  Preamble& types(const char* name, const std::vector<ElementType>& types);
  /// `name(alarm, operands...)`, which gives the expression's value. Only a division of integers
  /// uses the alarm. If the value is then `stored` in 16 bits, its activations are brief.cuh's.
  Preamble& function(const char* name, const ir::Expression& expression,
                     const std::vector<ElementType>& operands,
                     ElementType stored = ElementType::undefined);
  /// `Half`, and the bits `halves` for the tensors of that type, as matrices.cuh takes them.
  Preamble& halves(ElementType half, unsigned tensors);
  /// `identity()` and `combine(a, b)`. With no kind, `combine` gives b.
  Preamble& reduction(std::optional<ir::Reduction> kind, ElementType type);

  operator std::string() const;

 private:
  std::string includes_;
  std::string text_;
};

/// The unsigned integer that is as wide, for a kernel that only moves elements.
ElementType bits_of(ElementType type);

}  // namespace tenon::cuda
