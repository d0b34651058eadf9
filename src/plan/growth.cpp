#include "plan/growth.hpp"

#include "ir/attention.hpp"
#include "tensor/strided.hpp"

namespace tenon::plan {

Growth Growth::of(const ir::Graph& graph, int symbol_count) {
  Growth growth;
  if (symbol_count == 0) return growth;
  const std::vector<int> uses = count_uses(graph);
  ir::Shape steady;  // The sizes of a step's own work.
  for (int output = 0; output < std::ssize(graph.outputs); ++output) {
    const ir::NodeId id = graph.outputs[output];
    const ir::Node& node = graph[id];
    const ir::Shape* own = &node.type.shape;
    if (const auto extension = as_extension(graph, id); extension && is_growing_state(graph, id)) {
      const int input = graph[extension->input].as<ir::Input>()->position;
      // An Append may write over padding in its input, which nothing else may then read.
      if ((node.is<ir::Concat>() || uses[extension->input] == 1) &&
          growth.with_input(input) == nullptr) {
        growth.states.push_back({input, output, extension->axis,
                                 symbol_count + 2 * static_cast<int>(growth.states.size())});
        own = &graph[node.operands[1]].type.shape;
      }
    }
    steady.insert(steady.end(), own->begin(), own->end());
  }
  // An encoder's keys stay as they are while its decoder runs.
  for (const ir::Node& node : graph.nodes) {
    if (!node.is<ir::Attention>()) continue;
    const ir::Node* keys = &graph[node.operands[1]];
    while (keys->is<ir::View>() || keys->is<ir::Reshape>()) keys = &graph[keys->operands[0]];
    if (keys->is<ir::Input>())
      steady.insert(steady.end(), keys->type.shape.begin(), keys->type.shape.end());
  }
  for (int symbol = 0; symbol < symbol_count && !growth.states.empty(); ++symbol) {
    if (std::ranges::none_of(steady, [&](const ir::Size& size) { return size.depends_on(symbol); }))
      growth.lengths.push_back(symbol);
  }
  return growth;
}

const GrowingState* Growth::with_input(int position) const {
  const auto found = std::ranges::find(states, position, &GrowingState::input);
  return found == states.end() ? nullptr : &*found;
}

const GrowingState* Growth::with_output(int position) const {
  const auto found = std::ranges::find(states, position, &GrowingState::output);
  return found == states.end() ? nullptr : &*found;
}

bool Growth::affects(const ir::Size& size) const {
  return !size.is_constant() &&
         std::ranges::any_of(lengths, [&](int symbol) { return size.depends_on(symbol); });
}

std::optional<Place> Growth::steady_place(const ir::Graph& graph,
                                          const ir::TensorType& type) const {
  for (int axis = 1; axis < std::ssize(type.shape); ++axis) {
    if (!affects(type.shape[axis])) continue;
    for (const GrowingState& state : states) {
      if (graph[graph.outputs[state.output]].type.shape[state.axis] == type.shape[axis])
        return place_with_room(Place::no_buffer, type, axis,
                               ir::Size::symbol(state.room_symbol + 1));
    }
  }
  return std::nullopt;
}

ir::Graph with_lengths_first(ir::Graph graph, const Growth& growth) {
  if (growth.lengths.empty()) return graph;
  const auto any_grows = [&](const ir::Shape& sizes) {
    return std::ranges::any_of(sizes, [&](const ir::Size& size) { return growth.affects(size); });
  };
  std::vector<bool> follows_state(graph.nodes.size());
  for (const GrowingState& state : growth.states) follows_state[graph.inputs[state.input]] = true;
  // A view may start at a length, and then whatever reads it needs that length too.
  std::vector<bool> moves(graph.nodes.size());
  std::vector<ir::NodeId> roots;
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    bool needs_lengths =
        any_grows(graph[id].type.shape) || any_grows(sizes_in(graph[id].primitive));
    for (const ir::NodeId operand : graph[id].operands) {
      if (follows_state[operand]) follows_state[id] = true;
      needs_lengths = needs_lengths || moves[operand] || any_grows(graph[operand].type.shape);
    }
    moves[id] = needs_lengths && (graph[id].is<ir::View>() || graph[id].is<ir::Reshape>());
    if (needs_lengths && !follows_state[id]) roots.push_back(id);
  }

  std::vector<ir::NodeId> order = ancestors(graph, roots);
  const auto early = std::ssize(order);
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    if (!std::binary_search(order.begin(), order.begin() + early, id)) order.push_back(id);
  }
  std::vector<ir::NodeId> moved(order.size());
  std::vector<ir::Node> nodes;
  nodes.reserve(order.size());
  for (const ir::NodeId id : order) {
    moved[id] = static_cast<ir::NodeId>(nodes.size());
    for (ir::NodeId& operand : nodes.emplace_back(std::move(graph.nodes[id])).operands)
      operand = moved[operand];
  }
  graph.nodes = std::move(nodes);
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (ir::NodeId& id : *ports) id = moved[id];
  }
  return graph;
}

Place place_with_room(int buffer, const ir::TensorType& type, int axis, const ir::Size& room) {
  ir::TensorType whole = type;
  whole.shape[axis] = room;
  Place place = contiguous_place(buffer, whole);
  place.type = type;
  return place;
}

Dims strides_with_room(const Dims& shape, int axis, int64_t room) {
  return row_major_strides(with_axis(shape, axis, room));
}

std::optional<int64_t> room_of(const TensorView& tensor, int axis) {
  const int64_t length = tensor.shape[axis];
  const int64_t position = element_count(axes_of(tensor.shape, axis + 1, tensor.rank()));
  if (axis > 0 && position > 0) {
    const int64_t room = tensor.strides[axis - 1] / position;
    if (room >= length && tensor.strides == strides_with_room(tensor.shape, axis, room))
      return room;
  }
  return tensor.is_contiguous() ? std::optional(length) : std::nullopt;
}

}  // namespace tenon::plan
