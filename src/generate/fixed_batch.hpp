// Finds the samples of a model that was exported with a fixed batch.
#pragma once

#include "ir/facts.hpp"
#include "sample/independence.hpp"

namespace tenon::generate {

struct FixedBatch {
  ir::Graph graph;
  sample::Independence proof;
};

/// Tries each axis of the first input as the batch. An exporter may have repeated a constant for
/// each sample, such as a first state or a border, and the graph that this gives has it once.
/// Without a batch, the proof's obstacles are those of the longest axis.
FixedBatch find_fixed_batch(const ir::Graph& graph, ir::Facts& facts);

}  // namespace tenon::generate
