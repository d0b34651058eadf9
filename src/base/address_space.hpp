// Byte counts on a platform, such as WebAssembly, whose addresses have 32 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/text.hpp"

namespace tenon {

/// `bytes` as a size_t. Throws "out of memory" if the count does not fit the address space.
inline std::size_t addressable(std::int64_t bytes) {
  if (!std::in_range<std::ptrdiff_t>(bytes))
    fail_system("out of memory: cannot allocate {} bytes", bytes);
  return static_cast<std::size_t>(bytes);
}

}  // namespace tenon
