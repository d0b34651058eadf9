// Moves a warp's samples between a caller's arrays and its lanes: with `read` and `write` for
// tiles, and with `load` and `store` for each lane's own sample.
#pragma once

#include "tile_stores.hpp"

namespace tenon::embed {

/// The samples that a lane has a part in. Those past the batch's end repeat its last sample.
struct Samples {
  std::int64_t first;  ///< In row 0. Rows are eight apart.
  std::int64_t own;
  std::int64_t count;
  std::int64_t stride;  ///< How far on the next turn's samples are.

  TENON_DEVICE std::int64_t within(std::int64_t sample) const {
    return sample < count ? sample : count - 1;
  }
};

/// A batch in which one sample has the given extents.
template <class T, int... extents>
struct Strided {
  using Element = std::remove_const_t<T>;
  static constexpr int rank = sizeof...(extents);
  static constexpr int size = (extents * ...);

  T* data;
  std::int64_t sample_step;
  std::int64_t steps[rank];

  TENON_DEVICE T* start_of(std::int64_t sample) const { return data + sample * sample_step; }

  TENON_DEVICE std::int64_t offset_of(int feature) const {
    const int all[] = {extents...};
    std::int64_t offset = 0;
    TENON_UNROLL
    for (int axis = rank - 1; axis > 0; --axis) {
      offset += feature % all[axis] * steps[axis];
      feature /= all[axis];
    }
    return offset + feature * steps[0];
  }

  /// Whether `width` features can be moved at once, from any multiple of it.
  TENON_DEVICE bool has_runs(int width) const {
    const int all[] = {extents...};
    bool is_contiguous = true;
    int step = 1;
    TENON_UNROLL
    for (int axis = rank - 1; axis >= 0; --axis) {
      is_contiguous &= steps[axis] == step;
      step *= all[axis];
    }
    return is_contiguous && sample_step % width == 0 &&
           reinterpret_cast<std::uint64_t>(data) % (width * sizeof(T)) == 0;
  }
};

/// A batch with no gaps, at a multiple of 16 bytes. Its addresses take fewer instructions.
template <class T, int size_>
struct Contiguous {
  using Element = std::remove_const_t<T>;
  static constexpr int size = size_;
  static constexpr std::int64_t sample_step = size;

  T* data;

  TENON_DEVICE T* start_of(std::int64_t sample) const { return data + sample * size; }
  TENON_DEVICE int offset_of(int feature) const { return feature; }
  TENON_DEVICE bool has_runs(int width) const { return size % width == 0; }
};

/// False for a batch in which finding a sample takes loads of its own.
template <class Array>
inline constexpr bool is_prefetched = true;

/// Reads and writes the current samples of a Strided or a Contiguous batch.
template <class Array>
class Port {
  using Element = typename Array::Element;

  template <int width>
  struct alignas(width * sizeof(Element)) Run {
    Element at[width];
  };

  template <int size, int first>
  static constexpr int run_width = (size | first) % 4 == 0 && sizeof(Element) <= 4 ? 4
                                   : (size | first) % 2 == 0                       ? 2
                                                                                   : 1;

  // A cache line, and how far ahead to prefetch, in features. With a lead of 128, float16 layers of
  // 784 inputs took a quarter longer.
  static constexpr int line = 128 / sizeof(Element);
  static constexpr int lead = 2 * line;

 public:
  TENON_DEVICE Port(const Array& array, const Samples& samples)
      : array_(array), samples_(samples) {}

  template <int size, int first, class Value>
  TENON_DEVICE void load(Value* own) const {
    with_runs<run_width<size, first>>([&](auto run) {
      TENON_UNROLL
      for (int f = 0; f < size; f += width_of(run)) {
        run = *run_at(run, start_of(samples_.own), first + f);
        TENON_UNROLL
        for (int i = 0; i < width_of(run); ++i) own[f + i] = Value(run.at[i]);
      }
    });
  }

  template <int size, int first, class Value>
  TENON_DEVICE void store(const Value* own) const {
    if (samples_.own >= samples_.count) return;
    with_runs<run_width<size, first>>([&](auto run) {
      TENON_UNROLL
      for (int f = 0; f < size; f += width_of(run)) {
        TENON_UNROLL
        for (int i = 0; i < width_of(run); ++i) run.at[i] = math::number_in(own[f + i], 0);
        *run_at(run, start_of(samples_.own), first + f) = run;
      }
    });
  }

  template <int size, int first, class Warp>
  TENON_DEVICE auto read(const Warp& warp) const {
    Element* starts[Warp::rows];
    TENON_UNROLL
    for (int row = 0; row < Warp::rows; ++row) starts[row] = start_of(samples_.first + 8 * row);
    return computed<size>([*this, &warp, starts](int index) {
      if (is_prefetched<Array> && index * group_size % line == 0)
        look_ahead<size>(first, index * group_size, warp.lane);
      typename Warp::Group group{};
      each_run<size, first, Warp::rows>(warp, index, [&](auto run, int slot, int row, int feature) {
        const bool is_padding = size % (group_size / 2) != 0 && feature >= size;
        run = *run_at(run, starts[row], first + (is_padding ? 0 : feature));
        TENON_UNROLL
        for (int i = 0; i < width_of(run); ++i) group.at[slot + i][row] = run.at[i];
      });
      return group;
    });
  }

  template <int first, class Warp, class Source>
  TENON_DEVICE void write(const Warp& warp, const Source& source) const {
    constexpr int size = Source::size;
    if constexpr (size > group_size / 2) {
      constexpr bool may_fill_sectors = run_width<size, first> == 4 && (size | first) % 8 == 0;
      const bool fills_sectors =
          may_fill_sectors && array_.has_runs(4) && array_.sample_step % 8 == 0;
      if (array_.has_runs(1) && !fills_sectors) {
        return write_by_sample(warp, keep(source), array_.start_of(0) + first, array_.sample_step,
                               samples_.first, samples_.count);
      }
    }
    TENON_UNROLL
    for (int index = 0; index < group_count(size); ++index) {
      const auto group = source.group(index);
      each_run<size, first, Warp::rows>(warp, index, [&](auto run, int slot, int row, int feature) {
        TENON_UNROLL
        for (int i = 0; i < width_of(run); ++i) run.at[i] = group.at[slot + i][row];
        const std::int64_t sample = samples_.first + 8 * row;
        if (feature < size && sample < samples_.count)
          *run_at(run, start_of(sample), first + feature) = run;
      });
    }
  }

 private:
  template <int width>
  TENON_DEVICE static constexpr int width_of(const Run<width>& /*run*/) {
    return width;
  }

  TENON_DEVICE Element* start_of(std::int64_t sample) const {
    return const_cast<Element*>(array_.start_of(samples_.within(sample)));
  }

  template <int width>
  TENON_DEVICE Run<width>* run_at(const Run<width>& /*run*/, Element* start, int feature) const {
    return reinterpret_cast<Run<width>*>(start + (width > 1 ? feature : array_.offset_of(feature)));
  }

  /// Calls `move` with a run of `width` elements if the array's layout allows it, and else of 1.
  template <int width, class Move>
  TENON_DEVICE void with_runs(Move move) const {
    if (width > 1 && array_.has_runs(width)) {
      move(Run<width>{});
    } else {
      move(Run<1>{});
    }
  }

  template <int size, int first, int rows, class Warp, class Move>
  TENON_DEVICE void each_run(const Warp& warp, int index, Move move) const {
    const auto move_slots = [&](int slots) {
      return [&, slots](auto run) {
        TENON_UNROLL
        for (int slot = 0; slot < slots; slot += width_of(run)) {
          TENON_UNROLL
          for (int row = 0; row < rows; ++row) {
            move(run, slot, row, index * group_size + warp.member() * slots + slot);
          }
        }
      };
    };
    constexpr int width = run_width<size, first>;
    if (slot_count(size, group_count(size) - 1) == 4 || index < group_count(size) - 1) {
      with_runs<width>(move_slots(4));
    } else {
      with_runs<(width < 2 ? width : 2)>(move_slots(2));
    }
  }

  /// Prefetches the cache line `lead` features ahead, which may be in the next turn's sample.
  template <int size>
  TENON_DEVICE void look_ahead(int first, int feature, int lane) const {
    constexpr int padded = (size + line - 1) / line * line;
    feature += padded < lead ? padded : lead;
    const std::int64_t later = feature < padded ? 0 : samples_.stride;
    feature -= feature < padded ? 0 : padded;
    feature += array_.sample_step == 1 ? lane : 0;
    ptx::prefetch(run_at(Run<1>{}, start_of(samples_.own + later),
                         first + (feature < size ? feature : size - 1)));
  }

  const Array& array_;
  const Samples& samples_;
};

/// The same calls, for an array that each lane has for its own sample.
template <class Element>
struct OwnPort {
  Element* values;

  template <int size, int first, class Value>
  TENON_DEVICE void load(Value* own) const {
    TENON_UNROLL
    for (int i = 0; i < size; ++i) own[i] = Value(values[first + i]);
  }
  template <int size, int first, class Value>
  TENON_DEVICE void store(const Value* own) const {
    TENON_UNROLL
    for (int i = 0; i < size; ++i) values[first + i] = static_cast<Element>(own[i]);
  }
  template <int size, int first, class Warp>
  TENON_DEVICE auto read(const Warp& warp) const {
    return spread<size>(warp, values + first);
  }
  template <int first, class Warp, class Source>
  TENON_DEVICE void write(const Warp& warp, const Source& source) const {
    gather(warp, values + first, source);
  }
};

}  // namespace tenon::embed
