// How a product is split into jobs for half_product.cu.
#pragma once

#include "backends/cuda/products/tiling.hpp"

namespace tenon::cuda {

inline constexpr int widest_half_tile = 256;

/// How the tiles reach shared memory.
struct HalfLoading {
  bool copies_a;  ///< As opposed to rounding it, or gathering it an element at a time.
  bool decodes_b;
};

/// The settings of half_product.cu that have the same names.
struct HalfTile {
  int rows;
  int columns;
  bool paired = false;

  int job_columns() const { return paired ? 2 * columns : columns; }
};

struct HalfTiling {
  HalfTile tile;
  int stages;
  int loaders;
  int shared_bytes;
  int64_t part_depth;
  int64_t jobs;

  bool has_whole_rows(const ProductShape& shape) const {
    return !tile.paired && tile.columns >= shape.columns && part_depth >= shape.depth;
  }
  int threads() const { return 128 * (loaders + 2); }
};

/// If a norm follows, a tiling with whole rows applies it, and any other leaves it to another
/// kernel.
HalfTiling choose_half_tiling(const ProductShape& shape, HalfLoading loading, bool has_norm,
                              const Architecture& card);

}  // namespace tenon::cuda
