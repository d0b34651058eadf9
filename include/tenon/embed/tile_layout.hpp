// Where a layer's features and weights lie when a warp runs it on tensor cores.
//
// Four neighbouring lanes, a quad, share two or four samples: the rows. A sample's features go in
// groups of 16, of which each lane has four slots. A tensor core leaves its results in just the
// lanes that need them for the next layer, if that layer's weights are packed to suit.
#pragma once

#include "lanes.hpp"

namespace tenon::embed {

/// Of a product's operands. Sums are float32, unless the operands are float64.
enum class Precision { float32, tf32, fp16, bf16, float64 };

/// The precision that keeps every digit of a type.
template <class Scalar>
inline constexpr Precision full_precision =
    std::is_same_v<Scalar, double> ? Precision::float64 : Precision::float32;

TENON_INLINE constexpr bool is_full(Precision precision) {
  return precision == Precision::float32 || precision == Precision::float64;
}

/// sm_80 is the first whose tensor cores have every precision.
inline constexpr int first_tile_architecture = 80;
inline constexpr int warp_size = 32;
inline constexpr int group_size = 16;

TENON_INLINE constexpr int fewer(int a, int b) { return a < b ? a : b; }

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
TENON_INLINE constexpr bool has_bias_last(Precision precision) { return is_full(precision); }

/// A float32 sum of so few terms has so little error of its own that split operands would double or
/// treble it. The lanes then multiply by themselves, and a square holds a vector of four neurons
/// for each input and member.
TENON_INLINE constexpr bool has_plain_sums(Precision precision, int depth) {
  return precision == Precision::float32 && depth <= group_size / 2;
}

/// For a group of biases. Floats fill only half, which keeps every strip at a multiple of 128
/// bytes.
inline constexpr int bias_vectors = group_size / 2;

TENON_INLINE constexpr int square_vectors(Precision precision) {
  return warp_size * (is_full(precision) ? 4 : precision == Precision::tf32 ? 2 : 1);
}

/// `team` is how many warps multiply together: one, or the four of a warpgroup on Hopper.
TENON_INLINE constexpr int most_panel_groups(Precision precision, int team) {
  return precision == Precision::float64 ? 8 : team > 1 ? 12 : 10;
}

/// The groups of neurons in each panel but the last.
TENON_INLINE constexpr int panel_groups(int neurons, Precision precision, int team) {
  const int most = most_panel_groups(precision, team);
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
  int squares;         ///< Of weights, in all layers.
  int neuron_groups;   ///< In all layers.
  int widest_layer;    ///< In groups.
  int printed_groups;  ///< Of neurons, with a block that is repeated in a loop counted once.
  int formula_groups;  ///< That pass through a long formula, such as GELU's. Counted likewise.
  int live_values;     ///< The most that a sample keeps during a layer.

  TENON_INLINE constexpr int vectors(Precision precision) const {
    return neuron_groups * bias_vectors + squares * square_vectors(precision);
  }
};

/// Formula groups times rows. With many more, the code outgrows a processor's instruction cache,
/// and a network in 16 bits takes twice as long.
inline constexpr int most_formulas = 72;

/// How a block of threads runs a program.
struct BlockShape {
  int rows;  ///< Samples in a quad.
  int warps;
  int team;  ///< Warps that multiply together.
  /// Whether the whole program may be unrolled. A longer one compiles sooner with loops.
  bool is_short;
  /// The weights pass through shared memory in overlapping windows, two at a time, followed by one
  /// vector for the signal that a copy has ended. If there is only one window, it stays there.
  int windows;
  int window_step;
  int window_vectors;

  TENON_INLINE constexpr int warp_samples() const { return 8 * rows; }
  TENON_INLINE constexpr int team_samples() const { return team * warp_samples(); }
  TENON_INLINE constexpr int shared_bytes() const {
    return 16 * (windows > 1 ? 2 * window_vectors + 1 : window_vectors);
  }

  /// A small batch is spread over the processors.
  TENON_INLINE constexpr int blocks_for(std::int64_t samples, int processors) const {
    const std::int64_t tiles = (samples - 1) / team_samples() + 1;
    return static_cast<int>(tiles < processors ? tiles : processors);
  }
};

/// What a block may use of a processor.
struct Processor {
  int shared_bytes;
  bool has_warpgroups;
};

/// As many warps as leave each enough registers, found by trial on an H200.
TENON_INLINE constexpr int warps_for(TileFootprint footprint, Precision precision,
                                     const BlockShape& shape) {
  const int held = footprint.live_values * shape.rows / 4;
  if (shape.team > 1) return held <= 75 && footprint.widest_layer <= 6 ? 16 : 12;
  if (precision == Precision::float64) return held <= 24 ? 16 : held <= 48 ? 12 : 8;
  const bool is_split = precision == Precision::float32;
  const bool holds_one_layer = is_split && shape.rows == 2 && !shape.is_short && held <= 200;
  return held <= 72 ? 16 : held <= (is_split ? 104 : 128) || holds_one_layer ? 12 : 8;
}

/// One block fills a processor. The results' bits do not depend on its shape.
TENON_INLINE constexpr BlockShape block_shape(TileFootprint footprint, Precision precision,
                                              Processor processor) {
  BlockShape shape{};
  // A warpgroup waits longer for each product than a warp does, which few neurons do not repay.
  const bool is_wide = footprint.widest_layer > 1 && footprint.squares >= 10;
  shape.team = processor.has_warpgroups && precision == Precision::float32 && is_wide ? 4 : 1;
  // Four rows read the weights half as often as two, and need twice the registers.
  const int most_values = precision == Precision::float64 ? 72 : is_full(precision) ? 144 : 272;
  // They also double the code. With so many groups times rows, it compiles in a few seconds.
  const int most_code = !is_full(precision) ? 144 : shape.team > 1 ? 72 : 64;
  const int most_squares = shape.team > 1 ? 512 : 384;
  const bool has_room = footprint.live_values <= most_values &&
                        4 * footprint.printed_groups <= most_code &&
                        4 * footprint.formula_groups <= most_formulas;
  shape.rows = shape.team == 1 && has_room ? 4 : 2;
  shape.is_short = footprint.printed_groups * shape.rows <= most_code &&
                   (!is_full(precision) || footprint.squares * shape.rows <= most_squares);
  shape.warps = warps_for(footprint, precision, shape);

  const int vectors = footprint.vectors(precision);
  shape.windows = 1;
  shape.window_step = shape.window_vectors = vectors;
  if (vectors * 16 <= processor.shared_bytes) return shape;
  // Windows overlap by a strip, so that each strip is whole in one of them.
  const int strip = fewer(footprint.widest_layer, most_panel_groups(precision, shape.team)) *
                    square_vectors(precision);
  // What the windows leave of that memory caches the inputs.
  const int bytes = fewer(processor.shared_bytes, (shape.team > 1 ? 194 : 160) << 10);
  shape.window_vectors = (bytes - 256) / 32;
  shape.window_step = shape.window_vectors - strip;
  shape.windows = (vectors - strip + shape.window_step - 1) / shape.window_step;
  return shape;
}

// Without tensor cores, a thread takes a sample or two at each turn.

inline constexpr int plain_block_threads = 256;
/// So many are kept in shared memory.
inline constexpr int most_tiny_parameters = 512;

/// At most 12 blocks for each processor, which makes whole waves if 1, 2, 3, 4 or 6 fit at once.
TENON_INLINE constexpr int plain_blocks_for(std::int64_t samples, int processors) {
  const std::int64_t all = (samples - 1) / plain_block_threads + 1;
  return static_cast<int>(all < 12 * processors ? all : 12 * processors);
}

}  // namespace tenon::embed
