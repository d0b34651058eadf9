#include "plan/arena.hpp"

#include <algorithm>

namespace tenon::plan {

ArenaLayout::ArenaLayout(const std::vector<Buffer>& buffers)
    : buffers_(buffers), offsets_(buffers.size()) {
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (buffers[i].kind == Buffer::Kind::arena && buffers[i].first_step >= 0)
      by_first_step_.push_back(i);
  }
  std::ranges::stable_sort(by_first_step_, {}, [&](int i) { return buffers[i].first_step; });
  live_.reserve(by_first_step_.size());
}

void ArenaLayout::arrange(ir::Symbols symbols) {
  live_.clear();
  bytes_ = 0;
  for (const int i : by_first_step_) {
    const Buffer& buffer = buffers_[i];
    std::erase_if(live_, [&](const Block& block) { return block.last_step < buffer.first_step; });
    const int64_t size = checked_add(buffer.bytes.evaluate(symbols), memory_alignment - 1) /
                         memory_alignment * memory_alignment;
    // The first gap that fits: low addresses were used last, and are the likeliest to be in cache.
    int64_t begin = 0;
    auto next = live_.begin();
    for (; next != live_.end() && next->begin - begin < size; ++next) begin = next->end;
    const int64_t end = checked_add(begin, size);
    live_.insert(next, {begin, end, buffer.last_step});
    offsets_[i] = begin;
    bytes_ = std::max(bytes_, end);
  }
}

}  // namespace tenon::plan
