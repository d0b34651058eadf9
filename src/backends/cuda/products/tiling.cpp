#include "backends/cuda/products/tiling.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "backends/cuda/products/operands.hpp"
#include "base/arithmetic.hpp"

namespace tenon::cuda {
namespace {

// clang-format off
//   rows, columns, row warps, column warps, slices, stages, resident blocks
constexpr std::array<Tile, 7> warp_tiles{{
    {128, 64, 2, 2, 1, 3, 2},
    {128, 32, 4, 1, 1, 3, 3},
    {128, 16, 4, 1, 1, 3, 4},
    { 64, 64, 2, 2, 1, 3, 3},
    { 64, 32, 2, 2, 2, 4, 2},
    { 32, 32, 2, 1, 4, 3, 2},
    { 16, 32, 1, 2, 4, 4, 2},
}};
// Split TF32 keeps twice the sums in registers, and twice the tiles of `b` in shared memory.
constexpr std::array<Tile, 3> split_warpgroup_tiles{{
    {128, 128, 8, 1, 1, 4, 1, true},
    {128,  64, 8, 1, 1, 3, 2, true},
    { 64,  64, 4, 1, 1, 3, 3, true},
}};
constexpr std::array<Tile, 3> tf32_warpgroup_tiles{{
    {128, 128, 8, 1, 1, 3, 2, true},
    {128,  64, 8, 1, 1, 4, 2, true},
    { 64,  64, 4, 1, 1, 4, 3, true},
}};
// clang-format on

// Nanoseconds of one multiprocessor, fitted to the times of every tile on 92 shapes of convolution
// and product on an H200. The tilings chosen by them take 1 to 7% longer in total than the best.
constexpr double copy_time = 0.028;         // An element of an operand tile,
constexpr double single_copy_time = 0.071;  // and more if it is not part of a quad.
constexpr double write_time = 0.18;         // An element of the result's tile, for each slice.
constexpr double step_latency = 270;
constexpr double block_latency = 640;
constexpr double sum_parts_latency = 1340;
constexpr double part_time = 0.058;  // An element of a part, written and read again.

double multiply_add_time(Arithmetic arithmetic, const Tile& tile) {
  switch (arithmetic) {
    case Arithmetic::plain:
      return 0.0066;
    case Arithmetic::split_tf32:
      return tile.uses_warpgroups ? 0.0017 : 0.0026;
    case Arithmetic::tf32:
      return tile.uses_warpgroups ? 0.00027 : 0.00061;
    default:
      return 0.00013;
  }
}

// A block sums its part of the depth in one accumulator, which would drift over more additions than
// this. Plain arithmetic makes one for each term, and a tensor core one for eight or more.
constexpr int64_t most_additions = 1024;
constexpr int64_t most_parts = 65535;  // A grid's limit.

constexpr int reserved_shared_bytes = 1024;  // The driver's, in each block.

int blocks_that_fit(int shared_bytes, const Architecture& card) {
  return (card.shared_bytes + reserved_shared_bytes) / (shared_bytes + reserved_shared_bytes);
}

/// As product.cu lays it out: the ring or the sums, any scales, and then the windows' corners.
int shared_bytes_of(const Tile& tile, Arithmetic arithmetic, const ProductShape& shape) {
  const bool splits_b = arithmetic == Arithmetic::split_tf32 && !shape.scales_sums;
  const int b_planes = tile.uses_warpgroups && splits_b ? 2 : 1;
  const int scales = shape.scales_sums ? tile.stages * tile.slices * tile.columns : 0;
  const int ring = tile.stages * (tile.rows + b_planes * tile.columns) * tile.stage_depth();
  const int sums = tile.slices * tile.rows * (tile.columns + sum_padding);
  return 4 * (std::max(ring, sums) + scales) + tile.rows * 16 * ((shape.spatial_rank + 1) / 2);
}

double time_of(const Tiling& tiling, const ProductShape& shape, Arithmetic arithmetic,
               const Architecture& card) {
  const auto real = [](int64_t n) { return static_cast<double>(n); };
  const Tile& tile = tiling.tile;
  const int64_t blocks = ceil_divide(tiling.tile_count * tiling.part_count, card.processors);
  const int64_t rounds = ceil_divide(
      blocks, std::min(tile.resident_blocks, blocks_that_fit(tiling.shared_bytes, card)));

  const int area = tile.rows * tile.columns;
  const int singles = (shape.a_has_quads ? 0 : tile.rows) + (shape.b_has_quads ? 0 : tile.columns);
  const double depth_time = area * multiply_add_time(arithmetic, tile) +
                            (tile.rows + tile.columns) * copy_time + singles * single_copy_time;
  const double busy = real(tiling.part_depth) * depth_time + area * tile.slices * write_time;
  const double waiting =
      real(tiling.part_depth / tile.stage_depth()) * step_latency + block_latency;
  const double time = real(blocks) * busy + real(rounds) * waiting;
  if (tiling.part_count == 1) return time;
  const double parts = real(tiling.part_count * shape.matrices * shape.rows * shape.columns);
  return time + sum_parts_latency + parts * part_time / card.processors;
}

std::span<const Tile> warpgroup_tiles(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::split_tf32) return split_warpgroup_tiles;
  if (arithmetic == Arithmetic::tf32) return tf32_warpgroup_tiles;
  return {};
}

}  // namespace

Tiling choose_tiling(const ProductShape& shape, Arithmetic arithmetic, const Architecture& card) {
  Tiling best{};
  double least_time = std::numeric_limits<double>::infinity();
  const auto consider = [&](Tile tile) {
    if (card.version < 80) tile.stages = 2;  // Its copies are not asynchronous.
    const int shared_bytes = shared_bytes_of(tile, arithmetic, shape);
    if (shared_bytes > card.shared_bytes) return;
    const int64_t tiles = shape.matrices * ceil_divide(shape.rows, tile.rows) *
                          ceil_divide(shape.columns, tile.columns);
    const int64_t steps = ceil_divide(std::max<int64_t>(shape.depth, 1), tile.stage_depth());
    const int64_t additions = steps * tile_depth / (arithmetic == Arithmetic::plain ? 1 : 8);
    const int64_t fewest_parts = std::min(ceil_divide(additions, most_additions), most_parts);
    // The depth is left whole, or split so as to give each multiprocessor about this many blocks.
    for (const double share : {0.0, 0.5, 0.75, 1.0, 2.0, 3.0, 5.0}) {
      const int64_t wanted = static_cast<int64_t>(share * card.processors) / tiles;
      const int64_t part_steps =
          ceil_divide(steps, std::max(std::min(wanted, steps / 2), fewest_parts));
      const Tiling tiling{tile, tiles, ceil_divide(steps, part_steps),
                          part_steps * tile.stage_depth(), shared_bytes};
      const double time = time_of(tiling, shape, arithmetic, card);
      if (time < least_time) {
        best = tiling;
        least_time = time;
      }
    }
  };
  std::ranges::for_each(warp_tiles, consider);
  if (card.version == 90 && shape.b_has_quads)
    std::ranges::for_each(warpgroup_tiles(arithmetic), consider);
  return best;
}

Grid quad_grid(int64_t quads) {
  constexpr int threads = 128;
  return {.blocks = ceil_divide(kernel_count(quads), threads), .threads = threads};
}

int spreading_shared_bytes(int needed, int64_t blocks, int resident_blocks,
                           const Architecture& card) {
  const int64_t share = ceil_divide(blocks, card.processors);
  if (!card.overlaps_kernels() || share >= resident_blocks) return needed;
  const int64_t room_with_one_more = (card.shared_bytes + reserved_shared_bytes) / (share + 1);
  return std::max(needed, static_cast<int>(room_with_one_more) - reserved_shared_bytes + 16);
}

}  // namespace tenon::cuda
