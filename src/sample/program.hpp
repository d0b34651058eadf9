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

  int64_t size() const { return element_count(shape); }
};

/// buffer[offset + i0 * strides[0] + i1 * strides[1] + ...], for the loops of a statement.
struct Access {
  int buffer = 0;
  int64_t offset = 0;
  Dims strides;
};

/// target = expression(sources...)
struct Assign {
  ir::Expression expression;
};

/// target = sources[2] + the sum of sources[0] * sources[1], in one accumulator, in loop order.
struct Contract {};

/// target = the reduction of sources[0], in loop order.
struct Fold {
  ir::Reduction kind;
};

struct Statement {
  std::variant<Assign, Contract, Fold> operation;
  /// The loops, outermost first. The last `reduced` of them do not move the target.
  Dims extents;
  int reduced = 0;
  Access target;
  std::vector<Access> sources;
  std::string name;  ///< Of the model's node.
};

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

/// One line a statement.
std::string to_string(const Program& program);

}  // namespace tenon::sample
