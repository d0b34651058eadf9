#include "comparison.hpp"

#include <cmath>
#include <limits>

#include "base/scalar.hpp"
#include "base/text.hpp"

namespace tenon::cli {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double distance(Scalar a, Scalar b, ElementType type) {
  if (!is_float(type)) {
    const auto x = static_cast<std::uint64_t>(a.integer());
    const auto y = static_cast<std::uint64_t>(b.integer());
    const bool less = is_signed(type) ? a.integer() < b.integer() : x < y;
    return static_cast<double>(less ? y - x : x - y);
  }
  if (a.real() == b.real() || (std::isnan(a.real()) && std::isnan(b.real()))) return 0;
  const double difference = std::abs(a.real() - b.real());
  return std::isnan(difference) ? infinity : difference;
}

Dims index_at(Dims shape, std::int64_t position) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t size = shape[axis];
    shape[axis] = position % size;
    position /= size;
  }
  return shape;
}

}  // namespace

void Tolerance::declare(Arguments& arguments) {
  arguments.optional("--rtol", relative, "Relative tolerance: 1e-3, or 1e-2 for 16-bit floats");
  arguments.optional("--atol", absolute, "Absolute tolerance: 1e-4, or 2e-3 for 16-bit floats");
}

Comparison compare(const Tensor& result, const Tensor& expected, const Tolerance& tolerance) {
  const ElementType type = result.type();
  if (type != expected.type() || result.shape() != expected.shape()) {
    return {infinity, formatted("it is {}{}, but {}{} is expected", type, result.shape(),
                                expected.type(), expected.shape())};
  }
  const bool is_short = bit_width(type) <= 16;
  const double relative = tolerance.relative.value_or(is_short ? 1e-2 : 1e-3);
  const double absolute = tolerance.absolute.value_or(is_short ? 2e-3 : 1e-4);

  Comparison comparison;
  std::int64_t first = 0;
  std::int64_t wrong = 0;
  for (std::int64_t i = 0, count = result.size(); i < count; ++i) {
    const Scalar wanted = load(expected.view(), i);
    const double error = distance(load(result.view(), i), wanted, type);
    comparison.largest_error = std::max(comparison.largest_error, error);
    const bool is_close = is_float(type) && std::isfinite(error) &&
                          error <= absolute + relative * std::abs(wanted.real());
    if (error != 0 && !is_close && wrong++ == 0) first = i;
  }
  if (wrong > 0) {
    comparison.difference = formatted("{} of {} values differ; at {} it is {}, but {} is expected",
                                      wrong, result.size(), index_at(result.shape(), first),
                                      element_text(result, first), element_text(expected, first));
  }
  return comparison;
}

std::string element_text(const Tensor& tensor, std::int64_t position) {
  const Scalar value = load(tensor.view(), position);
  if (tensor.type() == ElementType::float64) return formatted("{}", value.real());
  if (is_float(tensor.type())) return formatted("{}", static_cast<float>(value.real()));
  if (is_signed(tensor.type())) return formatted("{}", value.integer());
  return formatted("{}", static_cast<std::uint64_t>(value.integer()));
}

}  // namespace tenon::cli
