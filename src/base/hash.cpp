#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tenon {

#ifdef TENON_HASH_AVX2
Digest digest_with_avx2(const char* bytes, std::size_t size);
#endif

Digest digest_of(std::string_view bytes) {
#ifdef TENON_HASH_AVX2
  if (bytes.size() > 1024 && __builtin_cpu_supports("avx2")) {
    return digest_with_avx2(bytes.data(), bytes.size());
  }
#endif
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

std::string to_string(const Digest& digest) {
  // By hand, because this is called for every node in every pass, and fmt is several times slower.
  std::string text(32, '0');
  for (int digit = 0; digit < 16; ++digit) {
    text[15 - digit] = "0123456789abcdef"[(digest.high >> (4 * digit)) & 15];
    text[31 - digit] = "0123456789abcdef"[(digest.low >> (4 * digit)) & 15];
  }
  return text;
}

}  // namespace tenon
