// Whether a result is the expected one.
#pragma once

#include <optional>
#include <string>

#include "command.hpp"

namespace tenon::cli {

/// Floats match if |result - expected| <= absolute + relative * |expected|. What is not given
/// depends on the element type.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;

  void declare(Arguments& arguments);
};

struct Comparison {
  /// Infinite if the types or shapes differ, or if only one side of a pair is NaN.
  double largest_error = 0;
  std::string difference;  ///< Empty if the two match.

  bool matches() const { return difference.empty(); }
};

/// Integers must be equal. NaN matches only NaN, and an infinity only itself.
Comparison compare(const Tensor& result, const Tensor& expected, const Tolerance& tolerance);

/// The element at a row-major position, in the fewest digits that identify it.
std::string element_text(const Tensor& tensor, std::int64_t position);

}  // namespace tenon::cli
