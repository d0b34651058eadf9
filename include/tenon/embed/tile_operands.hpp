// A layer's inputs, as tensor cores take them.
//
// For float32 accuracy each operand is the sum of a high and a low TF32 number, and three products
// are added: low high, high low and high high. The high part is always finite, so an infinity is in
// the low part. It then meets only the other operand's high part, which has the right sign, and is
// zero only if that operand is.
#pragma once

#include "tile.hpp"

namespace tenon::embed {

/// Number `i` of those that some vectors hold.
template <class Real>
TENON_DEVICE Real element_of(const ptx::Words* vectors, int i) {
  if constexpr (std::is_same_v<Real, float>) {
    return math::with_bits_of<float>(vectors[i / 4].at[i % 4]);
  } else {
    const ptx::Word* words = vectors[i / 2].at + 2 * (i % 2);
    return math::with_bits_of<double>(std::uint64_t{words[1]} << 32 | words[0]);
  }
}

/// Two rows of a group, of which only `slots` slots matter. `set` takes x(slot, row). `multiply`
/// adds the products for one half of a square's neurons, where `square` is this lane's part.
template <Precision precision, int slots>
struct Operand {
  static constexpr bool has_halves = precision == Precision::fp16 || precision == Precision::bf16;

  /// For each pair of slots, which is one product in TF32.
  ptx::Words high[2];
  ptx::Words low[2];

  template <class Element>
  TENON_DEVICE void set(const Element& x) {
    unrolled<has_halves ? 4 : 2 * slots>([&](int i) {
      const int slot = has_halves ? i / 2 * 2 : i / 2;
      const int row = i % 2;
      ptx::Word& word = high[i / 4].at[i % 4];
      if constexpr (precision == Precision::fp16) {
        word = ptx::to_fp16_pair(x(slot, row), x(slot + 1, row));
      } else if constexpr (precision == Precision::bf16) {
        word = ptx::to_bf16_pair(x(slot, row), x(slot + 1, row));
      } else if constexpr (precision == Precision::tf32) {
        word = ptx::to_tf32(x(slot, row));
      } else {
        const float whole = x(slot, row);
        word = ptx::to_tf32(ptx::clamp_magnitude(whole, 0x1.ffcp127F));
        low[i / 4].at[i % 4] =
            math::with_bits_of<ptx::Word>(whole - math::with_bits_of<float>(word));
      }
    });
  }

  TENON_DEVICE void multiply(float (&totals)[4], const ptx::Words* square, int half) const {
    if constexpr (precision == Precision::fp16) {
      ptx::multiply_fp16(totals, high[0], square->at[2 * half], square->at[2 * half + 1]);
    } else if constexpr (precision == Precision::bf16) {
      ptx::multiply_bf16(totals, high[0], square->at[2 * half], square->at[2 * half + 1]);
    } else if constexpr (precision == Precision::tf32) {
      add_product(totals, high, square[half]);
    } else {
      add_product(totals, low, square[2 * half]);
      add_product(totals, high, square[2 * half + 1]);
      add_product(totals, high, square[2 * half]);
    }
  }

 private:
  TENON_DEVICE static void add_product(float (&totals)[4], const ptx::Words (&x)[2],
                                       const ptx::Words& weights) {
    ptx::multiply_tf32(totals, x[0], weights.at[0], weights.at[1]);
    if constexpr (slots > 2) ptx::multiply_tf32(totals, x[1], weights.at[2], weights.at[3]);
  }
};

template <int slots>
struct Operand<Precision::float64, slots> {
  double values[2][4];

  template <class Element>
  TENON_DEVICE void set(const Element& x) {
    unrolled<2 * slots>([&](int i) { values[i / 4][i % 4] = x(i / 2, i % 2); });
  }

  TENON_DEVICE void multiply(double (&totals)[4], const ptx::Words* square, int half) const {
    unrolled<slots / 2>([&](int step) {
      const ptx::Words& weights = square[2 * half + step];
      ptx::multiply_fp64(totals, values[step], element_of<double>(&weights, 0),
                         element_of<double>(&weights, 1));
    });
  }
};

/// All rows of group `k` of a layer's inputs.
template <class Warp, int depth, int k>
struct Operands {
  static constexpr int slots = slot_count(depth, k);

  Operand<Warp::precision, slots> pairs[Warp::rows / 2];

  TENON_DEVICE Operands(const Warp& warp, const typename Warp::Group& inputs) {
    unrolled<Warp::rows / 2>([&](int pair) {
      pairs[pair].set([&](int slot, int row) {
        // Padding may hold NaN, which a weight of zero would not remove.
        return holds_feature(depth, k, warp.member(), slot) ? inputs.at[slot][2 * pair + row] : 0;
      });
    });
  }
};

}  // namespace tenon::embed
