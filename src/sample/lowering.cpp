#include "sample/lowering.hpp"

#include <algorithm>
#include <utility>

#include "ir/interpreter.hpp"
#include "ir/printer.hpp"
#include "ir/strides.hpp"
#include "sample/graph_lowering.hpp"
#include "tensor/strided.hpp"

namespace tenon::sample {

using namespace ir;

namespace {

/// A per-sample program has no statement for these. Where samples are independent the sources among
/// them are constants, and the composites have been decomposed.
template <class T>
concept Inexpressible =
    AnyOf<T, Stored, Sizes, Iota, Pool, Softmax, LayerNorm, Attention, Append, Resample, Lookup,
          Recurrent, RecurrentSweep, Segments, Region, Dequantise> || AnyOfBytes<T>;

bool is_expressible(const Graph& graph, const Node& node, Vocabulary vocabulary) {
  if (node.epilogue() != nullptr) return false;
  const bool is_full = vocabulary != Vocabulary::arithmetic;
  return match(
      node.primitive,
      [](const AnyOf<Input, Map, View, Reshape, Concat, Reduce, MatMul, Result> auto&) {
        return true;
      },
      [&](const Gather&) { return is_full || graph[node.operands[1]].is_constant(); },
      [&](const AnyOf<GatherElements, Scatter, PrefixScan, Sort, Conv, Forest> auto&) {
        return is_full;
      },
      [&](const Loop& loop) {
        return is_full && list_inexpressible(*loop.body, vocabulary).empty();
      },
      [](const Inexpressible auto&) { return false; });
}

/// Whether a back end's kernel for the node is much better than a sample's loops.
bool is_heavy(const Node& node) {
  return match(
      node.primitive,
      [](const AnyOf<Conv, Pool, Attention, Append, Forest, Loop, Result, Lookup, Recurrent,
                     RecurrentSweep, Segments, Region> auto&) { return true; },
      [](const IntegerConv& product) { return !product.windows.empty(); },
      [](const AnyOf<Translate, BytePool> auto&) { return true; },
      [](const AnyOf<View, Reshape, Concat, Softmax, LayerNorm, Resample, Dequantise> auto&) {
        return false;
      },
      [](const AnySource auto&) { return false; },
      [](const AnyComputation auto&) { return false; });
}

// A fused kernel holds its weights as floats. With more narrow weights than this, a model's
// separate steps are quicker, and keep the weights as they were stored.
constexpr int64_t most_widened_weights = 1 << 15;

int64_t narrow_weights_in(const Graph& graph) {
  int64_t count = 0;
  for (const Node& node : graph.nodes) {
    if (node.is<Stored>() && format_of(node.type.element) != nullptr)
      count += product(node.type.shape).constant_term();
  }
  return count;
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

Access viewed(const View& view, const Access& operand) {
  const auto [offset, strides] = strides_of(view, operand.strides);
  return with_strides(operand, strides, offset);
}

/// Appends a loop for each reduced axis. On entry the loops are the result's axes, where each
/// reduced axis has one trip.
void make_fold(Statement& statement, const Reduce& reduce, const Dims& operand_shape) {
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

void make_contraction(Statement& statement, int64_t depth) {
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

std::optional<NodeId> largest_stored_under(const Graph& graph, NodeId id) {
  const auto size_of = [&](NodeId stored) {
    return product(graph[stored].type.shape).constant_term();
  };
  std::optional<NodeId> largest;
  for (const NodeId under : ancestors(graph, {&id, 1})) {
    if (graph[under].is<Stored>() && (!largest || size_of(under) > size_of(*largest)))
      largest = under;
  }
  return largest;
}

Program lower_ports(const Graph& graph, const Independence& proof, Vocabulary vocabulary,
                    const std::vector<bool>& is_parameter) {
  Program program{.samples = proof.samples};
  GraphLowering lowering(graph, proof, vocabulary, program.buffers);
  const auto add_port = [&](Buffer::Role role, NodeId id, std::vector<Port>& ports) {
    const Access access = lowering.add_buffer(role, id, static_cast<int>(ports.size()));
    ports.push_back({access.buffer, proof.axes[id]});
    return access;
  };
  std::vector<Access> inputs;
  for (const NodeId id : graph.inputs) {
    const auto position = static_cast<int>(inputs.size());
    inputs.push_back(is_parameter[position]
                         ? lowering.add_buffer(Buffer::Role::parameter, id, position)
                         : add_port(Buffer::Role::input, id, program.inputs));
  }
  std::vector<Access> outputs;
  for (const NodeId id : graph.outputs)
    outputs.push_back(add_port(Buffer::Role::output, id, program.outputs));
  program.statements = lowering.run(inputs, outputs);
  return program;
}

std::optional<Program> lower_if_proved(const Graph& graph, const Independence& proof) {
  if (!proof.obstacles.empty() || !list_inexpressible(graph).empty()) return std::nullopt;
  Program program = lower(graph, proof);
  if (std::ranges::count(program.buffers, 0, &Buffer::size) > 0) return std::nullopt;
  return program;
}

}  // namespace

std::vector<Statement> GraphLowering::run(const std::vector<Access>& inputs,
                                          const std::vector<Access>& outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) values_[graph_.inputs[i]] = inputs[i];
  for (size_t i = 0; i < outputs.size(); ++i)
    destinations_.try_emplace(graph_.outputs[i], outputs[i]);
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (!graph_[id].is_constant() && !graph_[id].is<Input>()) values_[id] = lower(id);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const NodeId id = graph_.outputs[i];
    if (read(id).buffer != outputs[i].buffer) copy(id, shape(id), read(id), outputs[i]);
  }
  return std::move(statements_);
}

Access GraphLowering::add_buffer(Buffer::Role role, NodeId id, int source) {
  buffers_.push_back({role, graph_[id].name, graph_[id].type.element, shape(id), source});
  return {static_cast<int>(buffers_.size()) - 1, 0, row_major_strides(shape(id))};
}

Access GraphLowering::add_local(NodeId id, const Dims& shape) {
  const Access access = add_buffer(Buffer::Role::local, id, 0);
  buffers_.back().shape = shape;
  return with_strides(access, row_major_strides(shape));
}

Access GraphLowering::add_parameter(NodeId id) {
  const Access access = add_buffer(Buffer::Role::parameter, id, id);
  buffers_.back().graph = &graph_;
  buffers_.back().name = name_of_parameter(graph_, id);
  if (!largest_stored_under(graph_, id) && buffers_.back().size() == 1) {
    buffers_.back().literal = to_doubles(evaluate_constant(graph_, id))[0];
  }
  return access;
}

Access GraphLowering::result_of(NodeId id) {
  const auto output = destinations_.find(id);
  return output != destinations_.end() ? output->second : add_local(id, shape(id));
}

Access GraphLowering::read(NodeId id) {
  if (!values_.contains(id)) {
    // A constant that is broadcast is kept at its own size.
    const auto* view = vocabulary_ != Vocabulary::arithmetic ? graph_[id].as<View>() : nullptr;
    const bool grows =
        view != nullptr && element_count(shape(id)) > element_count(shape(operand(id, 0)));
    values_[id] = grows                                       ? viewed(*view, read(operand(id, 0)))
                  : vocabulary_ == Vocabulary::self_contained ? compute_constant(id)
                                                              : add_parameter(id);
  }
  return with_strides(values_[id], broadcast_strides(shape(id), values_[id].strides));
}

Access GraphLowering::read_local(NodeId id) {
  if (const Access source = read(id); buffers_[source.buffer].role == Buffer::Role::parameter) {
    copy(id, shape(id), source, values_[id] = add_local(id, shape(id)));
  }
  return read(id);
}

void GraphLowering::add(Statement statement) {
  const size_t kept = statement.extents.size() - statement.reduced;
  if (element_count(axes_of(statement.extents, 0, kept)) == 0) return;
  simplify(statement);
  statements_.push_back(std::move(statement));
}

void GraphLowering::copy(NodeId id, const Dims& extents, const Access& source,
                         const Access& target) {
  add(copy_statement(graph_[id].type.element, extents, source, target, graph_[id].name));
}

Access GraphLowering::lower(NodeId id) {
  const Node& node = graph_[id];
  const auto into_result = [&](const auto& primitive) {
    const Access result = result_of(id);
    lower_into(result, id, primitive);
    return result;
  };
  return match(
      node.primitive, [&](const View& view) { return viewed(view, read(node.operands[0])); },
      [&](const Reshape&) { return lower_reshape(id); },
      [&](const Loop& loop) { return lower_loop(id, loop), Access(); },
      [&](const Result&) { return values_.at(id); },
      [&](const AnyComputation auto& primitive) { return into_result(primitive); },
      [&](const AnyOf<Concat, Conv, Forest> auto& primitive) { return into_result(primitive); },
      [&](const Input&) { return read(id); },
      [&](const Inexpressible auto&) -> Access {
        throw std::logic_error("a per-sample program has no statement for this node");
      });
}

Statement GraphLowering::statement_over(const Access& result, NodeId id) {
  Statement statement{.extents = shape(id), .target = result, .name = graph_[id].name};
  for (const NodeId source : graph_[id].operands) statement.sources.push_back(read(source));
  return statement;
}

void GraphLowering::lower_into(const Access& result, NodeId id, const Map& map) {
  Statement statement = statement_over(result, id);
  statement.operation = Assign{map.expression};
  add(std::move(statement));
}

void GraphLowering::lower_into(const Access& result, NodeId id, const Reduce& reduce) {
  read_local(operand(id, 0));
  Statement statement = statement_over(result, id);
  make_fold(statement, reduce, shape(operand(id, 0)));
  add(std::move(statement));
}

void GraphLowering::lower_into(const Access& result, NodeId id, const MatMul& /*product*/) {
  Statement statement = statement_over(result, id);
  // A fused kernel's layer reads a whole vector, so one that repeats a number is written out first.
  if (const NodeId x = operand(id, 0);
      vocabulary_ == Vocabulary::arithmetic && shape(x).back() > 1 && read(x).strides.back() == 0) {
    copy(x, shape(x), statement.sources[0], values_[x] = add_local(x, shape(x)));
    statement.sources[0] = read(x);
  }
  make_contraction(statement, shape(operand(id, 0)).back());
  add(std::move(statement));
}

void GraphLowering::lower_into(const Access& result, NodeId id, const Concat& concat) {
  Access part = result;
  for (const NodeId source : graph_[id].operands) {
    copy(id, shape(source), read(source), part);
    part.offset += shape(source)[concat.axis] * part.strides[concat.axis];
  }
}

Access GraphLowering::lower_reshape(NodeId id) {
  const Dims from = shape(operand(id, 0));
  const Access source = read(operand(id, 0));
  if (is_row_major(from, source.strides)) return with_strides(source, row_major_strides(shape(id)));
  const Access result = result_of(id);
  copy(id, from, source, with_strides(result, row_major_strides(from)));
  return result;
}

/// Fixed indices are part of the program: one copy each.
void GraphLowering::lower_fixed_gather(NodeId id, int axis, const Access& result) {
  const NodeId data = operand(id, 0);
  const Tensor indices = evaluate_constant(graph_, operand(id, 1));
  const Access source = read(data);
  Dims picked = shape(data);
  picked[axis] = indices.size();
  const Dims strides = row_major_strides(picked);
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t index = checked_index(indices.values<int64_t>()[i], shape(data)[axis]);
    copy(id, without_axis(picked, axis),
         with_strides(source, without_axis(source.strides, axis), index * source.strides[axis]),
         with_strides(result, without_axis(strides, axis), i * strides[axis]));
  }
}

const std::string& name_of_parameter(const Graph& graph, NodeId constant) {
  return graph[largest_stored_under(graph, constant).value_or(constant)].name;
}

std::optional<ElementType> fused_scalar_type(const Graph& graph) {
  if (graph.inputs.empty()) return std::nullopt;
  const ElementType type = graph[graph.inputs[0]].type.element;
  const auto has_type = [&](NodeId id) { return graph[id].type.element == type; };
  const bool fits = (type == ElementType::float32 || type == ElementType::float64) &&
                    std::ranges::all_of(graph.inputs, has_type) &&
                    std::ranges::all_of(graph.outputs, has_type) &&
                    std::ranges::none_of(graph.nodes, is_heavy) &&
                    narrow_weights_in(graph) <= most_widened_weights;
  return fits ? std::optional(type) : std::nullopt;
}

bool has_only(const Program& program, ElementType scalar) {
  const auto fits = [&](const auto& value) {
    return value.type == scalar || value.type == ElementType::boolean;
  };
  const auto computes_so = [&](const Statement& statement) {
    const auto* assign = statement.as<Assign>();
    return assign == nullptr || std::ranges::all_of(assign->expression.instructions, fits);
  };
  return std::ranges::all_of(program.buffers, fits) &&
         std::ranges::all_of(program.statements, computes_so);
}

std::vector<std::string> list_inexpressible(const Graph& graph, Vocabulary vocabulary) {
  std::vector<std::string> obstacles;
  for (const Node& node : graph.nodes) {
    if (node.is_constant() || is_expressible(graph, node, vocabulary)) continue;
    obstacles.push_back(formatted("node {} needs {}, which a per-sample program lacks",
                                  in_quotes(node.name), name_of(node.primitive)));
  }
  return obstacles;
}

std::optional<Program> lower_if_independent(const Graph& graph) {
  return lower_if_proved(graph, prove_independence(graph));
}

std::optional<Program> lower_region(const Region& region) {
  const Graph& body = *region.body;
  const ElementType scalar = body[body.outputs[0]].type.element;
  const std::vector<BatchAxis> axes(body.inputs.size(), {0});
  auto program =
      lower_if_proved(body, prove_independence(body, body[body.outputs[0]].type.shape[0], axes));
  return program && has_only(*program, scalar) ? program : std::nullopt;
}

Program lower(const Graph& graph, const Independence& proof, Vocabulary vocabulary) {
  return lower_ports(graph, proof, vocabulary, std::vector<bool>(graph.inputs.size()));
}

Program lower_with_parameters(const Graph& graph, const std::vector<bool>& is_parameter) {
  return lower_ports(graph, prove_independence(graph, 1, {}), Vocabulary::self_contained,
                     is_parameter);
}

}  // namespace tenon::sample
