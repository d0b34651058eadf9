#include "plan/arena.hpp"

#include <algorithm>
#include <bit>

namespace tenon::plan {

ArenaLayout::ArenaLayout(const std::vector<Buffer>& buffers)
    : buffers_(buffers), offsets_(buffers.size()), sizes_(buffers.size()), space_(buffers.size()) {
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (buffers[i].kind == Buffer::Kind::arena && buffers[i].first_step >= 0)
      by_first_step_.push_back(i);
  }
  by_last_step_ = by_first_step_;
  std::ranges::stable_sort(by_first_step_, {}, [&](int i) { return buffers[i].first_step; });
  std::ranges::stable_sort(by_last_step_, {}, [&](int i) { return buffers[i].last_step; });
}

// Low addresses were used last, and are the likeliest to be in cache.
void ArenaLayout::arrange(ir::Symbols symbols) {
  space_.clear();
  auto dead = by_last_step_.begin();
  for (const int i : by_first_step_) {
    for (; buffers_[*dead].last_step < buffers_[i].first_step; ++dead)
      space_.give_back(offsets_[*dead], sizes_[*dead]);
    const int64_t bytes = buffers_[i].bytes.evaluate(symbols);
    if (bytes < 0) fail_invalid("a tensor has a negative size");
    // A growing buffer gets up to a quarter more, so that the layout rarely changes.
    const int64_t unit =
        buffers_[i].grows
            ? std::max<int64_t>(
                  4096, static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes))) / 4)
            : memory_alignment;
    sizes_[i] = checked_add(bytes, unit - 1) / unit * unit;
    offsets_[i] = space_.take(sizes_[i]);
  }
}

}  // namespace tenon::plan
