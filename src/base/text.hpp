// Formatted text and errors. Patterns are fmt's; only text.cpp pays for compiling fmt.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "tenon/error.hpp"

namespace tenon {

using FormatArgument = std::variant<std::int64_t, std::uint64_t, float, double, std::string>;

std::string format_list(std::string_view pattern, std::initializer_list<FormatArgument> arguments);

/// Numbers and strings stay what they are; anything else goes through its `to_string`.
template <class T>
FormatArgument format_argument(const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(value);
  } else if constexpr (std::is_constructible_v<std::string, const T&>) {
    return std::string(value);
  } else {
    return to_string(value);
  }
}

template <class... Arguments>
std::string formatted(std::string_view pattern, const Arguments&... arguments) {
  return format_list(pattern, {format_argument(arguments)...});
}

/// Adds the fewest digits that read back as the same number. It is quicker than `formatted`.
void append_shortest(std::string& text, float number);
void append_shortest(std::string& text, double number);

template <class Range>
std::string joined(const Range& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view between;
  for (const auto& item : items) {
    using Item = std::remove_cvref_t<decltype(item)>;
    if constexpr (std::is_floating_point_v<Item>) {
      text.append(between).append(formatted("{}", item));
    } else if constexpr (std::is_integral_v<Item>) {
      text.append(between).append(std::to_string(item));
    } else {
      text.append(between).append(std::get<std::string>(format_argument(item)));
    }
    between = separator;
  }
  return text;
}

/// A name from a file, safe to show on a terminal: control characters, quotes and bytes that are
/// not UTF-8 are escaped.
std::string printable(std::string_view name);
inline std::string in_quotes(std::string_view name) { return formatted("\"{}\"", printable(name)); }

/// What the option `dims` calls a free axis of an input: its own name, or else as "x[0]".
inline std::string dimension_name(const std::string& name, const std::string& input, size_t axis) {
  return name.empty() ? formatted("{}[{}]", input, axis) : name;
}

[[noreturn]] void fail_list(ErrorKind kind, std::string_view pattern,
                            std::initializer_list<FormatArgument> arguments);

template <class... Arguments>
[[noreturn]] void fail_invalid(std::string_view pattern, const Arguments&... arguments) {
  fail_list(ErrorKind::invalid_model, pattern, {format_argument(arguments)...});
}
template <class... Arguments>
[[noreturn]] void fail_unsupported(std::string_view pattern, const Arguments&... arguments) {
  fail_list(ErrorKind::unsupported, pattern, {format_argument(arguments)...});
}
template <class... Arguments>
[[noreturn]] void fail_input(std::string_view pattern, const Arguments&... arguments) {
  fail_list(ErrorKind::invalid_input, pattern, {format_argument(arguments)...});
}
template <class... Arguments>
[[noreturn]] void fail_system(std::string_view pattern, const Arguments&... arguments) {
  fail_list(ErrorKind::system, pattern, {format_argument(arguments)...});
}

}  // namespace tenon
