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

Digest digest_of(std::string_view bytes);

/// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

}  // namespace tenon
