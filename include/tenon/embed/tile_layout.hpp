// Where a layer's features and weights lie when a warp runs it on tensor cores.
//
// Four neighbouring lanes, a quad, share two or four samples: the rows. A sample's features go in
// groups of 16, of which each lane has four slots. A tensor core leaves its results in just the
// lanes that need them for the next layer, if that layer's weights are packed to suit.
#pragma once

#include "lanes.hpp"

namespace tenon::embed {

/// Of a product's operands. Sums are always float32.
enum class Precision { float32, tf32, fp16, bf16 };

/// sm_80 is the first whose tensor cores have every precision.
inline constexpr int first_tile_architecture = 80;
inline constexpr int warp_size = 32;
inline constexpr int group_size = 16;

TENON_INLINE constexpr int group_count(int features) {
  return (features + group_size - 1) / group_size;
}

/// A last group of up to eight features needs only two slots.
TENON_INLINE constexpr int slot_count(int features, int group) {
  return features - group * group_size > group_size / 2 ? 4 : 2;
}

/// `member` is a lane's place in its quad. In the last group, the result may be past the end.
TENON_INLINE constexpr int feature_at(int features, int group, int member, int slot) {
  return group * group_size + member * slot_count(features, group) + slot;
}

/// False for padding.
TENON_INLINE constexpr bool holds_feature(int features, int group, int member, int slot) {
  return (group + 1) * group_size <= features ||
         (slot < slot_count(features, group) &&
          feature_at(features, group, member, slot) < features);
}

// Packed weights are counted in vectors of 16 bytes, and lie in the order of their use. A layer is
// split into panels of neurons, whose totals fit in registers. A panel is a strip for each group of
// inputs, and its biases. A strip is a square of weights for each group of neurons.

/// A sum that starts from its bias saves an addition, but rounds every term at the bias's size.
TENON_INLINE constexpr bool has_bias_last(Precision precision) {
  return precision == Precision::float32;
}

inline constexpr int bias_vectors = group_size / 4;

TENON_INLINE constexpr int square_vectors(Precision precision) {
  return warp_size * (precision == Precision::float32 ? 4 : precision == Precision::tf32 ? 2 : 1);
}

/// The groups of neurons in each panel but the last.
TENON_INLINE constexpr int panel_groups(int neurons) {
  constexpr int most = 10;
  const int panels = (group_count(neurons) + most - 1) / most;
  return (group_count(neurons) + panels - 1) / panels;
}

/// A dense layer among a program's parameters.
struct Layer {
  int neurons;
  int depth;
  /// The weight from input k to neuron n is at weights + k * weight_k + n * weight_n.
  int weights;
  int weight_k;
  int weight_n;
  /// Negative if there is none.
  int bias;
  int bias_n;
};

/// What a launch needs to know of a program's layers.
struct TileFootprint {
  int squares;        ///< Of weights, in all layers.
  int neuron_groups;  ///< In all layers.
  int widest_panel;   ///< In groups.
  int live_values;    ///< The most that a sample keeps during a layer.

  TENON_INLINE constexpr int vectors(Precision precision) const {
    return neuron_groups * bias_vectors + squares * square_vectors(precision);
  }
};

/// How a block of threads runs a program.
struct BlockShape {
  int rows;  ///< Samples in a quad.
  int warps;
  /// Whether the whole program may be unrolled. A longer one compiles sooner with loops.
  bool is_short;
  /// The weights pass through shared memory in overlapping windows, two at a time, followed by one
  /// vector for the signal that a copy has ended. If there is only one window, it stays there.
  int windows;
  int window_step;
  int window_vectors;

  TENON_INLINE constexpr int warp_samples() const { return 8 * rows; }
  TENON_INLINE constexpr int shared_bytes() const {
    return 16 * (windows > 1 ? 2 * window_vectors + 1 : window_vectors);
  }

  /// A small batch is spread over the processors.
  TENON_INLINE constexpr int blocks_for(std::int64_t samples, int processors) const {
    const std::int64_t tiles = (samples - 1) / warp_samples() + 1;
    return static_cast<int>(tiles < processors ? tiles : processors);
  }
};

/// One block fills a processor. The results' bits do not depend on its shape.
TENON_INLINE constexpr BlockShape block_shape(TileFootprint footprint, Precision precision,
                                              int shared_bytes) {
  // Four rows read the weights half as often as two, and need twice the registers.
  const bool is_split = precision == Precision::float32;
  const int rows = footprint.live_values <= (is_split ? 144 : 272) ? 4 : 2;
  const bool is_short = footprint.squares * rows <= 512;
  // As many warps as leave each enough registers, found by trial on an H200.
  const int held = footprint.live_values * rows / 4;
  const bool holds_one_layer = is_split && rows == 2 && !is_short && held <= 200;
  const int warps = held <= 72 ? 16 : held <= (is_split ? 104 : 128) || holds_one_layer ? 12 : 8;
  const int vectors = footprint.vectors(precision);
  if (vectors * 16 <= shared_bytes) return {rows, warps, is_short, 1, vectors, vectors};
  // Windows overlap by a strip, so that each strip is whole in one of them.
  const int strip = footprint.widest_panel * square_vectors(precision);
  // The windows take at most 160 KiB, since the rest of that memory caches the inputs.
  const int bytes = shared_bytes < 160 << 10 ? shared_bytes : 160 << 10;
  const int step = (bytes - 256) / 32 - strip;
  return {rows, warps, is_short, (vectors - strip + step - 1) / step, step, step + strip};
}

// Without tensor cores, a thread takes a sample or two at each turn.

inline constexpr int plain_block_threads = 256;

/// At most 12 blocks for each processor, which makes whole waves if 1, 2, 3, 4 or 6 fit at once.
TENON_INLINE constexpr int plain_blocks_for(std::int64_t samples, int processors) {
  const std::int64_t all = (samples - 1) / plain_block_threads + 1;
  return static_cast<int>(all < 12 * processors ? all : 12 * processors);
}

}  // namespace tenon::embed
