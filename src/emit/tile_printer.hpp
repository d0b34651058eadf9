// Prints a per-sample program for a warp: the body of `evaluate_tiles(warp, parameters, inputs,
// outputs)`, over tenon/embed/tile.hpp. Layers, and the elementwise work and sums around them, are
// on tiles. For any other statement each lane gathers a sample of its own, and runs plain loops.
#pragma once

#include "sample/vector_layers.hpp"

namespace tenon::emit {

struct PrintedTiles {
  std::string text;
  /// In the order in which the text takes their packed weights.
  std::vector<embed::Layer> layers;
  embed::TileFootprint footprint;
  /// Those that fill a group. A block that is repeated in a loop is counted once.
  int statements;

  /// `footprint` as a C++ initialiser.
  std::string footprint_text() const;
};

/// For an unscheduled program whose ports and parameters have their offsets. Nothing if the program
/// would not gain from tensor cores, or if it computes with integers.
std::optional<PrintedTiles> print_tiles(const sample::Program& program,
                                        const std::vector<std::string>& names);

}  // namespace tenon::emit
