// Numbers in text, in every locale.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace tenon {

/// Nothing unless all of the text is a number that fits.
template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// As strtod reads it, with blanks around it, and with a point in every locale.
std::optional<double> real_in(const std::string& text);

}  // namespace tenon
