#include "engine/random_keys.hpp"

#include <unistd.h>

#include <random>

namespace tenon::engine {
namespace {

/// The top 24 bits of a product with 2^64 over the golden ratio. It leaves 0 as it is.
std::uint64_t spread(std::uint64_t x) { return x * 0x9E3779B97F4A7C15U >> 40U; }

float low_bits(std::uint64_t x, unsigned count) { return static_cast<float>(x % (1U << count)); }

}  // namespace

RandomKeys::RandomKeys(std::optional<std::uint64_t> seed) : seed_(seed) {
  if (seed) return;
  std::random_device device;
  entropy_ = std::uint64_t{device()} << 32U | device();
}

RandomKeys::Key RandomKeys::next() {
  const std::uint64_t run = runs_++;
  const std::uint64_t seed = seed_.value_or(0);
  // The children of a fork must not all draw alike.
  const std::uint64_t own = seed_ ? 0 : entropy_ + getpid();
  return {low_bits(seed, 24), low_bits(seed >> 24U ^ spread(seed >> 48U | run >> 24U << 16U), 24),
          low_bits(run, 24), low_bits(own, 23), low_bits(own >> 23U, 23)};
}

}  // namespace tenon::engine
