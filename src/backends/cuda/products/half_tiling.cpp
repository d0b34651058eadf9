#include "backends/cuda/products/half_tiling.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/arithmetic.hpp"

namespace tenon::cuda {
namespace {

// clang-format off
constexpr auto half_tiles = std::to_array<HalfTile>({
    {128, 128}, {64, 256}, {192, 96}, {64, 192}, {128, 96}, {192, 64}, {128, 64}, {64, 128},
    {128, 32}, {64, 64}, {64, 32},
    {192, 96, true}, {128, 128, true}, {128, 96, true}, {192, 64, true}, {128, 64, true},
    {64, 128, true}, {64, 64, true}, {64, 32, true},
});
// clang-format on

constexpr int fewest_stages = 3;
constexpr int most_stages = 8;
// Tensor cores round their sums towards zero, which would show over more steps than this.
constexpr int64_t most_part_steps = 256;

/// Nanoseconds of one multiprocessor, fitted to the times of every tile on 25 shapes on an H200.
/// The tilings chosen by them take 3% longer than the best, on average.
namespace cost {
constexpr double multiply_add = 0.00033;
constexpr double copy = 0.041;    // An element of an operand's tile,
constexpr double bulk = 0.024;    // if the copy engine brings it,
constexpr double window = 0.036;  // if two teams copy it from windows,
constexpr double gather = 0.1;    // if it is rounded on the way,
constexpr double decode = 0.04;   // or decoded.
constexpr double finish = 0.11;   // An element of the result.
constexpr double job_latency = 200;
constexpr double sum_parts_latency = 2000;
constexpr double part = 0.38;  // An element of a part, written and read again.
constexpr double norm = 0.1;   // An element, in a tile or in a kernel of its own.
constexpr double norm_latency = 3000;
}  // namespace cost

bool fits_registers(HalfTile tile, HalfLoading loading, int loaders, const Architecture& card) {
  // Only Hopper can give the other teams the registers that its loaders leave.
  const bool has_spare = card.version == 90 && loading.copies_a && !loading.decodes_b;
  const int most_sums = !has_spare ? 96 : loaders == 1 ? 144 : 128;
  // One instruction's sums must fit the registers that a team starts with, and codes wait in the
  // loaders'.
  const bool is_narrow =
      loading.decodes_b ? tile.job_columns() <= 192 : loaders == 1 || tile.columns <= 192;
  return is_narrow && tile.rows * tile.columns <= 128 * most_sums;
}

/// As half_ring.cuh lays it out.
int ring_bytes_of(HalfTile tile, int stages, int loaders, int spatial_rank) {
  return stages * (tile.rows + tile.job_columns()) * half_tile_depth * 2 +
         loaders * tile.rows * (spatial_rank < 3 ? 16 : 32) + 16 * (stages + 1);
}

double half_time_of(const HalfTiling& tiling, const ProductShape& shape, HalfLoading loading,
                    bool has_norm, const Architecture& card) {
  const auto real = [](int64_t n) { return static_cast<double>(n); };
  const HalfTile& tile = tiling.tile;
  const int area = tile.rows * tile.job_columns();
  const double loads = tile.rows * (!loading.copies_a        ? cost::gather
                                    : shape.spatial_rank > 0 ? cost::window
                                                             : cost::copy) +
                       tile.job_columns() * (loading.decodes_b ? cost::decode : cost::bulk);
  const double multiplying =
      real(tiling.part_depth) * std::max(area * cost::multiply_add, loads) + cost::job_latency;
  const bool normalises = has_norm && tiling.has_whole_rows(shape);
  const double finishing = area * (cost::finish + (normalises ? cost::norm : 0));
  const double rounds = real(ceil_divide(tiling.jobs, card.processors));
  const double period =
      tile.paired ? multiplying + finishing : std::max(multiplying, (multiplying + finishing) / 2);
  const double share = real(shape.matrices * shape.rows * shape.columns) / card.processors;
  const double time = (rounds - 1) * period + multiplying + finishing +
                      (has_norm && !normalises ? cost::norm_latency + share * cost::norm : 0);
  const int64_t parts = ceil_divide(shape.depth, tiling.part_depth);
  if (parts == 1) return time;
  return time + cost::sum_parts_latency + real(parts) * share * cost::part;
}

}  // namespace

HalfTiling choose_half_tiling(const ProductShape& shape, HalfLoading loading, bool has_norm,
                              const Architecture& card) {
  HalfTiling best{};
  double least_time = std::numeric_limits<double>::infinity();
  const int64_t steps = ceil_divide(shape.depth, half_tile_depth);
  const bool only_copies = loading.copies_a && !loading.decodes_b && shape.spatial_rank == 0;
  const int loaders = card.version == 90 && !only_copies ? 2 : 1;
  for (const HalfTile tile : half_tiles) {
    if (!fits_registers(tile, loading, loaders, card)) continue;
    int stages = most_stages;
    while (ring_bytes_of(tile, stages, loaders, shape.spatial_rank) > card.shared_bytes) --stages;
    if (stages < fewest_stages) continue;
    const int64_t count = shape.matrices * ceil_divide(shape.rows, tile.rows) *
                          ceil_divide(shape.columns, tile.job_columns());
    // The depth is left whole, or split so as to give each multiprocessor one job.
    for (const int64_t wanted :
         {int64_t{1}, std::clamp<int64_t>(card.processors / count, 1, steps)}) {
      int64_t part_steps =
          ceil_divide(steps, std::max(wanted, ceil_divide(steps, most_part_steps)));
      const HalfTiling tiling{tile,
                              stages,
                              loaders,
                              ring_bytes_of(tile, stages, loaders, shape.spatial_rank),
                              part_steps * half_tile_depth,
                              count * ceil_divide(steps, part_steps)};
      const double time = half_time_of(tiling, shape, loading, has_norm, card);
      if (time < least_time) {
        best = tiling;
        least_time = time;
      }
    }
  }
  return best;
}

}  // namespace tenon::cuda
