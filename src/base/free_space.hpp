// A first-fit allocator of offsets within one block: each range goes in the lowest gap that fits.
#pragma once

#include <cstdint>
#include <vector>

namespace tenon {

class FreeSpace {
 public:
  /// Reserves enough that `take` and `give_back` never allocate while at most `most_ranges` ranges
  /// are in use.
  explicit FreeSpace(std::size_t most_ranges) {
    gaps_.reserve(most_ranges + 1);
    clear();
  }

  void clear();
  /// Returns the range's offset.
  std::int64_t take(std::int64_t size);
  void give_back(std::int64_t offset, std::int64_t size);
  /// The high-water mark: the size of a block that holds every range taken since `clear`.
  std::int64_t top() const { return top_; }

 private:
  struct Gap {
    std::int64_t begin;
    std::int64_t end;
  };

  std::vector<Gap> gaps_;  // Ascending, and the last has no end.
  std::int64_t top_ = 0;
};

}  // namespace tenon
