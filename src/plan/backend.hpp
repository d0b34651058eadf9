// The interface that a back end implements.
#pragma once

#include "base/function_ref.hpp"
#include "passes/passes.hpp"
#include "plan/kernel.hpp"
#include "plan/place.hpp"
#include "plan/queue.hpp"
#include "prepare/store.hpp"
#include "sample/program.hpp"

namespace tenon::plan {

/// A kernel for one node, and the layouts that it needs. Unlisted operands may have any.
struct Choice {
  std::unique_ptr<Kernel> kernel;
  std::vector<Layout> operands;
  Layout result = Layout::any;
  /// Whether it can read the length of a cache from an operand, and not from the cache's shape.
  bool reads_lengths = false;
  /// A later node that it computes too, as a second result. That node reads only the first result,
  /// perhaps reshaped, and constants, which the kernel absorbs.
  std::optional<ir::NodeId> follower;
};

/// For a Region's operands: the elements of each row are adjacent, and sums are made in place.
std::vector<Layout> layouts_for(const ir::Region& region, const ir::Graph& graph,
                                const ir::Node& node);

/// Optimises the graph that is being compiled, for a target.
using Optimiser = FunctionRef<ir::Graph(const passes::Target&)>;

/// One kernel for a whole graph. It takes the graph's inputs and outputs with any strides.
struct WholeGraph {
  ir::Graph graph;
  std::unique_ptr<Kernel> kernel;
};

struct FusionRequest {
  sample::Program program;
  const ir::Graph& graph;  ///< Holds the nodes of the program's parameters.
  ElementType scalar;      ///< Of all the inputs and outputs: float32 or float64.
  prepare::Store& store;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// For people: "avx2".
  virtual std::string description() const = 0;

  /// Tries to make one kernel of the whole graph, as it was lowered. By default it proves that the
  /// samples are independent, and offers the per-sample program to `fuse`.
  virtual std::optional<WholeGraph> compile_whole(const ir::Graph& graph, Optimiser optimise,
                                                  prepare::Store& store) const;
  /// One kernel for a per-sample program, or null if separate steps do better.
  virtual std::unique_ptr<Kernel> fuse(FusionRequest /*request*/) const { return nullptr; }

  virtual passes::Target target() const = 0;
  /// For a node of a graph that was optimised for `target()`. It is not asked about inputs,
  /// constants, views, reshapes, concatenations or loops.
  virtual Choice choose(const ir::Graph& graph, ir::NodeId id, prepare::Store& store) const = 0;
  /// Copies its operand to its result, which differ only in their strides.
  virtual std::unique_ptr<Kernel> copy() const = 0;
  /// The value of a constant node, where the kernels can read it.
  virtual prepare::Object constant(const ir::Graph& graph, ir::NodeId id,
                                   prepare::Store& store) const {
    return store.declare(graph, id);
  }

  /// The type in which its memory holds such elements. Kernels see tensors of that type.
  virtual ElementType stored_type(ElementType type) const { return type; }

  /// Null if the kernels run on the calling thread, in ordinary memory.
  virtual std::unique_ptr<Queue> make_queue() const { return nullptr; }
};

}  // namespace tenon::plan
