// The proof that no value of a graph mixes samples, made from the primitives alone.
#pragma once

#include "sample/program.hpp"

namespace tenon::sample {

struct Independence {
  ir::Size samples = 1;
  /// For each node. A node with no batch axis is the same for every sample.
  std::vector<BatchAxis> axes;
  /// Each node that mixes samples or has no fixed size for one, and why. Empty if the proof holds.
  std::vector<std::string> obstacles;

  /// The shape that one sample of a node has.
  Dims sample_shape(const ir::Graph& graph, ir::NodeId id) const;
};

/// The samples lie along the inputs' one symbolic dimension. With none, they lie along a first axis
/// that all inputs share, if that proves independent; otherwise the whole call is one sample.
Independence prove_independence(const ir::Graph& graph);

/// With the inputs' batch axes given. An input or an output may then have none. With no axes given,
/// each input's is the first of that size.
Independence prove_independence(const ir::Graph& graph, const ir::Size& samples,
                                const std::vector<BatchAxis>& inputs);

/// The proof for the body of a Loop, given that for its operands.
Independence prove_body(const Independence& proof, const ir::Node& loop);

}  // namespace tenon::sample
