#include "prepare/loading/staging.hpp"

#include <algorithm>

#include "prepare/loading/recipe.hpp"
#include "system/huge_pages.hpp"

namespace tenon::prepare {
namespace {

// Smaller buffers are not kept, because the heap already reuses blocks of that size.
constexpr size_t fewest_kept_bytes = 128 << 10;

}  // namespace

Tensor Staging::lend(ElementType type, const Dims& shape, Loans& loans) {
  const size_t bytes = byte_count(type, shape);
  if (bytes < fewest_kept_bytes || bytes > most_idle_bytes_) return new_tensor(type, shape);
  const auto found = std::ranges::find_if(idle_, [&](const Buffer& buffer) {
    return buffer.bytes >= bytes && buffer.bytes / 2 <= bytes;
  });
  if (found == idle_.end()) {
    loans.push_back({allocate_quickest_pages(bytes), bytes});
  } else {
    loans.splice(loans.end(), idle_, found);
  }
  return {type, shape, loans.back().memory};
}

void Staging::take_back(Loans& loans) noexcept {
  idle_.splice(idle_.begin(), loans);
  size_t total = 0;
  const auto is_too_much = [&](const Buffer& buffer) {
    total += buffer.bytes;
    return total > most_idle_bytes_;
  };
  idle_.erase(std::ranges::find_if(idle_, is_too_much), idle_.end());
}

}  // namespace tenon::prepare
