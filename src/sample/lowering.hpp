// From a graph whose samples are independent to the program for one sample.
#pragma once

#include "sample/independence.hpp"

namespace tenon::sample {

/// What a consumer of programs can run.
enum class Vocabulary {
  /// Assign, Contract and Fold, none of which reads its own target. The graph has no composites.
  arithmetic,
  /// Every statement. The graph may keep its convolutions and forests.
  full,
  /// The same, and no constant is a parameter unless it is one number.
  self_contained,
};

/// That of the largest stored tensor that it is made from.
const std::string& name_of_parameter(const ir::Graph& graph, ir::NodeId constant);

/// The float type that all the graph's inputs and outputs share. Nothing if they differ, or if a
/// node such as a Conv has a kernel of its own that is much faster than a sample's loops.
std::optional<ElementType> fused_scalar_type(const ir::Graph& graph);

/// Whether every value of a program without Repeats has this type, or is a truth value.
bool has_only(const Program& program, ElementType scalar);

/// Each node that a per-sample program cannot express, and why.
std::vector<std::string> list_inexpressible(const ir::Graph& graph,
                                            Vocabulary vocabulary = Vocabulary::arithmetic);

/// The program that a back end may run as one kernel: arithmetic alone, with no empty buffer.
/// Nothing if the samples are not independent, or if a node needs more than that.
std::optional<Program> lower_if_independent(const ir::Graph& graph);

/// The same for a Region's body, with a row for a sample. Parameters refer to the body's nodes.
std::optional<Program> lower_region(const ir::Region& region);

/// The proof must hold, and every node be expressible. Parameters refer to nodes of `graph`.
Program lower(const ir::Graph& graph, const Independence& proof,
              Vocabulary vocabulary = Vocabulary::arithmetic);

/// For a graph of one sample whose weights are inputs. The flagged inputs become parameters, with
/// their position as their `source`, and the program computes all other constants by itself.
Program lower_with_parameters(const ir::Graph& graph, const std::vector<bool>& is_parameter);

}  // namespace tenon::sample
