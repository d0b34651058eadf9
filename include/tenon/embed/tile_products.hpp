// A dense layer on tensor cores, for all of a warp's samples.
//
// For float32 accuracy each operand is the sum of a high and a low TF32 number, and three products
// are added: low high, high low and high high. The high part is always finite, so an infinity is in
// the low part. It then meets only the other operand's high part, which has the right sign, and is
// zero only if that operand is.
#pragma once

#include "tile.hpp"

namespace tenon::embed {

/// Two rows of a group, as a tensor core takes them.
template <Precision precision>
class Operand {
 public:
  /// x[slot][row], of which only `slots` matter.
  TENON_DEVICE void set(const float (&x)[4][2], int slots) {
    slots_ = slots;
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int pair = i / 2;
      const int row = i % 2;
      if constexpr (precision == Precision::fp16) {
        high_[0].at[i] = ptx::to_fp16_pair(x[2 * pair][row], x[2 * pair + 1][row]);
      } else if constexpr (precision == Precision::bf16) {
        high_[0].at[i] = ptx::to_bf16_pair(x[2 * pair][row], x[2 * pair + 1][row]);
      } else {
        split(x[pair][row], high_[0].at[i], low_[0].at[i]);
        split(x[2 + pair][row], high_[1].at[i], low_[1].at[i]);
      }
    }
  }

  /// Adds the products for one half of a square's neurons. `square` is this lane's part.
  TENON_DEVICE void multiply(float (&totals)[4], const ptx::Words* square, int half) const {
    if constexpr (precision == Precision::fp16) {
      ptx::multiply_fp16(totals, high_[0], square->at[2 * half], square->at[2 * half + 1]);
    } else if constexpr (precision == Precision::bf16) {
      ptx::multiply_bf16(totals, high_[0], square->at[2 * half], square->at[2 * half + 1]);
    } else if constexpr (precision == Precision::tf32) {
      add_product(totals, high_, square[half]);
    } else {
      add_product(totals, low_, square[2 * half]);
      add_product(totals, high_, square[2 * half + 1]);
      add_product(totals, high_, square[2 * half]);
    }
  }

 private:
  TENON_DEVICE static void split(float x, ptx::Word& high, ptx::Word& low) {
    if constexpr (precision == Precision::float32) {
      high = ptx::to_tf32(ptx::clamp_magnitude(x, 0x1.ffcp127F));
      low = math::with_bits_of<ptx::Word>(x - math::with_bits_of<float>(high));
    } else {
      high = ptx::to_tf32(x);
    }
  }

  TENON_DEVICE void add_product(float (&totals)[4], const ptx::Words (&x)[2],
                                const ptx::Words& weights) const {
    ptx::multiply_tf32(totals, x[0], weights.at[0], weights.at[1]);
    if (slots_ > 2) ptx::multiply_tf32(totals, x[1], weights.at[2], weights.at[3]);
  }

  ptx::Words high_[2];
  ptx::Words low_[2];
  int slots_;
};

/// The totals of `neurons` neighbouring neurons, in registers.
template <class Warp, int neurons, int depth>
class Panel {
  using Group = typename Warp::Group;
  static constexpr int groups = group_count(neurons);
  static constexpr int pairs = Warp::rows / 2;
  static constexpr int square = square_vectors(Warp::precision);
  using Sums = float[2][pairs][4];  ///< Of one group: for each half of it, and each pair of rows.
  static constexpr bool is_split = Warp::precision == Precision::float32;

 public:
  /// Registers cannot be indexed, so a loop that is not unrolled has its inputs in memory.
  static constexpr bool is_unrolled =
      depth * Warp::rows <= 576 &&
      (!is_split || Warp::is_short || group_count(depth) * groups * Warp::rows <= 64);
  /// Without `ptx::keep_order`, the assembler delays the sums, runs out of registers, and then
  /// issues products that wait for one another. Layers of 128 then take 1.6 times as long.
  static constexpr bool keeps_order = is_split && groups * Warp::rows >= 16;

  TENON_DEVICE explicit Panel(const Warp& warp) : warp_(warp) {
    if (!has_bias_last(Warp::precision))
      take_biases([](float& total, float bias) { total = bias; });
  }

  /// Adds the terms of the next group of inputs, which is laid out like group `k`. If the compiler
  /// can tell that the group `is_first`, its sums go straight into the totals.
  TENON_DEVICE void add(const Group& inputs, int k, bool is_first) {
    const bool makes_parts = is_split && !is_first;
    const ptx::Words* strip = warp_.weights.take(groups * square) + warp_.lane;
    Operand<Warp::precision> operands[pairs];
    TENON_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      float x[4][2];
      TENON_UNROLL
      for (int i = 0; i < 8; ++i) {
        // Padding may hold NaN, which a weight of zero would not remove.
        const bool is_real = holds_feature(depth, k, warp_.member(), i / 2);
        x[i / 2][i % 2] = is_real ? inputs.at[i / 2][2 * pair + i % 2] : 0;
      }
      operands[pair].set(x, slot_count(depth, k));
    }
    // A tensor core rounds its sums towards zero, and in a long sum those errors would pile up. So
    // it makes only a part, which joins the totals while the next square's products run.
    Sums parts[groups] = {};
    Square next = square_at(strip, 0);
    TENON_UNROLL
    for (int n = 0; n < groups; ++n) {
      const Square weights = next;
      if (keeps_order && n * Warp::rows % 4 == 0) ptx::keep_order();
      if (makes_parts && n > 0) add_part(n - 1, parts[n - 1]);
      if (n + 1 < groups) next = square_at(strip, n + 1);
      Sums& sums = makes_parts ? parts[n] : totals_[n];
      TENON_UNROLL
      for (int i = 0; i < 2 * pairs; ++i) {
        const int half = i / pairs;
        if (2 * half < slot_count(neurons, n))
          operands[i % pairs].multiply(sums[half][i % pairs], weights.vectors, half);
      }
    }
    if (makes_parts) add_part(groups - 1, parts[groups - 1]);
  }

  TENON_DEVICE void finish(Group* results) {
    if (has_bias_last(Warp::precision))
      take_biases([](float& total, float bias) { total += bias; });
    TENON_UNROLL
    for (int n = 0; n < groups; ++n) {
      each_total(n, [&](float total, int slot, int row) { results[n].at[slot][row] = total; });
    }
  }

 private:
  struct Square {
    ptx::Words vectors[square / warp_size];
  };

  TENON_DEVICE static Square square_at(const ptx::Words* strip, int n) {
    Square weights;
    TENON_UNROLL
    for (int i = 0; i < square / warp_size; ++i)
      weights.vectors[i] = strip[n * square + i * warp_size];
    return weights;
  }

  template <class Take>
  TENON_DEVICE void take_biases(Take take) {
    const ptx::Words* biases = warp_.weights.take(groups * bias_vectors) + warp_.member();
    TENON_UNROLL
    for (int n = 0; n < groups; ++n) {
      const ptx::Words bias = biases[n * bias_vectors];
      each_total(n, [&](float& total, int slot, int /*row*/) {
        if (slot < slot_count(neurons, n)) take(total, math::with_bits_of<float>(bias.at[slot]));
      });
    }
  }

  TENON_DEVICE void add_part(int n, const Sums& part) {
    TENON_UNROLL
    for (int i = 0; i < 8 * pairs; ++i) {
      const int half = i / (4 * pairs);
      const int pair = i / 4 % pairs;
      if (2 * half < slot_count(neurons, n))
        ptx::add_now(totals_[n][half][pair][i % 4], part[half][pair][i % 4]);
    }
  }

  template <class Visit>
  TENON_DEVICE void each_total(int n, Visit visit) {
    TENON_UNROLL
    for (int slot = 0; slot < 4; ++slot) {
      TENON_UNROLL
      for (int row = 0; row < Warp::rows; ++row) {
        visit(totals_[n][slot / 2][row / 2][2 * (row % 2) + slot % 2], slot, row);
      }
    }
  }

  const Warp& warp_;
  Sums totals_[groups] = {};
};

template <int neurons, int panel_size, class Warp, class Source>
TENON_DEVICE void run_panels(const Warp& warp, typename Warp::Group* results, const Source& x) {
  Panel<Warp, (neurons < panel_size ? neurons : panel_size), Source::size> panel(warp);
  constexpr int last = group_count(Source::size) - 1;
  [[maybe_unused]] constexpr int unrolled = decltype(panel)::is_unrolled ? last + 1 : 1;
  auto inputs = x.group(0);
  TENON_UNROLL_BY(unrolled)
  for (int k = 0; k < last; ++k) {
    // Loads start a whole strip before they are needed.
    const auto next = x.group(k + 1);
    panel.add(inputs, 0, decltype(panel)::is_unrolled && k == 0);
    inputs = next;
  }
  panel.add(inputs, last, last == 0);
  panel.finish(results);
  if constexpr (neurons > panel_size) {
    run_panels<neurons - panel_size, panel_size>(warp, results + panel_size / group_size, x);
  }
}

/// The layer whose packed weights come next.
template <int neurons, class Warp, class Source>
TENON_DEVICE auto layer(const Warp& warp, const Source& x) {
  Tile<typename Warp::Group, neurons> y;
  run_panels<neurons, panel_groups(neurons) * group_size>(warp, y.groups, x);
  return y;
}

}  // namespace tenon::embed
