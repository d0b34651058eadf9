// Turns a file's bytes into text.
#pragma once

#include "formats/bytes.hpp"

namespace tenon::formats {

/// The text without a byte-order mark. UTF-16 and UTF-32 become UTF-8, and any superset of ASCII
/// stays as it is.
Bytes decode_text(const Bytes& file);

/// Between UTF-8 and the code points that NumPy keeps. Each throws if the text is not valid.
std::u32string to_utf32(const std::string& text);
std::string to_utf8(const std::u32string& text);

}  // namespace tenon::formats
