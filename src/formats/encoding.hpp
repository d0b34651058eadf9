// Turns a file's bytes into text.
#pragma once

#include "formats/bytes.hpp"

namespace tenon::formats {

/// The text without a byte-order mark. UTF-16 and UTF-32 become UTF-8, and any superset of ASCII
/// stays as it is.
Bytes decode_text(const Bytes& file);

}  // namespace tenon::formats
