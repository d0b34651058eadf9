// Cuts a per-sample program into stages that run one after another, each over the whole batch.
#pragma once

#include "sample/program.hpp"

namespace tenon::sample {

/// Statements [first, end) of a program, as a program of their own. What they take from earlier
/// statements are inputs, and what they leave for later ones are outputs. A local buffer that
/// becomes such a port has the shape [samples, values].
struct Stage {
  int first;
  int end;
  Program program;
  /// The whole program's buffer for each input, and then for each output.
  std::vector<int> origins;
};

/// `scalar` is the type in which ports hold their values.
Stage stage_of(const Program& whole, int first, int end, ElementType scalar);

/// A statement near the middle of [first, end) at which a stage can start with few values handed
/// to it. Nothing if there is none.
std::optional<int> middle_cut(const Program& whole, int first, int end);

}  // namespace tenon::sample
