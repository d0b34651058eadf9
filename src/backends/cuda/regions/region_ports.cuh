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

/// A tile's indices are read many times, and the compiler merges the loads of `__ldg`. It may also
/// move one above `wait_for_earlier_kernels`, except that a tile is behind a warp's vote.
__device__ inline int64_t index_at(const int64_t* address) {
  return quad_rows == 0 ? *address : __ldg(address);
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

template <class T, int size_>
struct Picked {
  using Element = T;
  static constexpr int size = size_;
  static constexpr int64_t sample_step = 0;

  PickedRows rows;
  const int64_t* order;  ///< Null without sums.
  int64_t count;
  Alarm alarm;

  __device__ const T* start_of(int64_t sample) const {
    int64_t row = sample;
    if (order != nullptr)
      row = index_at(order + (place_of(sample) < count ? place_of(sample) : count - 1));
    if (rows.indices != nullptr) {
      row = index_at(rows.indices + row * rows.index_step);
      if (!alarm.accepts(row, rows.size)) return missing_row<T, size>.at;
    }
    return static_cast<const T*>(rows.data) + row * rows.step;
  }
  __device__ int offset_of(int feature) const { return feature; }
  __device__ bool has_runs(int width) const { return is_contiguous != 0 && size % width == 0; }
};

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
      : sums_(sums), samples_(samples) {}

  /// Each lane has its own sample.
  template <int size, int first, class Value>
  __device__ void store(const Value* own) const {
    if (samples_.own >= samples_.count) return;
    constexpr int rows = quad_rows == 0 ? 4 : quad_rows;
    const int64_t place = place_of(samples_.own);
    const int within = static_cast<int>(place) & (tile_places - 1);
    const int64_t receiver = receiver_at(place);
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
      receivers[row] = row == rows && quad == 7 ? -1 : receiver_at(place + row);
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

#pragma unroll
    for (int index = 0; index < embed::group_count(Source::size); ++index) {
      auto group = source.group(index);
      const int slots = embed::slot_count(Source::size, index);
#pragma unroll
      for (int slot = 0; slot < slots; ++slot) {
        float(&sums)[rows] = group.at[slot];
#pragma unroll
        for (int row = 1; row < rows; ++row)
          sums[row] += receivers[row] == receivers[row - 1] ? sums[row - 1] : -0.0F;
        // The sum of the last receiver's places in this quad and those before it.
        float tail = sums[rows - 1];
#pragma unroll
        for (int level = 0; level < 3; ++level) {
          const float earlier = __shfl_sync(~0U, tail, (warp.lane - (4 << level)) & 31);
          if (joins[level]) tail += earlier;
        }
        const float carried = __shfl_sync(~0U, tail, (warp.lane - 4) & 31);
#pragma unroll
        for (int row = 0; row < rows; ++row) {
          if (continues && receivers[row] == receivers[0]) sums[row] += carried;
        }
      }
      const int feature = embed::feature_at(Source::size, index, warp.member(), 0);
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        if (receivers[row] < 0 || receivers[row] == receivers[row + 1]) continue;
        float* target = piece_of(receivers[row], place) + first + feature;
        if (slots == 4 && (first | width | Source::size) % 4 == 0) {
          if (feature < Source::size)
            *reinterpret_cast<float4*>(target) = {group.at[0][row], group.at[1][row],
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
  /// -1 in the padding.
  __device__ int64_t receiver_at(int64_t place) const {
    return place < sums_.count ? index_at(sums_.receivers + place) : -1;
  }
  __device__ T* piece_of(int64_t receiver, int64_t place) const {
    return sums_.pieces + (receiver + place / tile_places) * width;
  }

  const Sums<T, width>& sums_;
  const embed::Samples& samples_;
};

template <class T, int width>
__device__ SumPort<T, width> port_of(const Sums<T, width>& sums, const embed::Samples& samples) {
  return {sums, samples};
}

}  // namespace tenon::cuda

template <class T, int size>
inline constexpr bool tenon::embed::is_prefetched<tenon::cuda::Picked<T, size>> = false;
