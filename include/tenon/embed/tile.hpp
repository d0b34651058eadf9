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

/// Member m of a quad owns the sample in row m % rows.
template <class Value_, Precision precision_, int rows_, bool is_short_, class Weights>
struct Warp {
  using Value = Value_;
  static constexpr Precision precision = precision_;
  static constexpr int rows = rows_;
  static constexpr bool is_short = is_short_;  ///< As in BlockShape.

  struct Group {
    float at[4][rows];
  };

  int lane;
  Weights& weights;

  TENON_DEVICE int member() const { return lane % 4; }

  /// Afterwards x[i] of member m is what x[m] of member i was.
  TENON_DEVICE void transpose(float (&x)[4]) const {
    TENON_UNROLL
    for (int bit = 1; bit <= 2; ++bit) {
      TENON_UNROLL
      for (int low = 0; low < 4; ++low) {
        if ((low & bit) != 0) continue;
        const bool is_high = (lane & bit) != 0;
        const float other = __shfl_xor_sync(all_lanes, is_high ? x[low] : x[low + bit], bit);
        x[low] = is_high ? other : x[low];
        x[low + bit] = is_high ? x[low + bit] : other;
      }
    }
  }

  /// What each member of the quad holds of this lane's own sample.
  TENON_DEVICE void collect(float (&members)[4], const float (&by_row)[rows]) const {
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) members[i] = by_row[i % rows];
    transpose(members);
  }
};

template <class Group, int size_>
struct Tile {
  static constexpr int size = size_;
  Group groups[group_count(size)];

  TENON_DEVICE Group group(int index) const { return groups[index]; }
};

template <int size_, class Function>
struct Computed {
  static constexpr int size = size_;
  Function group;
};

template <int size, class Function>
TENON_DEVICE Computed<size, Function> computed(Function group) {
  return {group};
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
    typename Warp::Group result;
    TENON_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      TENON_UNROLL
      for (int row = 0; row < Warp::rows; ++row) result.at[slot][row] = element(index, slot, row);
    }
    return result;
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
  typename Warp::Group result;
  TENON_UNROLL
  for (int slot = 0; slot < 4; ++slot) {
    TENON_UNROLL
    for (int row = 0; row < Warp::rows; ++row) {
      result.at[slot][row] = static_cast<float>(function(Value(groups.at[slot][row])...));
    }
  }
  return result;
}

template <int size, class Warp, class Function, class... Handles>
TENON_DEVICE auto each_of_handles(Function function, Handles... handles) {
  return computed<size>(
      [=](int index) { return apply_to_groups<Warp>(function, handles.group(index)...); });
}

/// y[i] = function(sources[i]...)
template <int size, class Warp, class Function, class... Sources>
TENON_DEVICE auto each(const Warp& /*warp*/, Function function, const Sources&... sources) {
  return each_of_handles<size, Warp>(function, handle_to(sources)...);
}

/// y[i] = source[first + i]. It starts at a group, and ends at one or at the source's end.
template <int size, int first, class Source>
TENON_DEVICE auto slice(const Source& source) {
  return computed<size>(
      [handle = handle_to(source)](int index) { return handle.group(first / group_size + index); });
}

/// y[i] = parameters[i * step], for every sample.
template <int size, int step = 1, class Warp, class Parameter>
TENON_DEVICE auto repeat(const Warp& warp, const Parameter* parameters) {
  return elements<size>(warp, [=, member = warp.member()](int index, int slot, int /*row*/) {
    const int feature = feature_at(size, index, member, slot);
    return static_cast<float>(parameters[(feature < size ? feature : size - 1) * step]);
  });
}

/// y[i] = x, which each lane has for its own sample.
template <int size, class Warp>
TENON_DEVICE auto broadcast(const Warp& warp, typename Warp::Value x) {
  float by_row[Warp::rows];
  TENON_UNROLL
  for (int row = 0; row < Warp::rows; ++row) {
    by_row[row] = __shfl_sync(all_lanes, static_cast<float>(x), warp.lane - warp.member() + row);
  }
  return elements<size>(warp, [=](int /*index*/, int /*slot*/, int row) { return by_row[row]; });
}

/// y[i] = own[i * step]
template <int size, int step = 1, class Warp>
TENON_DEVICE auto spread(const Warp& warp, const typename Warp::Value* own) {
  return computed<size>([&warp, own](int index) {
    typename Warp::Group result{};
    TENON_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      if (slot >= slot_count(size, index)) continue;
      float values[4];
      TENON_UNROLL
      for (int member = 0; member < 4; ++member) {
        const int feature = feature_at(size, index, member, slot);
        values[member] = feature < size ? static_cast<float>(own[feature * step]) : 0;
      }
      warp.transpose(values);
      TENON_UNROLL
      for (int row = 0; row < Warp::rows; ++row) result.at[slot][row] = values[row];
    }
    return result;
  });
}

/// own[i] = source[i]
template <class Warp, class Source>
TENON_DEVICE void gather(const Warp& warp, typename Warp::Value* own, const Source& source) {
  TENON_UNROLL
  for (int index = 0; index < group_count(Source::size); ++index) {
    const auto group = source.group(index);
    TENON_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      if (slot >= slot_count(Source::size, index)) continue;
      float values[4];
      warp.collect(values, group.at[slot]);
      TENON_UNROLL
      for (int member = 0; member < 4; ++member) {
        const int feature = feature_at(Source::size, index, member, slot);
        if (feature < Source::size) own[feature] = typename Warp::Value(values[member]);
      }
    }
  }
}

/// Combines all features of the lane's own sample, in an order that only their number affects.
template <class Warp, class Value, class Combine, class Source>
TENON_DEVICE Value fold(const Warp& warp, Value identity, Combine combine, const Source& source) {
  float totals[Warp::rows];
  TENON_UNROLL
  for (float& total : totals) total = static_cast<float>(identity);
  TENON_UNROLL
  for (int index = 0; index < group_count(Source::size); ++index) {
    const auto group = source.group(index);
    TENON_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      if (!holds_feature(Source::size, index, warp.member(), slot)) continue;
      TENON_UNROLL
      for (int row = 0; row < Warp::rows; ++row) {
        totals[row] = static_cast<float>(combine(Value(totals[row]), Value(group.at[slot][row])));
      }
    }
  }
  float parts[4];
  warp.collect(parts, totals);
  return combine(combine(Value(parts[0]), Value(parts[1])),
                 combine(Value(parts[2]), Value(parts[3])));
}

}  // namespace tenon::embed
