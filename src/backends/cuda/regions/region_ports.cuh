// The ports of a Region's program: rows that are found through indices, and sums of sorted rows.
//
// With sums, sample s stands for a place in the order of the receivers, and the batch is padded to
// whole tiles. A quad's `quad_rows` samples get neighbouring places, so that it sums them by
// itself.
#pragma once

#include "arguments.cuh"
#include "fused_ports.cuh"

namespace tenon::cuda {

constexpr int tile_places = quad_rows == 0 ? 32 : 8 * quad_rows;

__device__ inline int64_t place_of(int64_t sample) {
  const int within = static_cast<int>(sample) & (tile_places - 1);
  return quad_rows == 0 ? sample : sample - within + within % 8 * quad_rows + within / 8;
}

/// What an index that is out of range reads.
template <class T, int size>
struct alignas(16) MissingRow {
  constexpr MissingRow() : at{} {
    for (T& element : at) element = math::FloatLayout<T>::not_a_number;
  }
  T at[size];
};
template <class T, int size>
__device__ const MissingRow<T, size> missing_row{};

template <class T, int size_, bool is_sorted, bool has_indices>
struct Picked {
  static constexpr int size = size_;

  PickedRows rows;
  const int64_t* order;
  int64_t count;
  Alarm alarm;

  __device__ int64_t index_of(int64_t sample) const {
    int64_t row = is_sorted ? place_of(sample) : sample;
    row = row < count ? row : count - 1;
    if (is_sorted) row = order[row];
    return has_indices ? rows.indices[row * rows.index_step] : row;
  }
};

/// The rows of a quad, as an array for embed::Port. Each lane knows where its own row is.
template <class T, int size_>
struct QuadRows {
  using Element = T;
  static constexpr int size = size_;
  static constexpr int64_t sample_step = 0;
  static constexpr int64_t own_sample = -1;

  const T* data;
  int64_t own_offset;

  __device__ const T* start_of(int64_t sample) const {
    if (sample == own_sample) return data + own_offset;
    return data + __shfl_sync(~0U, own_offset, embed::lane_index() / 4 * 4 + sample / 8);
  }
  __device__ int offset_of(int feature) const { return feature; }
  __device__ bool has_runs(int width) const { return is_contiguous != 0 && size % width == 0; }
};

/// It finds its row with no branch, so that all the ports' loads of indices overlap, and reports a
/// bad index afterwards.
template <class T, int width, bool... flags>
class PickedPort {
  using Rows = QuadRows<T, width>;

 public:
  __device__ PickedPort(const Picked<T, width, flags...>& picked, int64_t sample)
      : picked_(picked), sample_(sample), rows_{static_cast<const T*>(picked.rows.data)} {
    int64_t index = picked.index_of(sample);
    index += index < 0 ? picked.rows.size : 0;
    const bool exists = index >= 0 && index < picked.rows.size;
    rows_.own_offset = exists ? index * picked.rows.step : missing_offset();
  }
  PickedPort(const PickedPort&) = delete;
  __device__ ~PickedPort() {
    if (rows_.own_offset == missing_offset())
      picked_.alarm.raise(Fault::bad_index, picked_.index_of(sample_), picked_.rows.size);
  }

  template <int size, int first, class Value>
  __device__ void load(Value* own) const {
    embed::Port<Rows>(rows_, samples_).template load<size, first>(own);
  }
  template <int size, int first, class Warp>
  __device__ auto read(const Warp& warp) const {
    return embed::Port<Rows>(rows_, samples_).template read<size, first>(warp);
  }

 private:
  __device__ int64_t missing_offset() const { return missing_row<T, width>.at - rows_.data; }

  const Picked<T, width, flags...>& picked_;
  int64_t sample_;
  Rows rows_;
  embed::Samples samples_{0, Rows::own_sample, 32, 0};
};

template <class T, int width, bool is_sorted, bool has_indices>
__device__ PickedPort<T, width, is_sorted, has_indices> port_of(
    const Picked<T, width, is_sorted, has_indices>& picked, const embed::Samples& samples) {
  return {picked, samples.own};
}

/// The sum of the places of tile t that have the receiver r goes to row r + t of the pieces. As the
/// receivers ascend, no two sums meet in one row.
template <class T, int size>
struct Sums {
  T* pieces;
  const int64_t* receivers;
  int64_t count;
};

template <class T, int width>
class SumPort {
 public:
  __device__ SumPort(const Sums<T, width>& sums, const embed::Samples& samples)
      : sums_(sums), samples_(samples), receiver_(receiver_at(place_of(samples.own))) {}

  /// Each lane has its own sample.
  template <int size, int first, class Value>
  __device__ void store(const Value* own) const {
    if (samples_.own >= samples_.count) return;
    constexpr int rows = quad_rows == 0 ? 4 : quad_rows;
    const int64_t place = place_of(samples_.own);
    const int within = static_cast<int>(place) & (tile_places - 1);
    const int64_t receiver = receiver_;
    int run = 0;  // How many places before this one have its receiver, to a power of two.
    for (int distance = 1; distance <= within && receiver_at(place - distance) == receiver;
         distance *= 2)
      run = distance;
    const bool ends = receiver >= 0 && embed::lane_index() % 4 < rows &&
                      (within == tile_places - 1 || receiver_at(place + 1) != receiver);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      T sum = math::number_in(own[i], 0);
#pragma unroll
      for (int distance = 1; distance < tile_places; distance *= 2) {
        const int other = (within - distance) & (tile_places - 1);
        const T earlier = __shfl_sync(~0U, sum, other / rows * 4 + other % rows);
        if (distance <= run) sum += earlier;
      }
      if (ends) piece_of(receiver, place)[first + i] = sum;
    }
  }

  template <int first, class Warp, class Source>
  __device__ void write(const Warp& warp, const Source& source) const {
    constexpr int rows = Warp::rows;
    const int quad = warp.lane / 4;
    const int64_t place = place_of(samples_.first);
    int64_t receivers[rows + 1];
#pragma unroll
    for (int row = 0; row <= rows; ++row)
      receivers[row] = __shfl_sync(~0U, receiver_, (4 * quad + (row < rows ? row : 4)) & 31);
    if (quad == 7) receivers[rows] = -1;
    const auto last_of = [&](int distance) {
      const int64_t receiver =
          __shfl_sync(~0U, receivers[rows - 1], (warp.lane - 4 * distance) & 31);
      return quad >= distance ? receiver : -2;
    };
    const bool continues = last_of(1) == receivers[0];
    bool joins[3];
#pragma unroll
    for (int level = 0; level < 3; ++level)
      joins[level] = last_of(1 << level) == receivers[rows - 1];

    auto next = source.group(0);
#pragma unroll
    for (int index = 0; index < embed::group_count(Source::size); ++index) {
      // A group's loads start before the stores of the one before it.
      auto group = next;
      if (index + 1 < embed::group_count(Source::size)) next = source.group(index + 1);
      const int slots = embed::slot_count(Source::size, index);
#pragma unroll
      for (int slot = 0; slot < slots; ++slot) {
        T(&sums)[rows] = group.at[slot];
#pragma unroll
        for (int row = 1; row < rows; ++row)
          sums[row] += receivers[row] == receivers[row - 1] ? sums[row - 1] : -T{0};
        // The sum of the last receiver's places in this quad and those before it.
        T tail = sums[rows - 1];
#pragma unroll
        for (int level = 0; level < 3; ++level) {
          const T earlier = __shfl_sync(~0U, tail, (warp.lane - (4 << level)) & 31);
          if (joins[level]) tail += earlier;
        }
        const T carried = __shfl_sync(~0U, tail, (warp.lane - 4) & 31);
#pragma unroll
        for (int row = 0; row < rows; ++row) {
          if (continues && receivers[row] == receivers[0]) sums[row] += carried;
        }
      }
      const int feature = embed::feature_at(Source::size, index, warp.member(), 0);
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        if (receivers[row] < 0 || receivers[row] == receivers[row + 1]) continue;
        T* target = piece_of(receivers[row], place) + first + feature;
        if (slots == 4 && (first | width | Source::size) % 4 == 0) {
          if (feature < Source::size)
            *reinterpret_cast<Slots*>(target) = {group.at[0][row], group.at[1][row],
                                                 group.at[2][row], group.at[3][row]};
          continue;
        }
#pragma unroll
        for (int slot = 0; slot < slots; ++slot) {
          if (feature + slot < Source::size) target[slot] = group.at[slot][row];
        }
      }
    }
  }

 private:
  struct alignas(16) Slots {
    T at[4];
  };

  /// -1 in the padding.
  __device__ int64_t receiver_at(int64_t place) const {
    return place < sums_.count ? sums_.receivers[place] : -1;
  }
  __device__ T* piece_of(int64_t receiver, int64_t place) const {
    return sums_.pieces + (receiver + place / tile_places) * width;
  }

  const Sums<T, width>& sums_;
  const embed::Samples& samples_;
  int64_t receiver_;  // Of the lane's own sample.
};

template <class T, int width>
__device__ SumPort<T, width> port_of(const Sums<T, width>& sums, const embed::Samples& samples) {
  return {sums, samples};
}

}  // namespace tenon::cuda

template <class T, int size>
inline constexpr bool tenon::embed::is_prefetched<tenon::cuda::QuadRows<T, size>> = false;
