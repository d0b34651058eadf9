// Writes a tile to memory in whole sectors of 32 bytes, wherever its samples start.
//
// A lane's own slots would fill only parts of sectors, and an H200 takes those at a ninth of its
// copy rate. It reaches most of that rate if instructions fill sectors, one sample after the other.
#pragma once

#include "tile.hpp"

namespace tenon::embed {

/// Afterwards at[i][row] is from the i-th of the four neighbouring quads' samples in that row. The
/// lane in the j-th of those quads has the feature 4 member + j, also in a group of two slots.
template <class Warp>
TENON_DEVICE void spread_over_quads(const Warp& warp, typename Warp::Group& group, int slots) {
  unrolled<Warp::rows>([&](int row) {
    typename Warp::Real values[4];
    unrolled<4>([&](int slot) {
      const int holder = warp.lane - warp.member() + (2 * warp.member() + slot / 2) % 4;
      values[slot] = slots == 4 ? group.at[slot][row]
                                : __shfl_sync(all_lanes, group.at[slot % 2][row], holder);
    });
    transpose<4>(values, warp.lane);
    unrolled<4>([&](int i) { group.at[i][row] = values[i]; });
  });
}

/// data[sample * step + feature] = tile[feature], for the samples below `count`. The lane's sample
/// in row 0 is `first`.
template <class Warp, int size, class Element>
TENON_DEVICE void write_by_sample(const Warp& warp, Tile<typename Warp::Group, size> tile,
                                  Element* data, std::int64_t step, std::int64_t first,
                                  std::int64_t count) {
  constexpr int groups = group_count(size);
  TENON_UNROLL
  for (int index = 0; index < groups; ++index)
    spread_over_quads(warp, tile.groups[index], slot_count(size, index));
  const int quad = warp.lane / 4 % 4;
  const int place = 4 * warp.member() + quad;
  TENON_UNROLL
  for (int i = 0; i < 4 * Warp::rows; ++i) {
    const std::int64_t sample = first - quad + i / 4 * 8 + i % 4;
    Element* start = data + sample * step;
    // The features that share a sector with the next group are written with that group.
    const auto shift = static_cast<int>(reinterpret_cast<std::uint64_t>(start) % 32 / sizeof *data);
    const bool is_late = place + shift >= group_size;
    const int lowest = is_late ? place - group_size : place;
    Element* own = start + lowest;
    const int end = sample < count ? size : 0;
    TENON_UNROLL
    for (int index = 0; index <= groups; ++index) {
      const auto late = tile.groups[index > 0 ? index - 1 : 0].at[i % 4][i / 4];
      const auto punctual = tile.groups[fewer(index, groups - 1)].at[i % 4][i / 4];
      const int feature = lowest + index * group_size;
      // Inner groups share one test, as no feature of theirs is out of range.
      const bool is_inner = index > 0 && (index + 1) * group_size <= size;
      if (is_inner ? end > 0 : feature >= 0 && feature < end)
        own[index * group_size] = is_late ? late : punctual;
    }
  }
}

}  // namespace tenon::embed
