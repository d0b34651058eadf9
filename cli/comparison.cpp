#include "comparison.hpp"

#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "tensor/scalar.hpp"
#include "tensor/strided.hpp"

namespace tenon::cli {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// A column needs this many nonzero values to get a tolerance of its own. With fewer, its values may
// be small by chance, and still carry the rounding errors of large ones.
constexpr std::int64_t fewest_column_values = 4;
// Fewer values are enough if the chance that any column is so small by accident is below this.
constexpr double least_chance = 1e-9;

struct Defaults {
  double relative;
  double absolute;

  /// min(absolute, relative * largest), so that small values are still checked. If all the expected
  /// values are zero their scale is unknown, and the tolerance is absolute / 100.
  double absolute_for(double largest) const {
    return largest > 0 ? std::min(absolute, relative * largest) : absolute / 100;
  }
};

Defaults defaults_for(ElementType type) {
  return bit_width(type) <= 16 ? Defaults{1e-2, 2e-3} : Defaults{1e-3, 1e-4};
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? infinity : std::abs(a - b);
}

/// Exact for any two integers, which a double is not.
double distance(Scalar a, ElementType a_type, Scalar b, ElementType b_type) {
  const auto real = [](Scalar value, ElementType type) {
    return is_float(type) ? value.real() : to_double(value, type);
  };
  const bool a_is_negative = is_signed(a_type) && a.integer() < 0;
  const bool b_is_negative = is_signed(b_type) && b.integer() < 0;
  if (is_float(a_type) || is_float(b_type) || a_is_negative != b_is_negative) {
    return distance(real(a, a_type), real(b, b_type));
  }
  const auto x = static_cast<std::uint64_t>(a.integer());
  const auto y = static_cast<std::uint64_t>(b.integer());
  return static_cast<double>(x < y ? y - x : x - y);
}

}  // namespace

void Tolerance::declare(Arguments& arguments) {
  arguments.optional("--rtol", relative, "Relative tolerance: 1e-3, or 1e-2 for 16-bit floats");
  arguments.optional("--atol", absolute,
                     "Absolute tolerance: 1e-4, or 2e-3 for 16-bit floats; less for small values");
}

void Magnitudes::add(const Tensor& expected, std::optional<std::size_t> axis) {
  const Dims& shape = expected.shape();
  if (axis && columns_.empty()) {
    axis_ = *axis;
    inner_ = element_count(axes_of(shape, axis_ + 1, shape.size()));
    columns_.resize(element_count(without_axis(shape, axis_)));
  }
  const std::vector<double> values = to_doubles(expected);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const double size = std::abs(values[i]);
    if (size == 0 || !std::isfinite(size)) continue;
    largest_ = std::max(largest_, size);
    if (!axis) continue;
    Column& column = columns_[column_of(shape, i)];
    column = {std::max(column.largest, size), column.nonzero + 1};
  }
}

double Magnitudes::near(const Dims& slice, std::int64_t position) const {
  if (columns_.empty()) return largest_;
  const Column& column = columns_[column_of(slice, position)];
  if (column.nonzero == 0) return largest_;
  const double chance = static_cast<double>(columns_.size()) *
                        std::pow(column.largest / largest_, static_cast<double>(column.nonzero));
  return column.nonzero >= fewest_column_values || chance < least_chance ? column.largest
                                                                         : largest_;
}

std::size_t Magnitudes::column_of(const Dims& slice, std::int64_t position) const {
  return position / (inner_ * slice[axis_]) * inner_ + position % inner_;
}

void Comparer::add(const Tensor& result, const Tensor& expected, const formats::Rows& rows) {
  const ElementType type = result.type();
  compared_ += result.size();
  if (type == ElementType::text) return add_labels(result, expected, rows);
  const Defaults defaults = defaults_for(type);
  const auto allowed_error = [&](std::int64_t i, Scalar wanted) {
    return tolerance_.absolute.value_or(
               defaults.absolute_for(magnitudes_.near(result.shape(), i))) +
           tolerance_.relative.value_or(defaults.relative) *
               std::abs(to_double(wanted, expected.type()));
  };
  for (std::int64_t i = 0, count = result.size(); i < count; ++i) {
    const Scalar wanted = load(expected.view(), i);
    const double error = distance(load(result.view(), i), type, wanted, expected.type());
    largest_error_ = std::max(largest_error_, error);
    if (error == 0 || (is_float(type) && std::isfinite(error) && error <= allowed_error(i, wanted)))
      continue;
    if (wrong_++ > 0) continue;
    note_first(formats::index_at(result.shape(), i), rows, element_text(result, i),
               element_text(expected, i));
  }
}

void Comparer::add_labels(const Tensor& result, const Tensor& expected, const formats::Rows& rows) {
  const std::vector<std::string> given = result.strings();
  const std::vector<std::string> wanted = expected.strings();
  for (std::int64_t i = 0; i < std::ssize(given); ++i) {
    if (given[i] == wanted[i] || wrong_++ > 0) continue;
    largest_error_ = infinity;
    note_first(formats::index_at(result.shape(), i), rows, in_quotes(given[i]),
               in_quotes(wanted[i]));
  }
}

void Comparer::note_first(Dims index, const formats::Rows& rows, const std::string& result,
                          const std::string& expected) {
  index[rows.axis] += rows.first;
  first_difference_ = formatted("at {} it is {}, but {} is expected", index, result, expected);
}

Comparison Comparer::outcome() const {
  if (wrong_ == 0) return {largest_error_};
  return {largest_error_,
          formatted("{} of {} values differ; {}", wrong_, compared_, first_difference_)};
}

Comparison compare_kinds(const formats::Contents& result, const formats::Contents& expected) {
  if (result.type == expected.type && result.shape == expected.shape) return {};
  return {infinity, formatted("it is {}{}, but {}{} is expected", result.type, result.shape,
                              expected.type, expected.shape)};
}

Comparison compare(const Tensor& result, const Tensor& expected, const Tolerance& tolerance) {
  Comparison kinds =
      compare_kinds({result.type(), result.shape()}, {expected.type(), expected.shape()});
  if (!kinds.matches()) return kinds;
  Magnitudes magnitudes;
  if (is_float(expected.type())) magnitudes.add(expected, std::nullopt);
  Comparer comparer(tolerance, magnitudes);
  comparer.add(result, expected, {});
  return comparer.outcome();
}

std::string element_text(const Tensor& tensor, std::int64_t position) {
  const Scalar value = load(tensor.view(), position);
  if (tensor.type() == ElementType::float64) return formatted("{}", value.real());
  if (is_float(tensor.type())) return formatted("{}", static_cast<float>(value.real()));
  if (is_signed(tensor.type())) return formatted("{}", value.integer());
  return formatted("{}", static_cast<std::uint64_t>(value.integer()));
}

}  // namespace tenon::cli
