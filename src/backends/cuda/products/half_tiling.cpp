#include "backends/cuda/products/half_tiling.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/arithmetic.hpp"

namespace tenon::cuda {
namespace {

struct Sides {
  int rows;
  int columns;
};
constexpr auto half_tiles = std::to_array<Sides>({{128, 128},
                                                  {64, 256},
                                                  {192, 96},
                                                  {64, 192},
                                                  {128, 96},
                                                  {192, 64},
                                                  {128, 64},
                                                  {64, 128},
                                                  {128, 32},
                                                  {64, 64},
                                                  {64, 32}});

constexpr int most_stages = 8;
// Tensor cores round their sums towards zero, which would show over more steps than this.
constexpr int64_t most_part_steps = 256;

/// Nanoseconds of one multiprocessor of an H200. Most large products are bound by the copies from
/// the second-level cache.
namespace cost {
constexpr double multiply_add = 0.00033;
constexpr double copy = 0.029;    // An element of an operand's tile,
constexpr double bulk = 0.025;    // if the copy engine brings it,
constexpr double window = 0.035;  // if it is from a window,
constexpr double gather = 0.1;    // if it is rounded on the way,
constexpr double decode = 0.04;   // or decoded.
constexpr double finish = 0.12;   // An element of the result.
constexpr double job_latency = 200;
constexpr double sum_parts_latency = 2000;
constexpr double part = 0.3;  // An element of a part, written and read again.
}  // namespace cost

/// A lane keeps so many sums, at most. Only Hopper can give it the loaders' spare registers.
int most_sums(HalfLoading loading, int loaders, const Architecture& card) {
  return card.version != 90 || !loading.copies_a || loading.decodes_b ? 96
         : loaders == 1                                               ? 144
                                                                      : 128;
}

/// As half_ring.cuh lays it out.
int shared_bytes_of(Sides tile, int stages, int loaders, int spatial_rank) {
  return stages * (tile.rows + tile.columns) * half_tile_depth * 2 +
         loaders * tile.rows * (spatial_rank < 3 ? 16 : 32) + 16 * (stages + 1);
}

double time_of(const HalfTiling& tiling, const ProductShape& shape, HalfLoading loading,
               const Architecture& card) {
  const auto real = [](int64_t n) { return static_cast<double>(n); };
  const int area = tiling.rows * tiling.columns;
  const double loads = tiling.rows * (!loading.copies_a        ? cost::gather
                                      : shape.spatial_rank > 0 ? cost::window
                                                               : cost::copy) +
                       tiling.columns * (loading.decodes_b ? cost::decode : cost::bulk);
  const double multiplying =
      real(tiling.part_depth) * std::max(area * cost::multiply_add, loads) + cost::job_latency;
  const double finishing = area * cost::finish;
  const double rounds = real(ceil_divide(tiling.jobs, card.processors));
  const double time =
      (rounds - 1) * std::max(multiplying, (multiplying + finishing) / 2) + multiplying + finishing;
  const int64_t parts = ceil_divide(shape.depth, tiling.part_depth);
  if (parts == 1) return time;
  return time + cost::sum_parts_latency +
         real(parts * shape.matrices * shape.rows * shape.columns) * cost::part / card.processors;
}

}  // namespace

HalfTiling choose_half_tiling(const ProductShape& shape, HalfLoading loading,
                              const Architecture& card) {
  HalfTiling best{};
  double least_time = std::numeric_limits<double>::infinity();
  const int64_t steps = ceil_divide(shape.depth, half_tile_depth);
  const bool only_copies = loading.copies_a && !loading.decodes_b && shape.spatial_rank == 0;
  const int loaders = card.version == 90 && !only_copies ? 2 : 1;
  for (const Sides tile : half_tiles) {
    if (tile.rows * tile.columns > 128 * most_sums(loading, loaders, card)) continue;
    // One instruction's sums must fit the registers that each team starts with.
    if (loaders == 2 && tile.columns > 192) continue;
    int stages = most_stages;
    while (shared_bytes_of(tile, stages, loaders, shape.spatial_rank) > card.shared_bytes) --stages;
    const int64_t count = shape.matrices * ceil_divide(shape.rows, tile.rows) *
                          ceil_divide(shape.columns, tile.columns);
    // The depth is left whole, or split so as to give each multiprocessor one job.
    for (const int64_t wanted :
         {int64_t{1}, std::clamp<int64_t>(card.processors / count, 1, steps)}) {
      int64_t part_steps =
          ceil_divide(steps, std::max(wanted, ceil_divide(steps, most_part_steps)));
      const HalfTiling tiling{tile.rows,
                              tile.columns,
                              stages,
                              loaders,
                              shared_bytes_of(tile, stages, loaders, shape.spatial_rank),
                              part_steps * half_tile_depth,
                              count * ceil_divide(steps, part_steps)};
      const double time = time_of(tiling, shape, loading, card);
      if (time < least_time) {
        best = tiling;
        least_time = time;
      }
    }
  }
  return best;
}

}  // namespace tenon::cuda
