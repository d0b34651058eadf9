#include "ir/builder.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/deadline.hpp"
#include "ir/printer.hpp"
#include "ir/size_folding.hpp"

namespace tenon::ir {
namespace {

// An Iota or a broadcast of more elements than this is computed at run time, not as a constant.
constexpr int64_t largest_generated_constant = int64_t{1} << 20;

// More elements than any memory holds, yet far enough below INT64_MAX for an operator to double a
// size without overflow.
constexpr double most_elements = 0x1p56;

/// Symbolic and empty axes count as 1, because strides and windows are still computed from the
/// other axes and must not overflow.
void check_size(const TensorType& type) {
  double count = 1;
  for (const Size& size : type.shape) {
    if (size.is_constant()) count *= std::max(static_cast<double>(size.constant_term()), 1.0);
  }
  if (count > most_elements) fail_invalid("the size of a tensor {} overflows", to_string(type));
}

/// The earliest time at which a node could be known, if its operands were constants.
Origin own_origin(const Node& node, const Values& operands) {
  const auto fixed_if = [](bool is_fixed) { return is_fixed ? Origin::constant : Origin::sizes; };
  const bool has_fixed_shape = is_static(node.type.shape);
  const auto is_modest = [&](int64_t count_before) {
    return has_fixed_shape && product(node.type.shape).constant_term() <=
                                  std::max(count_before, largest_generated_constant);
  };
  return match(
      node.primitive, [](const Input&) { return Origin::data; },
      // These are too slow to be worth interpreting.
      [](const AnyOf<Loop, Result, Conv, Pool, Recurrent, RecurrentSweep, Segments, Region,
                     IntegerConv, Translate, BytePool> auto&) { return Origin::data; },
      [&](const Sizes& sizes) { return fixed_if(is_static(sizes.values)); },
      [&](const Iota&) { return fixed_if(is_modest(0)); },
      [&](const View& view) {
        return fixed_if(is_static(view.start) && operands[0].is_constant() &&
                        is_modest(product(operands[0].node().type.shape).constant_term()));
      },
      [&](const AnyComputation auto&) { return fixed_if(has_fixed_shape); },
      [&](const AnyOf<Stored, Reshape, Concat, Softmax, LayerNorm, Attention, Append, Resample,
                      Forest, Lookup, Dequantise> auto&) { return fixed_if(has_fixed_shape); });
}

Origin origin_of(const Node& node, const Values& operands) {
  Origin origin = own_origin(node, operands);
  for (const Value& operand : operands) {
    // A shared scale or zero point is never written out, however many blocks it is broadcast over.
    const bool is_shared = node.is<Dequantise>() && operand.node().is<View>() &&
                           is_static(operand.shape()) &&
                           is_static(operand.node().as<View>()->start);
    origin = std::max(origin, (is_shared ? operand.operand(0) : operand).node().origin);
  }
  return origin;
}

/// `outer`, applied to the result of `inner`.
View compose(const View& outer, const View& inner) {
  View view{inner.start, {}};
  for (size_t axis = 0; axis < inner.axes.size(); ++axis) {
    const auto [source, step] = inner.axes[axis];
    if (source != View::no_source)
      view.start[source] = view.start[source] + outer.start[axis] * step;
  }
  for (const auto& [middle, step] : outer.axes) {
    const View::Axis axis = middle == View::no_source ? View::Axis{} : inner.axes[middle];
    view.axes.push_back({axis.source, checked_multiply(axis.step, step)});
  }
  return view;
}

/// The view that has the effect of a reshape, if that only adds and drops axes of size 1.
std::optional<View> as_view(const Shape& from, const Shape& to) {
  View view{Shape(from.size(), 0), {}};
  int source = 0;
  const auto skip_ones = [&] {
    while (source < std::ssize(from) && from[source] == 1) ++source;
  };
  for (const Size& size : to) {
    skip_ones();
    if (size != 1 && (source == std::ssize(from) || from[source] != size)) return std::nullopt;
    view.axes.push_back({size == 1 ? View::no_source : source++});
  }
  skip_ones();
  return source == std::ssize(from) ? std::optional(view) : std::nullopt;
}

/// The commonest nodes are hashed as they are, since printing them would be most of a compilation.
void append_key(std::string& key, const Primitive& primitive) {
  key += static_cast<char>(primitive.index());
  if (const auto* view = std::get_if<View>(&primitive)) {
    append_bytes(
        key, std::array{static_cast<int>(view->start.size()), static_cast<int>(view->axes.size())});
    for (const Size& start : view->start) start.append_key(key);
    for (const auto& [source, step] : view->axes)
      append_bytes(key, std::array<int64_t, 2>{source, step});
  } else if (const auto* map = std::get_if<Map>(&primitive)) {
    append_bytes(key, static_cast<int>(map->expression.instructions.size()));
    for (const Instruction& instruction : map->expression.instructions) {
      const auto& [function, type, arguments, literal] = instruction;
      append_bytes(key, std::array{static_cast<int>(function), static_cast<int>(type), arguments[0],
                                   arguments[1], arguments[2]});
      append_bytes(key, literal);
    }
  } else if (!std::holds_alternative<Reshape>(primitive)) {
    key.append(to_string(primitive)) += '\0';
  }
}

Graph ending_in(Graph graph, const Values& outputs) {
  for (const Value& output : outputs) graph.outputs.push_back(output.id());
  return remove_dead_nodes(std::move(graph));
}

}  // namespace

Size Value::size(int axis) const {
  if (axis < -rank() || axis >= rank()) {
    fail_invalid("a tensor of shape {} has no axis {}", facts().describe(shape()), axis);
  }
  return node().type.shape[axis < 0 ? axis + rank() : axis];
}

View identity_view(int rank) {
  View view{Shape(rank, 0), {}};
  for (int axis = 0; axis < rank; ++axis) view.axes.push_back({axis});
  return view;
}

Value Builder::add(Primitive primitive, const Values& operands, TensorType type) {
  check_deadline();
  if (type.shape.size() > max_rank) {
    fail_unsupported("a tensor would have {} axes; the most is {}", type.shape.size(), max_rank);
  }
  if (auto folded = fold_sizes(primitive, operands, type)) {
    return append(Sizes{std::move(*folded)}, {}, std::move(type));
  }
  if (auto* view = std::get_if<View>(&primitive)) {
    return add_view(std::move(*view), operands[0], std::move(type));
  }
  if (std::holds_alternative<Reshape>(primitive)) return add_reshape(operands[0], std::move(type));
  return append(std::move(primitive), operands, std::move(type));
}

Value Builder::add_view(View view, Value operand, TensorType type) {
  if (const auto* inner = operand.node().as<View>()) {
    view = compose(view, *inner);
    operand = operand.operand(0);
  }
  bool is_identity = type == operand.node().type;
  for (int axis = 0; axis < std::ssize(view.axes); ++axis) {
    if (type.shape[axis] == 1 || view.axes[axis].source == View::no_source) view.axes[axis] = {};
    is_identity = is_identity && view.start[axis] == 0 &&
                  (type.shape[axis] == 1 || view.axes[axis] == View::Axis{axis});
  }
  return is_identity ? operand : append(std::move(view), {operand}, std::move(type));
}

Value Builder::add_reshape(Value operand, TensorType type) {
  for (;; operand = operand.operand(0)) {
    if (auto view = as_view(operand.node().type.shape, type.shape)) {
      return add_view(std::move(*view), operand, std::move(type));
    }
    if (!operand.node().is<Reshape>()) return append(Reshape{}, {operand}, std::move(type));
  }
}

void Builder::set_model_type(const Value& value, ElementType type) {
  if (!is_float(type)) return;
  for (Node* node = &graph_.nodes[value.id()];;) {
    // A value that the model widens is still its narrow one.
    if (node->model_type == ElementType::undefined || is_half(type)) node->model_type = type;
    if (!node->is<View>() && !node->is<Reshape>()) return;
    Node* source = &graph_.nodes[node->operands[0]];
    if (source->model_type == node->model_type || source->origin != Origin::data ||
        product(source->type.shape) != product(node->type.shape))
      return;
    node = source;
  }
}

Value Builder::add_again(const Graph& source, const Node& node, const Values& operands) {
  const auto is_same = [&](NodeId old, const Value& value) {
    return source[old].digest == value.node().digest;
  };
  // A pass may replace a Loop's body without updating the Loop's digest, so a Loop is hashed again.
  if (node.is<Loop>() || !std::ranges::equal(node.operands, operands, is_same))
    return add(node.primitive, operands, node.type);
  check_deadline();
  return insert({.primitive = node.primitive, .type = node.type, .digest = node.digest}, operands);
}

Value Builder::append(Primitive primitive, const Values& operands, TensorType type) {
  check_size(type);
  key_.clear();
  append_key(key_, primitive);
  append_bytes(key_,
               std::array{static_cast<int>(type.element), static_cast<int>(type.shape.size())});
  for (const Size& size : type.shape) size.append_key(key_);
  for (const Value& operand : operands) append_bytes(key_, operand.node().digest);
  const Digest digest = digest_of(key_);
  return insert({.primitive = std::move(primitive), .type = std::move(type), .digest = digest},
                operands);
}

Value Builder::insert(Node node, const Values& operands) {
  node.origin = origin_of(node, operands);
  const NodeId id = by_digest_.find_or_add(graph_, node.digest);
  if (id < graph_.size()) return {*this, id};
  node.operands.reserve(operands.size());
  for (const Value& operand : operands) node.operands.push_back(operand.id());
  node.name = name_;
  graph_.nodes.push_back(std::move(node));
  return {*this, id};
}

Value Builder::input(TensorType type) {
  const Value value = add(Input{static_cast<int>(graph_.inputs.size())}, {}, std::move(type));
  graph_.inputs.push_back(value.id());
  return value;
}

Value Builder::placeholder(TensorType type) {
  return add(Input{-++placeholders_}, {}, std::move(type));
}

Value Builder::stored(std::shared_ptr<const StoredTensor> tensor) {
  if (!is_supported(tensor->type())) {
    fail_unsupported("the element type {} is unsupported", tensor->type());
  }
  TensorType type{tensor->type(), shape_of(tensor->shape())};
  return add(Stored{std::move(tensor)}, {}, std::move(type));
}

Value Builder::constant(Tensor tensor) {
  return stored(std::make_shared<StoredTensor>(std::move(tensor)));
}

Value Builder::literal(Scalar value, ElementType type) {
  return add(Map{{{{.function = Function::literal, .type = type, .literal = value}}}}, {},
             {type, {}});
}

Value Builder::sizes(std::vector<Size> values, ElementType type) {
  const Size count = std::ssize(values);
  return add(Sizes{std::move(values)}, {}, {type, {count}});
}

Value Builder::size(const Size& value, ElementType type) {
  return add(Sizes{{value}}, {}, {type, {}});
}

Value Builder::iota(const Size& length, ElementType type) {
  const Value positions = add(Iota{}, {}, {ElementType::int64, {length}});
  if (type == ElementType::int64) return positions;
  const Expression cast{{{Function::operand, ElementType::int64}, {Function::cast, type}}};
  return add(Map{cast}, {positions}, {type, {length}});
}

Value Builder::copy(const Graph& source, NodeId id) {
  const std::string own_name = name_;
  std::unordered_map<NodeId, Value> copies;
  for (const NodeId ancestor : ancestors(source, {&id, 1})) {
    const Node& node = source[ancestor];
    Values operands;
    for (const NodeId operand : node.operands) operands.push_back(copies.at(operand));
    name_ = node.name;
    copies[ancestor] = add_again(source, node, operands);
  }
  name_ = own_name;
  return copies.at(id);
}

Values Builder::add_inline(const Graph& source, const Values& inputs) {
  const std::string own_name = name_;
  Values copies;
  for (const Node& node : source.nodes) {
    name_ = node.name;
    Values operands;
    for (const NodeId operand : node.operands) operands.push_back(copies[operand]);
    const auto* input = node.as<Input>();
    copies.push_back(input != nullptr ? inputs[input->position]
                                      : add_again(source, node, operands));
  }
  name_ = own_name;
  Values outputs;
  for (const NodeId output : source.outputs) outputs.push_back(copies[output]);
  return outputs;
}

Graph Builder::finish(const Values& outputs) const& { return ending_in(graph_, outputs); }

Graph Builder::finish(const Values& outputs) && { return ending_in(std::move(graph_), outputs); }

}  // namespace tenon::ir
