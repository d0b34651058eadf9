#include "sample/lowering.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/strided.hpp"
#include "ir/interpreter.hpp"
#include "ir/printer.hpp"

namespace tenon::sample {
namespace {

using namespace ir;

bool is_expressible(const Graph& graph, const Node& node) {
  if (node.is<Gather>()) return graph[node.operands[1]].is_constant();
  return node.is<Input>() || node.is<Map>() || node.is<View>() || node.is<Reshape>() ||
         node.is<Concat>() || node.is<Reduce>() ||
         (node.is<MatMul>() && node.epilogue() == nullptr);
}

/// Drops the loops of one trip, and merges neighbours that every access walks evenly.
void simplify(Statement& statement) {
  std::vector<Access*> accesses{&statement.target};
  for (Access& source : statement.sources) accesses.push_back(&source);
  Dims& extents = statement.extents;
  for (size_t loop = extents.size(); loop-- > 0;) {
    const size_t first_reduced = extents.size() - statement.reduced;
    const bool merges =
        loop + 1 < extents.size() && loop + 1 != first_reduced &&
        std::ranges::all_of(accesses, [&](const Access* access) {
          return access->strides[loop] == access->strides[loop + 1] * extents[loop + 1];
        });
    if (!merges && extents[loop] != 1) continue;
    if (merges) extents[loop + 1] *= extents[loop];
    if (loop >= first_reduced) --statement.reduced;
    extents = without_axis(extents, loop);
    for (Access* access : accesses) access->strides = without_axis(access->strides, loop);
  }
}

class Lowering {
 public:
  Lowering(const Graph& graph, const Independence& proof) : graph_(graph), proof_(proof) {}

  Program run() {
    program_.samples = proof_.samples;
    for (const NodeId id : graph_.inputs) {
      values_[id] = add_buffer(Buffer::Role::input, id, static_cast<int>(program_.inputs.size()));
      program_.inputs.push_back({values_[id].buffer, proof_.axes[id]});
    }
    std::vector<Access> outputs;
    for (const NodeId id : graph_.outputs) {
      outputs.push_back(add_buffer(Buffer::Role::output, id, static_cast<int>(outputs.size())));
      program_.outputs.push_back({outputs.back().buffer, proof_.axes[id]});
      destinations_.try_emplace(id, outputs.back());
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!graph_[id].is_constant() && !graph_[id].is<Input>()) values_[id] = lower(id);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const NodeId id = graph_.outputs[i];
      if (read(id).buffer != outputs[i].buffer) copy(id, shape(id), read(id), outputs[i]);
    }
    return std::move(program_);
  }

 private:
  Dims shape(NodeId id) const { return proof_.sample_shape(graph_, id); }

  Access add_buffer(Buffer::Role role, NodeId id, int source) {
    program_.buffers.push_back({role, graph_[id].name, graph_[id].type.element, shape(id), source});
    return {static_cast<int>(program_.buffers.size()) - 1, 0, row_major_strides(shape(id))};
  }

  /// Contiguous storage for a node's result.
  Access result_of(NodeId id) {
    const auto output = destinations_.find(id);
    return output != destinations_.end() ? output->second : add_buffer(Buffer::Role::local, id, 0);
  }

  /// A node's value, over its own axes and broadcast along those of size 1.
  Access read(NodeId id) {
    if (!values_.contains(id)) values_[id] = add_buffer(Buffer::Role::parameter, id, id);
    Access access = values_[id];
    access.strides = broadcast_strides(shape(id), access.strides);
    return access;
  }

  void add(Statement statement) {
    const size_t kept = statement.extents.size() - statement.reduced;
    if (element_count(axes_of(statement.extents, 0, kept)) == 0) return;
    simplify(statement);
    program_.statements.push_back(std::move(statement));
  }

  void copy(NodeId id, const Dims& extents, const Access& source, const Access& target) {
    const Expression identity{{{Function::operand, graph_[id].type.element}}};
    add({Assign{identity}, extents, 0, target, {source}, graph_[id].name});
  }

  Access lower(NodeId id) {
    const Node& node = graph_[id];
    if (const auto* view = node.as<View>()) return lower_view(*view, read(node.operands[0]));
    if (node.is<Reshape>()) return lower_reshape(id, node.operands[0]);

    const Access result = result_of(id);
    Statement statement{.extents = shape(id), .target = result, .name = node.name};
    if (const auto* concat = node.as<Concat>()) {
      Access part = result;
      for (const NodeId operand : node.operands) {
        copy(id, shape(operand), read(operand), part);
        part.offset += shape(operand)[concat->axis] * part.strides[concat->axis];
      }
    } else if (const auto* gather = node.as<Gather>()) {
      lower_gather(id, gather->axis, result);
    } else {
      for (const NodeId operand : node.operands) statement.sources.push_back(read(operand));
      if (const auto* map = node.as<Map>()) statement.operation = Assign{map->expression};
      if (const auto* reduce = node.as<Reduce>())
        make_fold(statement, *reduce, shape(node.operands[0]));
      if (node.is<MatMul>()) make_contraction(statement, shape(node.operands[0]).back());
      add(std::move(statement));
    }
    return result;
  }

  static Access lower_view(const View& view, const Access& operand) {
    Access access{operand.buffer, operand.offset, {}};
    for (size_t axis = 0; axis < view.start.size(); ++axis) {
      access.offset += view.start[axis].constant_term() * operand.strides[axis];
    }
    for (const auto& [source, step] : view.axes) {
      access.strides.push_back(source == View::no_source ? 0 : step * operand.strides[source]);
    }
    return access;
  }

  Access lower_reshape(NodeId id, NodeId operand) {
    Access access = read(operand);
    if (!is_row_major(shape(operand), access.strides)) {
      const Access source = access;
      access = result_of(id);
      copy(id, shape(operand), source, {access.buffer, 0, row_major_strides(shape(operand))});
    }
    access.strides = row_major_strides(shape(id));
    return access;
  }

  /// Fixed indices are part of the program: one copy each.
  void lower_gather(NodeId id, int axis, const Access& result) {
    const NodeId data = graph_[id].operands[0];
    const Tensor indices = evaluate_constant(graph_, graph_[id].operands[1]);
    const Access source = read(data);
    Dims picked = shape(data);
    picked[axis] = indices.size();
    const Dims strides = row_major_strides(picked);
    for (int64_t i = 0; i < indices.size(); ++i) {
      const int64_t index = checked_index(indices.values<int64_t>()[i], shape(data)[axis]);
      copy(id, without_axis(picked, axis),
           {source.buffer, source.offset + index * source.strides[axis],
            without_axis(source.strides, axis)},
           {result.buffer, i * strides[axis], without_axis(strides, axis)});
    }
  }

  /// The loops so far are the result's axes, where each reduced axis has one trip.
  static void make_fold(Statement& statement, const Reduce& reduce, const Dims& operand_shape) {
    statement.operation = Fold{reduce.kind};
    Dims& strides = statement.sources[0].strides;
    Dims reduced_strides;
    for (const int axis : reduce.axes) reduced_strides.push_back(strides[axis]);
    simplify(statement);
    for (size_t i = 0; i < reduce.axes.size(); ++i) {
      statement.extents.push_back(operand_shape[reduce.axes[i]]);
      statement.target.strides.push_back(0);
      strides.push_back(reduced_strides[i]);
      ++statement.reduced;
    }
  }

  static void make_contraction(Statement& statement, int64_t depth) {
    statement.operation = Contract{};
    const size_t columns = statement.extents.size() - 1;
    Dims& a = statement.sources[0].strides;
    Dims& b = statement.sources[1].strides;
    a.push_back(std::exchange(a[columns], 0));
    b.push_back(std::exchange(b[columns - 1], 0));
    statement.sources[2].strides.push_back(0);
    statement.target.strides.push_back(0);
    statement.extents.push_back(depth);
    statement.reduced = 1;
  }

  const Graph& graph_;
  const Independence& proof_;
  Program program_;
  std::map<NodeId, Access> values_;
  std::map<NodeId, Access> destinations_;
};

}  // namespace

std::vector<std::string> list_inexpressible(const Graph& graph) {
  std::vector<std::string> obstacles;
  for (const Node& node : graph.nodes) {
    if (node.is_constant() || is_expressible(graph, node)) continue;
    obstacles.push_back(formatted("node {} needs {}, which a per-sample program lacks",
                                  in_quotes(node.name), name_of(node.primitive)));
  }
  return obstacles;
}

Program lower(const Graph& graph, const Independence& proof) {
  return Lowering(graph, proof).run();
}

}  // namespace tenon::sample
