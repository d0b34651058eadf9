// From a graph whose samples are independent to the program for one sample.
#pragma once

#include "sample/independence.hpp"

namespace tenon::sample {

/// Each node that a per-sample program cannot express, and why. The graph has no composites.
std::vector<std::string> list_inexpressible(const ir::Graph& graph);

/// The proof holds, and every node is expressible. Parameters refer to nodes of `graph`.
Program lower(const ir::Graph& graph, const Independence& proof);

}  // namespace tenon::sample
