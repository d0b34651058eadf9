#include "base/text.hpp"

#define FMT_HEADER_ONLY
#define FMT_STATIC_THOUSANDS_SEPARATOR ','  // Otherwise fmt brings in every locale facet.
#include <fmt/args.h>
#include <fmt/format.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

namespace tenon {
namespace {

/// The length of the well-formed, printable UTF-8 sequence that starts `text`, or 0.
std::size_t sequence_length(std::string_view text) {
  rapidjson::MemoryStream bytes(text.data(), text.size());
  unsigned code = 0;
  return rapidjson::UTF8<>::Decode(bytes, &code) && code >= 0xA0 ? bytes.Tell() : 0;
}

}  // namespace

std::string format_list(std::string_view pattern, std::initializer_list<FormatArgument> arguments) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const FormatArgument& argument : arguments) {
    std::visit([&](const auto& value) { store.push_back(value); }, argument);
  }
  return fmt::vformat(pattern, store);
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
