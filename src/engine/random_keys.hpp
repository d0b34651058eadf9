// The key of each run's random numbers.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "ops/random.hpp"

namespace tenon::engine {

class RandomKeys {
 public:
  using Key = std::array<float, ops::run_key_size>;

  explicit RandomKeys(std::optional<std::uint64_t> seed);

  /// Any number of threads may ask. No two get the same key.
  Key next();

 private:
  std::optional<std::uint64_t> seed_;
  std::uint64_t entropy_ = 0;
  std::atomic<std::uint64_t> runs_ = 0;
};

}  // namespace tenon::engine
