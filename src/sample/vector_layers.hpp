// The dense layers that take one vector of a sample, in the form that a GPU's fused kernels want.
#pragma once

#include "sample/program.hpp"
#include "tenon/embed/tile_layout.hpp"

namespace tenon::sample {

struct VectorLayer {
  /// Its offsets count from the program's first parameter.
  embed::Layer layer;
  /// The inputs, with one loop.
  Access x;
  /// What is added to the product, if that is not the layer's bias.
  std::optional<Access> addend;
};

/// Nothing unless the statement multiplies one vector by stored weights. The parameters' offsets
/// must be set.
std::optional<VectorLayer> as_vector_layer(const Program& program, const Statement& statement);

/// One sample's operations, with a multiply-add counted as one.
struct Work {
  double all = 0;
  double in_layers = 0;

  bool is_mostly_layers() const { return 2 * in_layers > all; }
};
Work work_of(const Program& program);

/// Whether layers are most of the work, and wide enough to gain from tensor cores.
bool suits_tensor_cores(const Program& program);

/// All but `printed_groups` and `formula_groups`, which the printer counts.
embed::TileFootprint tile_footprint(const Program& program);

}  // namespace tenon::sample
