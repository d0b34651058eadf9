// The state of lowering one graph. lowering.cpp has its arithmetic, and lowering_loops.cpp the
// nodes that only the full vocabulary can express.
#pragma once

#include <map>

#include "ir/strides.hpp"
#include "sample/lowering.hpp"

namespace tenon::sample {

class GraphLowering {
 public:
  /// `depth` counts the Repeats around the graph's statements.
  GraphLowering(const ir::Graph& graph, const Independence& proof, Vocabulary vocabulary,
                std::vector<Buffer>& buffers, size_t depth = 0)
      : graph_(graph), proof_(proof), vocabulary_(vocabulary), buffers_(buffers), depth_(depth) {}

  Access add_buffer(Buffer::Role role, ir::NodeId id, int source);

  /// The statements that compute the graph's outputs into contiguous places.
  std::vector<Statement> run(const std::vector<Access>& inputs, const std::vector<Access>& outputs);

 private:
  using NodeId = ir::NodeId;

  Dims shape(NodeId id) const { return proof_.sample_shape(graph_, id); }
  NodeId operand(NodeId id, size_t position) const { return graph_[id].operands[position]; }

  Access add_local(NodeId id, const Dims& shape);
  /// Contiguous storage for a node's result.
  Access result_of(NodeId id);
  /// A node's value, over its own axes and broadcast along those of size 1.
  Access read(NodeId id);
  /// Like `read`, but a parameter is first copied into a local buffer.
  Access read_local(NodeId id);
  Access add_parameter(NodeId id);
  Access compute_constant(NodeId id);
  /// result[i + 1] = combine(result[i], x[i + 1]) along an axis, in that order.
  void continue_scan(const Access& result, const Access& x, NodeId id, const ir::PrefixScan& scan);

  void add(Statement statement);
  void copy(NodeId id, const Dims& extents, const Access& source, const Access& target);

  Access lower(NodeId id);
  Access lower_reshape(NodeId id);
  void lower_fixed_gather(NodeId id, int axis, const Access& result);

  /// Loops over the node's result, which read all its operands.
  Statement statement_over(const Access& result, NodeId id);

  void lower_into(const Access& result, NodeId id, const ir::Map& map);
  void lower_into(const Access& result, NodeId id, const ir::Reduce& reduce);
  void lower_into(const Access& result, NodeId id, const ir::MatMul& product);
  void lower_into(const Access& result, NodeId id, const ir::Concat& concat);
  void lower_into(const Access& result, NodeId id, const ir::Picking& picking);
  void lower_into(const Access& result, NodeId id, const ir::Scatter& scatter);
  void lower_into(const Access& result, NodeId id, const ir::PrefixScan& scan);
  void lower_into(const Access& result, NodeId id, const ir::Sort& sort);
  void lower_into(const Access& result, NodeId id, const ir::Forest& forest);
  void lower_into(const Access& result, NodeId id, const ir::Conv& conv);
  Access padded_image(NodeId id, const ir::Conv& conv);
  /// Also gives each of the loop's Results its place.
  void lower_loop(NodeId id, const ir::Loop& loop);

  const ir::Graph& graph_;
  const Independence& proof_;
  Vocabulary vocabulary_;
  std::vector<Buffer>& buffers_;
  size_t depth_;
  std::vector<Statement> statements_;
  std::map<NodeId, Access> values_;
  std::map<NodeId, Access> destinations_;
};

/// The same buffer, walked with other strides, from `shift` elements further on.
inline Access with_strides(Access access, const Dims& strides, int64_t shift = 0) {
  access.strides = strides;
  access.offset += shift;
  return access;
}

}  // namespace tenon::sample
