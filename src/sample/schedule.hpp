// Orders, streams and recomputes a program's statements, to make a sample's workspace small.
#pragma once

#include "sample/program.hpp"

namespace tenon::sample {

inline constexpr int workspace_levels = 5;

struct Schedule {
  struct Stream {
    std::string first;
    std::string second;
    int64_t hidden;
    int64_t block;
  };

  /// With offsets for its local buffers. Its results have the same bits at every level.
  Program program;
  int64_t workspace = 0;  ///< In elements.
  int64_t operations = 0;
  bool is_depth_first = false;  ///< Otherwise the statements are in the model's order.
  std::vector<Stream> streams;
  std::vector<std::string> recomputed;
};

/// Levels 1 to `last`, none with a larger workspace than the one before. Level 1 stores every
/// layer, 2 streams the last pair of dense layers, 3 streams every pair that saves memory, and 4
/// and 5 also recompute values.
std::vector<Schedule> schedule(const Program& program, int last = workspace_levels);

}  // namespace tenon::sample
