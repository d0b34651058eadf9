#include "base/text.hpp"

#include <array>

#define FMT_HEADER_ONLY
#define FMT_STATIC_THOUSANDS_SEPARATOR ','  // Otherwise fmt brings in every locale facet.
#include <fmt/compile.h>
#include <fmt/format.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

namespace tenon {
namespace {

constexpr std::size_t most_format_arguments = 16;

/// The length of the well-formed, printable UTF-8 sequence that starts `text`, or 0.
std::size_t sequence_length(std::string_view text) {
  rapidjson::MemoryStream bytes(text.data(), text.size());
  unsigned code = 0;
  return rapidjson::UTF8<>::Decode(bytes, &code) && code >= 0xA0 ? bytes.Tell() : 0;
}

// std::to_chars would add 135 kB of tables to a sealed command.
template <class Real>
void append_digits(std::string& text, Real number) {
  char digits[32];
  text.append(digits, fmt::format_to(digits, FMT_COMPILE("{}"), number));
}

}  // namespace

void append_shortest(std::string& text, float number) { append_digits(text, number); }
void append_shortest(std::string& text, double number) { append_digits(text, number); }

std::string format_list(std::string_view pattern, std::initializer_list<FormatArgument> arguments) {
  // Building a graph formats every node, and fmt's own dynamic store allocates for each argument.
  std::array<fmt::basic_format_arg<fmt::format_context>, most_format_arguments> list;
  const auto refer_to = [](const auto& value) {
    return fmt::format_args(fmt::make_format_args(value)).get(0);
  };
  int count = 0;
  for (const FormatArgument& argument : arguments)
    list.at(count++) = std::visit(refer_to, argument);
  return fmt::vformat(pattern, fmt::format_args(list.data(), count));
}

void fail_list(ErrorKind kind, std::string_view pattern,
               std::initializer_list<FormatArgument> arguments) {
  throw Error(kind, format_list(pattern, arguments));
}

std::string printable(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    const auto byte = static_cast<unsigned char>(name[0]);
    const std::size_t length = byte >= 0x20 && byte < 0x7F ? 1 : sequence_length(name);
    if (byte == '"') text += '\\';
    text += length > 0 ? std::string(name.substr(0, length)) : formatted("\\x{:02x}", byte);
    name.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

}  // namespace tenon
