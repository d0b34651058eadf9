// UTF-8 as code points, and their cases.
#pragma once

#include <string>
#include <string_view>

namespace tenon {

/// Throws unless it is all UTF-8.
std::u32string code_points_of(std::string_view text);
std::string utf8_of(std::u32string_view letters);

/// One code point to one, by Unicode's rules that hold in every language.
char32_t to_lower(char32_t letter);
char32_t to_upper(char32_t letter);

}  // namespace tenon
