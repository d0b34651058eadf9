// A strip's products in float32 by a warpgroup of Hopper. They are those of tile_panels.hpp in the
// same order, but the tensor cores read the weights from shared memory by themselves.
#pragma once

#include "ptx_warpgroup.hpp"
#include "tile_panels.hpp"

namespace tenon::embed {

inline constexpr int octet_vectors = square_vectors(Precision::float32) / 2;

/// Starts sums = the products of the inputs with `octets` octets of a strip's neurons.
template <int octets, int slots>
TENON_DEVICE void start_sums(float (*sums)[4], const Operand<Precision::float32, slots>& inputs,
                             ptx::Matrix weights) {
  // In vectors: from the high parts to the low ones, and from two slots to the other two.
  constexpr int low = warp_size;
  constexpr int later = warp_size / 2;
  // Or the assembler delays earlier sums, runs out of registers, and makes each product wait.
  ptx::keep_order();
  ptx::open_products();
  ptx::start_product<octets, octet_vectors, false>(sums, inputs.low[0], weights);
  if constexpr (slots > 2)
    ptx::start_product<octets, octet_vectors, true>(sums, inputs.low[1], weights + later);
  unrolled<2>([&](int term) {
    unrolled<slots / 2>([&](int step) {
      ptx::start_product<octets, octet_vectors, true>(
          sums, inputs.high[step], weights + (term == 0 ? low : 0) + step * later);
    });
  });
  ptx::close_products();
}

/// As `add_strip`, for the neurons from block `block` on. A block has at most `most_octets`, since
/// its sums need registers beside the totals. `meanwhile` is called while the last block runs.
template <bool makes_parts, int most_octets, int block = 0, class Warp, int neurons, int slots,
          class Work>
TENON_DEVICE void add_strip_in_team(Panel<Warp, neurons>& panel,
                                    const Operand<Precision::float32, slots>& inputs,
                                    ptx::Matrix strip, const Work& meanwhile) {
  constexpr int all = Panel<Warp, neurons>::octets;
  constexpr int blocks = (all + most_octets - 1) / most_octets;
  constexpr int first = block * all / blocks;
  constexpr int octets = (block + 1) * all / blocks - first;
  float(*totals)[4] = panel.totals[0] + first;
  float parts[octets][4];
  float(*sums)[4] = makes_parts ? parts : totals;
  start_sums<octets>(sums, inputs, strip + first * octet_vectors);
  if constexpr (block + 1 == blocks) {
    // Left to itself, the assembler puts this work between the products, or after the wait.
    if (blocks > 1) ptx::keep_order();
    meanwhile();
    if (blocks > 1) ptx::keep_order();
  }
  ptx::finish_products();
  unrolled<4 * octets>([&](int i) {
    ptx::pin(sums[i / 4][i % 4]);
    if (makes_parts) ptx::add_now(totals[i / 4][i % 4], parts[i / 4][i % 4]);
  });
  if constexpr (block + 1 < blocks)
    add_strip_in_team<makes_parts, most_octets, block + 1>(panel, inputs, strip, meanwhile);
}

}  // namespace tenon::embed
