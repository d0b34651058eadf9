#include "formats/conversion.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "formats/csv.hpp"

namespace tenon::formats {
namespace {

/// Whether the integer is the float, exactly.
bool is_same(Scalar integer, ElementType type, double real) {
  if (std::trunc(real) != real) return false;
  if (type == ElementType::uint64) {
    return real >= 0 && real < 0x1p64 &&
           static_cast<std::uint64_t>(real) == static_cast<std::uint64_t>(integer.integer());
  }
  return real >= -0x1p63 && real < 0x1p63 && static_cast<std::int64_t>(real) == integer.integer();
}

bool survives(Scalar before, ElementType from, Scalar after, ElementType to) {
  if (is_float(from) && is_float(to))
    return std::isfinite(after.real()) || !std::isfinite(before.real());
  if (is_float(from)) return is_same(after, to, before.real());
  if (is_float(to)) return is_same(before, from, after.real());
  return before == after && (before.integer() >= 0 || is_signed(from) == is_signed(to));
}

[[noreturn]] void refuse(const Tensor& part, std::int64_t position, ElementType type,
                         const Rows& rows) {
  Dims index = index_at(part.shape(), position);
  if (!index.empty()) index[rows.axis] += rows.first;
  std::string value;
  append_number(value, load(part.view(), position), part.type());
  fail_input("at {} it holds {}, which {} cannot hold{}", index, value, type,
             is_float(type) && !is_float(part.type()) ? " exactly" : "");
}

}  // namespace

Tensor converted(const Tensor& part, ElementType type, const Rows& rows) {
  const ElementType from = part.type();
  if (from == type) return part;
  Tensor result(type, part.shape());
  std::array<Scalar, 1024> before;
  std::array<Scalar, 1024> after;
  for (std::int64_t first = 0, size = part.size(); first < size; first += std::ssize(before)) {
    const std::int64_t count = std::min(std::ssize(before), size - first);
    load(from, part.data(), first, 1, count, before.data());
    std::copy_n(before.begin(), count, after.begin());
    convert(after.data(), count, from, type);
    for (std::int64_t i = 0; i < count; ++i) {
      if (!survives(before[i], from, after[i], type)) refuse(part, first + i, type, rows);
    }
    store(type, result.data(), first, 1, count, after.data());
  }
  return result;
}

}  // namespace tenon::formats
