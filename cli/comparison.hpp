// Whether a result is the expected one.
#pragma once

#include <optional>
#include <string>

#include "command.hpp"
#include "formats/source.hpp"

namespace tenon::cli {

/// Floats match if |result - expected| <= absolute + relative * |expected|. What is not given
/// depends on the element type, and `absolute` on the size of the expected values too.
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

/// How large the expected values are. A column is one place in every sample, such as a tendency of
/// 1e-8 beside a pressure of 1e5.
class Magnitudes {
 public:
  /// Adds a slice of the expected values, whose samples lie along `axis`. With no `axis`, only the
  /// largest of all values is tracked.
  void add(const Tensor& expected, std::optional<std::size_t> axis);
  /// The largest finite value in the column of a slice's row-major `position`, if that has enough
  /// values to tell, and otherwise the largest of all.
  double near(const Dims& slice, std::int64_t position) const;

 private:
  struct Column {
    double largest = 0;
    std::int64_t nonzero = 0;
  };

  std::size_t column_of(const Dims& slice, std::int64_t position) const;

  double largest_ = 0;
  std::vector<Column> columns_;
  std::size_t axis_ = 0;
  std::int64_t inner_ = 1;  ///< The elements between one sample and the next.
};

/// Compares values a slice at a time. Integers and strings must be equal. NaN matches only NaN, and
/// an infinity only itself.
class Comparer {
 public:
  Comparer(const Tolerance& tolerance, Magnitudes magnitudes)
      : tolerance_(tolerance), magnitudes_(std::move(magnitudes)) {}

  /// The two have one shape, and are `rows` of the whole.
  void add(const Tensor& result, const Tensor& expected, const formats::Rows& rows);
  Comparison outcome() const;

 private:
  void add_labels(const Tensor& result, const Tensor& expected, const formats::Rows& rows);
  void note_first(Dims index, const formats::Rows& rows, const std::string& result,
                  const std::string& expected);

  Tolerance tolerance_;
  Magnitudes magnitudes_;
  double largest_error_ = 0;
  std::int64_t compared_ = 0;
  std::int64_t wrong_ = 0;
  std::string first_difference_;
};

/// Compares only the types and the shapes.
Comparison compare_kinds(const formats::Contents& result, const formats::Contents& expected);
Comparison compare(const Tensor& result, const Tensor& expected, const Tolerance& tolerance);

using formats::index_at;

/// The element at a row-major position, in the fewest digits that identify it.
std::string element_text(const Tensor& tensor, std::int64_t position);

}  // namespace tenon::cli
