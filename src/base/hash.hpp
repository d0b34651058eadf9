// Stable 128-bit digests (XXH3), for the identity of recipes and graphs.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace tenon {

struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

/// For building a key that is to be hashed. T has no padding.
template <class T>
void append_bytes(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

Digest digest_of(std::string_view bytes);

/// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

}  // namespace tenon
