// The per-sample program: loop nests over small tensors of fixed shape, for one sample.
#pragma once

#include "ir/graph.hpp"

namespace tenon::sample {

/// A flat array. Values of every element type are held in the program's scalar type.
struct Buffer {
  enum class Role { input, output, parameter, local };

  Role role;
  std::string name;  ///< From the model; any text at all.
  ElementType type;  ///< What the graph calls its elements.
  Dims shape;        ///< For one sample, row-major.
  /// The position of an input or an output; the constant node of a parameter.
  int source = 0;
  /// Where it starts in a sample's workspace. `plan_storage` sets it.
  int64_t offset = 0;
  /// The graph that has a parameter's node, which may be the body of a loop.
  const ir::Graph* graph = nullptr;
  /// The value of a parameter that is one number, and that no stored tensor affects.
  std::optional<double> literal;

  int64_t size() const { return element_count(shape); }
  /// Whether its values are among the weights that are saved and loaded.
  bool is_stored() const { return role == Role::parameter && !literal; }
};

/// buffer[offset + i0 * strides[0] + i1 * strides[1] + ...], for the loops of a statement.
struct Access {
  int buffer = 0;
  int64_t offset = 0;
  Dims strides;
  /// How far each trip of the enclosing Repeats moves it, outermost first. Missing ones are 0.
  Dims steps;
};

/// target = expression(sources...)
struct Assign {
  ir::Expression expression;
};

/// target = the sum of sources[0] * sources[1], plus sources[2], as tenon/embed/summation.hpp
/// orders it.
struct Contract {
  /// If set, sources[2] is the target itself, and each term is added to it in turn.
  bool continues = false;
};

/// target = the reduction of sources[0], in loop order. A sum goes by blocks, as in Contract.
struct Fold {
  ir::Reduction kind;
};

/// An axis that an operation indexes by itself, outside the statement's loops, such as the axis
/// that a gather picks along.
struct IndexedAxis {
  int64_t size;
  int64_t step;
};

/// target = the element of sources[0] at position sources[1] along the line.
struct Pick {
  IndexedAxis line;
};

/// The target's element at position sources[1] along the line is replaced by sources[0], or
/// combined with it.
struct Put {
  IndexedAxis line;
  std::optional<ir::Reduction> combine;
};

/// The target gets the positions that sort the line of sources[0].
struct ArgSort {
  IndexedAxis line;
  int64_t target_step;
  bool descending;
  int64_t wanted;  ///< How many of the first positions are ever read.
};

/// An ir::Forest, whose operands are the sources. The tables and the target are contiguous.
struct TreeWalk {
  ir::Forest forest;
  IndexedAxis features;
  int64_t trees;
  int64_t nodes;
  int64_t targets;
};

struct Statement;

/// Runs other statements several times. It has no loops, target or sources of its own.
struct Repeat {
  int64_t trips;
  std::vector<Statement> body;
};

struct Statement {
  std::variant<Assign, Contract, Fold, Pick, Put, ArgSort, TreeWalk, Repeat> operation;
  /// The loops, outermost first. The last `reduced` of them do not move the target.
  Dims extents;
  int reduced = 0;
  Access target;
  std::vector<Access> sources;
  std::string name;  ///< Of the model's node.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
};

/// Calls `visit(access, is_target)` for all that a statement touches, through any Repeats.
template <class AnyStatement, class Visit>
void for_each_access(AnyStatement& statement, const Visit& visit) {
  if (auto* repeat = std::get_if<Repeat>(&statement.operation)) {
    for (auto& inner : repeat->body) for_each_access(inner, visit);
    return;
  }
  for (auto& source : statement.sources) visit(source, false);
  visit(statement.target, true);
}

/// target = source, for values of this type.
Statement copy_statement(ElementType type, const Dims& extents, const Access& source,
                         const Access& target, const std::string& name);

/// Where the samples of a tensor are: axis `axis` is [outer, samples, inner], and one sample has
/// outer * inner there. With no axis, there is one sample, which is the whole tensor.
struct BatchAxis {
  static constexpr int none = -1;
  int axis = none;
  int64_t inner = 1;

  friend bool operator==(const BatchAxis&, const BatchAxis&) = default;
};

struct Port {
  int buffer;
  BatchAxis batch;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Statement> statements;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// How many samples a call has.
  ir::Size samples = 1;
};

/// One line a statement, with all its settings and no names.
std::string to_string(const Program& program);

}  // namespace tenon::sample
