// A vector of features for each of a warp's samples, spread over its lanes as tile_layout.hpp
// describes, and the way to and from plain arrays in which each lane has a sample of its own.
//
// A source is anything with a `size` and a `group(index)`. A Tile holds its values. The others
// compute a group when it is asked for, which places that work between a layer's products.
#pragma once

#include "number.hpp"
#include "ptx.hpp"
#include "tile_layout.hpp"

namespace tenon::embed {

inline constexpr unsigned all_lanes = 0xffffffff;

TENON_DEVICE int lane_index() {
  return static_cast<int>((threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) %
                          warp_size);
}

/// Calls body(0), body(1) and so on, in a loop that is unrolled.
template <int count, class Body>
TENON_DEVICE void unrolled(const Body& body) {
  TENON_UNROLL
  for (int i = 0; i < count; ++i) body(i);
}

/// Among four lanes that are `step` apart: afterwards x[i] of lane j is what x[j] of lane i was.
template <int step, class Real>
TENON_DEVICE void transpose(Real (&x)[4], int lane) {
  TENON_UNROLL
  for (int bit = 1; bit <= 2; ++bit) {
    TENON_UNROLL
    for (int low = 0; low < 4; ++low) {
      if ((low & bit) != 0) continue;
      const bool is_high = (lane & bit * step) != 0;
      const Real other = __shfl_xor_sync(all_lanes, is_high ? x[low] : x[low + bit], bit * step);
      x[low] = is_high ? other : x[low];
      x[low + bit] = is_high ? x[low + bit] : other;
    }
  }
}

/// Member m of a quad owns the sample in row m % rows. The numbers are those of a BlockShape.
template <class Value_, Precision precision_, int rows_, int team_, int warps_, bool is_short_,
          class Weights>
struct Warp {
  using Value = Value_;
  using Real = typename Value::Lane;
  static constexpr Precision precision = precision_;
  static constexpr int rows = rows_;
  static constexpr int team = team_;
  static constexpr int warps = warps_;
  static constexpr bool is_short = is_short_;

  struct Group {
    Real at[4][rows];
  };

  int lane;
  Weights& weights;

  TENON_DEVICE int member() const { return lane % 4; }

  /// What each member of the quad holds of this lane's own sample.
  TENON_DEVICE void collect(Real (&members)[4], const Real (&by_row)[rows]) const {
    unrolled<4>([&](int i) { members[i] = by_row[i % rows]; });
    transpose<1>(members, lane);
  }

  /// The Group whose element is `element(slot, row)`.
  template <class Element>
  TENON_DEVICE static Group group_of(const Element& element) {
    Group group;
    unrolled<4 * rows>([&](int i) { group.at[i / rows][i % rows] = element(i / rows, i % rows); });
    return group;
  }
};

template <class Group, int size_>
struct Tile {
  static constexpr int size = size_;
  Group groups[group_count(size)];

  TENON_DEVICE Group group(int index) const { return groups[index]; }
};

template <int size_, class Start>
struct Computed {
  static constexpr int size = size_;
  Start start;

  TENON_DEVICE auto group(int index) const { return start(index)(); }
};

/// A source in two stages: `start(index)` loads what a group needs, and returns a function that
/// computes the group from that. Other work in between hides the wait for memory.
template <int size, class Start>
TENON_DEVICE Computed<size, Start> staged(Start start) {
  return {start};
}

/// A source that has no second stage.
template <int size, class Function>
TENON_DEVICE auto computed(Function group_at) {
  return staged<size>(
      [group_at](int index) { return [group = group_at(index)] { return group; }; });
}

/// How one source refers to another: a computed source is copied, and a Tile is held by reference.
template <class Source>
TENON_DEVICE Source handle_to(const Source& source) {
  return source;
}
template <class Group, int size>
TENON_DEVICE auto handle_to(const Tile<Group, size>& tile) {
  return computed<size>([&tile](int index) { return tile.group(index); });
}

/// The source whose element is `element(group, slot, row)`.
template <int size, class Warp, class Element>
TENON_DEVICE auto elements(const Warp& /*warp*/, Element element) {
  return computed<size>([element](int index) {
    return Warp::group_of([&](int slot, int row) { return element(index, slot, row); });
  });
}

/// Computes a source once, for several readers.
template <class Source>
TENON_DEVICE auto keep(const Source& source) {
  Tile<decltype(source.group(0)), Source::size> tile;
  TENON_UNROLL
  for (int index = 0; index < group_count(Source::size); ++index) {
    tile.groups[index] = source.group(index);
  }
  return tile;
}

template <class Warp, class Function, class... Groups>
TENON_DEVICE auto apply_to_groups(const Function& function, const Groups&... groups) {
  using Value = typename Warp::Value;
  return Warp::group_of([&](int slot, int row) {
    return math::number_in(function(Value(groups.at[slot][row])...), 0);
  });
}

template <class Warp, class Function, class... Started>
TENON_DEVICE auto apply_later(Function function, Started... started) {
  return [=] { return apply_to_groups<Warp>(function, started()...); };
}

template <int size, class Warp, class Function, class... Handles>
TENON_DEVICE auto each_of_handles(Function function, Handles... handles) {
  return staged<size>(
      [=](int index) { return apply_later<Warp>(function, handles.start(index)...); });
}

/// y[i] = function(sources[i]...)
template <int size, class Warp, class Function, class... Sources>
TENON_DEVICE auto each(const Warp& /*warp*/, Function function, const Sources&... sources) {
  return each_of_handles<size, Warp>(function, handle_to(sources)...);
}

/// y[i] = source[first + i]. It starts at a group, and ends at one or at the source's end.
template <int size, int first, class Source>
TENON_DEVICE auto slice(const Source& source) {
  return staged<size>(
      [handle = handle_to(source)](int index) { return handle.start(first / group_size + index); });
}

/// y[i] = parameters[i * step], for every sample.
template <int size, int step = 1, class Warp, class Parameter>
TENON_DEVICE auto repeat(const Warp& warp, const Parameter* parameters) {
  return elements<size>(warp, [=, member = warp.member()](int index, int slot, int /*row*/) {
    const int feature = feature_at(size, index, member, slot);
    return static_cast<typename Warp::Real>(
        parameters[(feature < size ? feature : size - 1) * step]);
  });
}

/// y[i] = x, which each lane has for its own sample.
template <int size, class Warp>
TENON_DEVICE auto broadcast(const Warp& warp, typename Warp::Value x) {
  typename Warp::Real by_row[Warp::rows];
  unrolled<Warp::rows>([&](int row) {
    by_row[row] = __shfl_sync(all_lanes, x.value, warp.lane - warp.member() + row);
  });
  return elements<size>(warp, [=](int /*index*/, int /*slot*/, int row) { return by_row[row]; });
}

/// y[i] = own[i * step]
template <int size, int step = 1, class Warp>
TENON_DEVICE auto spread(const Warp& warp, const typename Warp::Value* own) {
  return computed<size>([&warp, own](int index) {
    typename Warp::Group result{};
    unrolled<4>([&](int slot) {
      if (slot >= slot_count(size, index)) return;
      typename Warp::Real values[4];
      unrolled<4>([&](int member) {
        const int feature = feature_at(size, index, member, slot);
        values[member] = feature < size ? own[feature * step].value : 0;
      });
      transpose<1>(values, warp.lane);
      unrolled<Warp::rows>([&](int row) { result.at[slot][row] = values[row]; });
    });
    return result;
  });
}

/// own[i] = source[i]
template <class Warp, class Source>
TENON_DEVICE void gather(const Warp& warp, typename Warp::Value* own, const Source& source) {
  TENON_UNROLL
  for (int index = 0; index < group_count(Source::size); ++index) {
    const auto group = source.group(index);
    unrolled<4>([&](int slot) {
      if (slot >= slot_count(Source::size, index)) return;
      typename Warp::Real values[4];
      warp.collect(values, group.at[slot]);
      unrolled<4>([&](int member) {
        const int feature = feature_at(Source::size, index, member, slot);
        if (feature < Source::size) own[feature] = typename Warp::Value(values[member]);
      });
    });
  }
}

/// Combines all features of the lane's own sample, in an order that only their number affects.
template <class Warp, class Value, class Combine, class Source>
TENON_DEVICE Value fold(const Warp& warp, Value identity, Combine combine, const Source& source) {
  typename Warp::Real totals[Warp::rows];
  unrolled<Warp::rows>([&](int row) { totals[row] = identity.value; });
  TENON_UNROLL
  for (int index = 0; index < group_count(Source::size); ++index) {
    const auto group = source.group(index);
    unrolled<4>([&](int slot) {
      if (!holds_feature(Source::size, index, warp.member(), slot)) return;
      unrolled<Warp::rows>([&](int row) {
        totals[row] = combine(Value(totals[row]), Value(group.at[slot][row])).value;
      });
    });
  }
  typename Warp::Real parts[4];
  warp.collect(parts, totals);
  return combine(combine(Value(parts[0]), Value(parts[1])),
                 combine(Value(parts[2]), Value(parts[3])));
}

}  // namespace tenon::embed
