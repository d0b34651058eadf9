// How a product is split into jobs for half_product.cu.
#pragma once

#include "backends/cuda/products/tiling.hpp"

namespace tenon::cuda {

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

  int threads() const { return 128 * (loaders + 2); }
};

HalfTiling choose_half_tiling(const ProductShape& shape, HalfLoading loading,
                              const Architecture& card);

}  // namespace tenon::cuda
