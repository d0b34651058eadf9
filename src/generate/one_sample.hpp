// A model as the graph of one sample, whose weights are inputs too. Its derivative then reads each
// weight where the model does, and not a transposed copy that `set_parameters` would miss.
#pragma once

#include "derive/steps.hpp"
#include "sample/independence.hpp"

namespace tenon::generate {

struct OneSample {
  /// The constant that an input stands for.
  struct Weight {
    const ir::Graph* graph;
    ir::NodeId id;
  };

  derive::NamedGraph model;
  std::map<std::string, Weight> weights;  ///< By the names of their inputs.

  std::vector<bool> flag_weights() const;
};

/// The weights are the constants that `sample::lower` makes parameters of. They point into `graph`.
OneSample take_one_sample(const derive::NamedGraph& graph, const sample::Independence& proof);

/// The name that a constant's input gets.
std::string name_of_weight(const ir::Node& constant);

}  // namespace tenon::generate
