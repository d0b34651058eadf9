// The totals of a panel of neurons, and how a warp adds a strip's products to them.
#pragma once

#include "tile_operands.hpp"

namespace tenon::embed {

/// The totals of `neurons` neighbouring neurons, in registers. A tensor core's result is an octet
/// of neurons, which is half a group, for a pair of rows.
template <class Warp, int neurons>
struct Panel {
  using Real = typename Warp::Real;
  static constexpr int groups = group_count(neurons);
  static constexpr int octets = (neurons + 7) / 8;
  static constexpr int pairs = Warp::rows / 2;

  Real totals[pairs][2 * groups][4];

  /// Takes the biases from the weights, and calls visit(total, bias) for every total.
  template <class Visit>
  TENON_DEVICE void with_biases(const Warp& warp, const Visit& visit) {
    constexpr int vectors = sizeof(Real) / 4;  // Of a lane's four slots.
    const ptx::Words* biases = warp.weights.take(groups * bias_vectors) + vectors * warp.member();
    unrolled<octets>([&](int octet) {
      const int first = 2 * (octet % 2);
      const ptx::Words bias = biases[octet / 2 * bias_vectors + first * vectors / 4];
      unrolled<4 * pairs>([&](int i) {
        visit(totals[i / 4][octet][i % 4], element_of<Real>(&bias, first % (4 / vectors) + i % 2));
      });
    });
  }

  TENON_DEVICE Real& at(int group, int slot, int row) {
    return totals[row / 2][2 * group + slot / 2][2 * (row % 2) + slot % 2];
  }

  TENON_DEVICE void give(typename Warp::Group* results) {
    unrolled<groups>([&](int n) {
      results[n] = Warp::group_of([&](int slot, int row) { return at(n, slot, row); });
    });
  }
};

/// One lane's part of a square of weights.
template <Precision precision>
struct Square {
  ptx::Words vectors[square_vectors(precision) / warp_size];

  TENON_DEVICE static Square at(const ptx::Words* strip, int n) {
    Square square;
    unrolled<square_vectors(precision) / warp_size>(
        [&](int i) { square.vectors[i] = strip[n * square_vectors(precision) + i * warp_size]; });
    return square;
  }
};

/// Adds the products of a group of inputs with a strip of weights, from this lane's first vector.
///
/// A tensor core rounds float32 sums towards zero, and in a long sum those errors would pile up. So
/// if this `makes_parts`, the sums of a square start from zero, and join the totals while the next
/// square's products run.
template <bool makes_parts, class Warp, int neurons, class Inputs>
TENON_DEVICE void add_strip(Panel<Warp, neurons>& panel, const Inputs& inputs,
                            const ptx::Words* strip) {
  using Totals = Panel<Warp, neurons>;
  constexpr int groups = Totals::groups;
  constexpr int pairs = Totals::pairs;
  // Without `ptx::keep_order`, the assembler delays the sums, runs out of registers, and then
  // issues products that wait for one another. Layers of 128 then take 1.6 times as long.
  constexpr bool keeps_order = Warp::precision == Precision::float32 && groups * Warp::rows >= 16;

  Totals parts{};
  Totals& sums = makes_parts ? parts : panel;
  const auto each_product = [](int n, const auto& visit) {
    unrolled<2 * pairs>([&](int i) {
      if (2 * n + i / pairs < Totals::octets) visit(i % pairs, 2 * n + i / pairs);
    });
  };
  const auto add_part = [&](int n) {
    if constexpr (makes_parts) {
      each_product(n, [&](int pair, int octet) {
        unrolled<4>([&](int i) {
          ptx::add_now(panel.totals[pair][octet][i], parts.totals[pair][octet][i]);
        });
      });
    }
  };
  auto next = Square<Warp::precision>::at(strip, 0);
  TENON_UNROLL
  for (int n = 0; n < groups; ++n) {
    const auto weights = next;
    if (keeps_order && n * Warp::rows % 4 == 0) ptx::keep_order();
    if (n > 0) add_part(n - 1);
    if (n + 1 < groups) next = Square<Warp::precision>::at(strip, n + 1);
    each_product(n, [&](int pair, int octet) {
      inputs.pairs[pair].multiply(sums.totals[pair][octet], weights.vectors, octet % 2);
    });
  }
  add_part(groups - 1);
}

/// Adds all the products of a layer that `has_plain_sums`.
template <int depth, class Warp, int neurons>
TENON_DEVICE void add_plain_strip(const Warp& warp, Panel<Warp, neurons>& panel,
                                  const typename Warp::Group& inputs) {
  constexpr int square = square_vectors(Warp::precision);
  const ptx::Words* strip = warp.weights.take(panel.groups * square) + warp.member();
  TENON_UNROLL
  for (int k = 0; k < depth; ++k) {
    float x[Warp::rows];
    unrolled<Warp::rows>([&](int row) {
      x[row] = __shfl_sync(all_lanes, inputs.at[k % 2][row], warp.lane - warp.member() + k / 2);
    });
    TENON_UNROLL
    for (int n = 0; n < panel.groups; ++n) {
      const ptx::Words weights = strip[n * square + 4 * k];
      TENON_UNROLL
      for (int i = 0; i < slot_count(neurons, n) * Warp::rows; ++i) {
        const int slot = i / Warp::rows;
        const int row = i % Warp::rows;
        float& total = panel.at(n, slot, row);
        total = std::fma(x[row], element_of<float>(&weights, slot), total);
      }
    }
  }
}

}  // namespace tenon::embed
