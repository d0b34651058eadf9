// How a product is split into blocks for product.cu: the cheapest of a few tile shapes. The depth
// is split among blocks too if there would otherwise be too few.
#pragma once

#include <cstdint>

#include "backends/cuda/products/device/product_arguments.cuh"
#include "backends/cuda/runtime/architecture.hpp"
#include "backends/cuda/runtime/routine.hpp"

namespace tenon::cuda {

/// The settings of product.cu that have the same names.
struct Tile {
  int rows;
  int columns;
  int row_warps;
  int column_warps;
  int slices;
  int stages;
  int resident_blocks;  ///< The most that a multiprocessor has registers for.
  bool uses_warpgroups = false;

  int threads() const { return 32 * row_warps * column_warps * slices; }
  int stage_depth() const { return tile_depth * slices; }
};

struct ProductShape {
  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int spatial_rank;
  bool a_has_quads;
  bool b_has_quads;
  bool scales_sums = false;  ///< As in product.cu.
};

struct Tiling {
  Tile tile;
  int64_t tile_count;
  int64_t part_count;
  int64_t part_depth;
  int shared_bytes;
};

Tiling choose_tiling(const ProductShape& shape, Arithmetic arithmetic, const Architecture& card);

/// For a kernel with a thread for each quad of its result.
Grid quad_grid(int64_t quads);

/// The shared memory to ask for, so that a multiprocessor takes no more than its share of `blocks`.
/// A kernel that starts early would otherwise crowd onto the few that are idle.
int spreading_shared_bytes(int needed, int64_t blocks, int resident_blocks,
                           const Architecture& card);

}  // namespace tenon::cuda
