#include "base/unicode.hpp"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <clocale>
#include <cwctype>

#include "base/text.hpp"
#include "base/text_sink.hpp"

namespace tenon {
namespace {

locale_t unicode_locale() {
  static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (locale == nullptr) fail_system("changing the case of text needs the locale C.UTF-8");
  return locale;
}

}  // namespace

std::u32string code_points_of(std::string_view text) {
  std::u32string letters;
  for (rapidjson::MemoryStream bytes(text.data(), text.size()); bytes.Tell() < text.size();) {
    const size_t start = bytes.Tell();
    unsigned code = 0;
    if (!rapidjson::UTF8<>::Decode(bytes, &code))
      fail_input("the string {} is not UTF-8, at byte {}", in_quotes(text.substr(0, 40)), start);
    letters.push_back(code);
  }
  return letters;
}

std::string utf8_of(std::u32string_view letters) {
  TextSink bytes;
  for (const char32_t letter : letters) rapidjson::UTF8<>::Encode(bytes, letter);
  return std::move(bytes.text);
}

char32_t to_lower(char32_t letter) { return towlower_l(letter, unicode_locale()); }
char32_t to_upper(char32_t letter) { return towupper_l(letter, unicode_locale()); }

}  // namespace tenon
