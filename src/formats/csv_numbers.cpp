#include "formats/csv_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/numbers.hpp"

namespace tenon::formats {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_letter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }

/// "1,234,567.5" becomes "1234567.5". Anything that is not in groups of three stays as it is.
void remove_groups(std::string& text, char separator) {
  const std::size_t start = text.starts_with('-') ? 1 : 0;
  const auto digits_at = [&](std::size_t at) {
    return std::min(text.find_first_not_of("0123456789", at), text.size()) - at;
  };
  const std::size_t lead = digits_at(start);
  if (lead < 1 || lead > 3 || text[start] == '0') return;
  for (std::size_t at = start + lead; text[at] == separator && digits_at(at + 1) == 3; at += 3) {
    text.erase(at, 1);
  }
}

/// The cell as `from_chars` reads numbers.
std::string plain_spelling(std::string_view cell, char mark) {
  std::string text = lower_case(cell);
  if (text == "true" || text == "false") return text == "true" ? "1" : "0";
  // The minus sign, and the two no-break spaces that group digits.
  constexpr std::pair<std::string_view, const char*> stand_ins[] = {
      {"\xE2\x88\x92", "-"}, {"\xC2\xA0", "_"}, {"\xE2\x80\xAF", "_"}};
  for (const auto& [symbol, letter] : stand_ins) {
    for (std::size_t at = text.find(symbol); at != std::string::npos; at = text.find(symbol)) {
      text.replace(at, symbol.size(), letter);
    }
  }
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  remove_groups(text, '_');
  remove_groups(text, mark == '.' ? ',' : '.');
  for (char& letter : text) {
    if (letter == 'd') letter = 'e';
    if (mark == ',' && (letter == ',' || letter == '.')) letter = letter == ',' ? '.' : ',';
  }
  return text;
}

std::optional<Scalar> read_real(std::string_view text, ElementType type) {
  // Through a double, a float32 would be rounded twice.
  if (type == ElementType::float32) {
    if (const auto single = number_in<float>(text)) return Scalar::from_real(*single);
  }
  const std::optional<double> value = number_in<double>(text);
  if (!value) return std::nullopt;
  const Scalar rounded = to_scalar(*value, type);
  if (std::isfinite(*value) && !std::isfinite(rounded.real())) return std::nullopt;
  return rounded;
}

std::optional<Scalar> read_integer(std::string_view text, ElementType type) {
  if (type == ElementType::uint64) {
    if (const auto large = number_in<std::uint64_t>(text)) {
      return Scalar::from_integer(static_cast<std::int64_t>(*large));
    }
  }
  std::optional<std::int64_t> value = number_in<std::int64_t>(text);
  if (!value) {
    // "3.0" and "3e2" are whole too, as far as a double is exact.
    const std::optional<double> real = number_in<double>(text);
    if (!real || std::trunc(*real) != *real || std::abs(*real) >= 0x1p53) return std::nullopt;
    value = static_cast<std::int64_t>(*real);
  }
  const Scalar scalar = Scalar::from_integer(*value);
  const bool fits =
      convert(scalar, ElementType::int64, type) == scalar && (*value >= 0 || is_signed(type));
  return fits ? std::optional(scalar) : std::nullopt;
}

}  // namespace

std::string lower_case(std::string_view cell) {
  std::string text(cell);
  for (char& letter : text) letter = static_cast<char>(is_letter(letter) ? letter | 0x20 : letter);
  return text;
}

std::optional<Scalar> parse_number(std::string_view cell, char mark, ElementType type) {
  const auto read = is_float(type) ? read_real : read_integer;
  if (mark == '.') {
    if (const auto value = read(cell, type)) return value;
  }
  return read(plain_spelling(cell, mark), type);
}

bool is_number(std::string_view cell, char mark) {
  return parse_number(cell, mark, ElementType::float64).has_value();
}

bool looks_like_data(std::string_view cell) {
  constexpr std::string_view missing[] = {"na",   "n/a", "#n/a", "<na>", "n.a.", "null",
                                          "none", "\\n", "-",    "--",   "?"};
  if (cell.empty()) return false;
  if (is_number(cell) || std::ranges::count(missing, lower_case(cell)) > 0) return true;
  if (cell.starts_with('#')) return cell.ends_with('!') || cell.ends_with('?');  // As #DIV/0!
  const bool starts_so = std::string_view("0123456789+-.,$(<>").find(cell[0]) != std::string::npos;
  return starts_so && std::ranges::any_of(cell, is_digit) &&
         std::ranges::count_if(cell, is_letter) <= 1;
}

}  // namespace tenon::formats
