#include "plan/planner.hpp"

#include "ir/loops.hpp"

namespace tenon::plan {
namespace {

using namespace ir;

template <class T>
concept RunsAsKernel = AnyComputation<T> || AnyComposite<T> || AnyOf<T, Sizes, Iota>;

/// If a loop's body copies a state to its output, and from then on uses only the output, the two
/// can be the same memory. This drops that copy, and says whether it did.
bool update_in_place(Plan& body, int state) {
  // The planner makes the outputs' buffers first.
  const int first_write = body.buffers[state].first_step;
  const auto step = std::ranges::find(body.steps, first_write, &Step::number);
  if (step == body.steps.end() || !step->is_copy) return false;
  Place source = step->operands[0];
  const Buffer& input = body.buffers[std::exchange(source.buffer, state)];
  const bool is_whole =
      product(source.type.shape) == product(body.graph[body.graph.outputs[state]].type.shape);
  if (input.kind != Buffer::Kind::input || input.position != state ||
      input.last_step != first_write || !is_whole || !coincide(source, step->results[0])) {
    return false;
  }
  body.steps.erase(step);
  return true;
}

/// A view or a reshape is only a new place in its operand's storage. A value that ends up in a
/// concatenation or an output is written there directly, if its kernel can. So is a value that its
/// last reader updates.
class Planner {
 public:
  Planner(Graph graph, const Backend& backend, prepare::Store& store, int symbol_count)
      : plan_{std::move(graph)},
        graph_(plan_.graph),
        backend_(backend),
        store_(store),
        values_(graph_.nodes.size()) {
    plan_.growth = Growth::of(graph_, symbol_count);
    plan_.graph = with_lengths_first(std::move(plan_.graph), plan_.growth);
  }

  PlannedSteps build() {
    std::vector<Place> outputs;
    for (const NodeId output : graph_.outputs) {
      const int buffer = add({Buffer::Kind::output, static_cast<int>(outputs.size())});
      outputs.push_back(port_place(buffer, graph_[output].type));
      values_[output].is_needed = true;
      ++values_[owner_of(output)].later_reads;
      offer(output, outputs.back());
    }
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (values_[id].is_needed && !graph_[id].is_constant()) choose(id);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (values_[id].is_needed) values_[id].place = emit(id);
      if (const std::optional<Place>& steady = values_[id].steady_place) {
        move_to(id, *steady);
        values_[id].place = *steady;
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) move_to(graph_.outputs[i], outputs[i]);
    plan_.copy = backend_.copy();
    return {std::move(plan_), std::move(objects_)};
  }

 private:
  struct Planned {
    bool is_needed = false;
    Choice choice;
    Objects objects;  ///< The prepared weights that its kernel declared.
    std::optional<Place> destination;
    std::optional<Place> steady_place;  ///< A destination to which it is copied if need be.
    Place place;
    std::optional<Place> contiguous_copy;
    int later_reads =
        0;  ///< By the nodes that `choose` has seen, and by outputs, through any views.
  };

  int add(Buffer buffer) {
    plan_.buffers.push_back(std::move(buffer));
    return static_cast<int>(plan_.buffers.size()) - 1;
  }

  /// For an input or an output.
  Place port_place(int buffer, const TensorType& type) const {
    const bool is_input = plan_.buffers[buffer].kind == Buffer::Kind::input;
    const int position = plan_.buffers[buffer].position;
    const GrowingState* state =
        is_input ? plan_.growth.with_input(position) : plan_.growth.with_output(position);
    if (state == nullptr) return contiguous_place(buffer, type);
    return place_with_room(buffer, type, state->axis,
                           Size::symbol(state->room_symbol + (is_input ? 0 : 1)));
  }

  Place new_place(const TensorType& type) {
    const auto width = static_cast<int64_t>(byte_width(backend_.stored_type(type.element)));
    const Size bytes = product(type.shape) * width;
    return contiguous_place(
        add({.kind = Buffer::Kind::arena, .bytes = bytes, .grows = plan_.growth.affects(bytes)}),
        type);
  }

  /// The node whose storage a view or a reshape may share.
  NodeId owner_of(NodeId id) const {
    while (graph_[id].is<View>() || graph_[id].is<Reshape>()) id = graph_[id].operands[0];
    return id;
  }

  /// The operand is computed in the result's place, if the node is all that still reads it. The
  /// parts of a concatenation, and a loop's results, share storage with values that may be read
  /// later.
  void offer_to_update(NodeId id, NodeId operand) {
    std::optional<Place>& destination = values_[id].destination;
    if (!destination || !has_layout(*destination, values_[id].choice.result))
      destination = new_place(graph_[id].type);
    const NodeId owner = owner_of(operand);
    const bool is_shared = graph_[owner].is<Concat>() || graph_[owner].is<Result>();
    if (values_[owner].later_reads == 1 && !is_shared) offer(operand, destination);
  }

  /// A kernel that reads the lengths from memory also needs strides that do not change with them.
  void keep_strides_steady(NodeId id) {
    Planned& value = values_[id];
    if (value.destination) return;
    std::optional<Place> place = plan_.growth.steady_place(graph_, graph_[id].type);
    if (!place) return;
    const TensorType whole{place->type.element, {place->type.shape[0], place->strides[0]}};
    place->buffer = new_place(whole).buffer;
    value.destination = value.steady_place = place;
  }

  void offer(NodeId id, const std::optional<Place>& destination) {
    if (!values_[id].destination) values_[id].destination = destination;
  }

  Layout layout_of_operand(NodeId id, size_t position) const {
    const std::vector<Layout>& layouts = values_[id].choice.operands;
    return position < layouts.size() ? layouts[position] : Layout::any;
  }

  std::vector<Place> parts_of(const Node& concat, Place place) const {
    const int axis = concat.as<Concat>()->axis;
    std::vector<Place> parts;
    for (const NodeId operand : concat.operands) {
      place.type = graph_[operand].type;
      parts.push_back(place);
      place.offset = place.offset + place.strides[axis] * place.type.shape[axis];
    }
    return parts;
  }

  /// Such a reshape needs a copy, unless the attention writes its heads side by side.
  bool merges_heads(const Node& reshape) const {
    const NodeId operand = reshape.operands[0];
    return graph_[operand].is<View>() && graph_[owner_of(operand)].is<Attention>();
  }

  /// Called from the last node to the first.
  void choose(NodeId id) {
    const Node& node = graph_[id];
    std::optional<Place>& destination = values_[id].destination;
    const auto offer_to_operand = [&](const auto& place_before) {
      if (destination) offer(node.operands[0], place_before(graph_[node.operands[0]].type.shape));
    };
    match(
        node.primitive,
        [&](const Concat&) {
          if (!destination) destination = new_place(node.type);
          const std::vector<Place> parts = parts_of(node, *destination);
          for (size_t i = 0; i < parts.size(); ++i) offer(node.operands[i], parts[i]);
        },
        [&](const View& view) {
          offer_to_operand([&](const Shape& shape) { return unviewed(*destination, view, shape); });
        },
        [&](const Reshape&) {
          if (!destination && merges_heads(node)) destination = new_place(node.type);
          offer_to_operand([&](const Shape& shape) { return reshaped(*destination, shape); });
        },
        [](const AnyOf<Input, Stored, Result> auto&) {},
        [&](const Loop& loop) {
          // The body would copy any other layout on every trip.
          for (size_t i = 0; i < node.operands.size(); ++i) {
            const bool is_other = std::cmp_greater_equal(i, loop.state_count + loop.sequence_count);
            values_[id].choice.operands.push_back(is_other ? Layout::contiguous : Layout::any);
          }
        },
        [&](const RunsAsKernel auto&) {
          values_[id].choice = backend_.choose(graph_, id, store_);
          values_[id].objects = store_.take_declared();
          if (const auto follower = values_[id].choice.follower)
            values_[*follower].is_needed = false;
        });
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (layout_of_operand(id, i) != Layout::absorbed) values_[node.operands[i]].is_needed = true;
      if (owner_of(id) == id) ++values_[owner_of(node.operands[i])].later_reads;
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (layout_of_operand(id, i) == Layout::updated) offer_to_update(id, node.operands[i]);
      if (layout_of_operand(id, i) == Layout::any && values_[id].choice.reads_lengths)
        keep_strides_steady(owner_of(node.operands[i]));
    }
  }

  Place emit(NodeId id) {
    const Node& node = graph_[id];
    if (node.is_constant()) return emit_constant(id);
    return match(
        node.primitive, [&](const Stored&) { return emit_constant(id); },
        [&](const Input& input) {
          return port_place(add({Buffer::Kind::input, input.position}), node.type);
        },
        [&](const View& view) {
          return viewed(values_[node.operands[0]].place, view, node.type.shape);
        },
        [&](const Reshape&) { return emit_reshape(id); },
        [&](const Concat&) { return emit_concat(node, values_[id].destination.value()); },
        [&](const Loop& loop) { return emit_loop(id, loop); },
        [&](const Result&) { return values_[id].place; },
        [&](const RunsAsKernel auto&) { return emit_step(id); });
  }

  Place emit_constant(NodeId id) {
    const prepare::Object constant = backend_.constant(graph_, id, store_);
    store_.take_declared();
    return contiguous_place(add({.kind = Buffer::Kind::constant, .constant = constant}),
                            graph_[id].type);
  }

  Place emit_concat(const Node& node, const Place& destination) {
    const std::vector<Place> parts = parts_of(node, destination);
    for (size_t i = 0; i < parts.size(); ++i) move_to(node.operands[i], parts[i]);
    return destination;
  }

  Place result_place(NodeId id) {
    const Planned& value = values_[id];
    const bool fits = value.destination && has_layout(*value.destination, value.choice.result);
    return fits ? *value.destination : new_place(graph_[id].type);
  }

  Place emit_step(NodeId id) {
    const Node& node = graph_[id];
    Planned& value = values_[id];
    Step step{node.name, std::move(value.choice.kernel)};
    step.results = {result_place(id)};
    if (const auto follower = value.choice.follower)
      step.results.push_back(values_[*follower].place = result_place(*follower));
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Layout layout = layout_of_operand(id, i);
      if (layout == Layout::updated) move_to(node.operands[i], step.results[0]);
      if (layout == Layout::extended) {
        Place start = step.results[0];
        start.type = graph_[node.operands[i]].type;
        move_to(node.operands[i], start);
      }
      step.operands.push_back(layout == Layout::updated
                                  ? step.results[0]
                                  : place_with(node.operands[i], layout == Layout::extended
                                                                     ? Layout::absorbed
                                                                     : layout));
    }
    const auto changes = [&](const Size& size) { return plan_.growth.affects(size); };
    const bool has_lengths =
        node.body() != nullptr || std::ranges::any_of(sizes_in(node.primitive), changes);
    const Place result = add(std::move(step), std::move(value.objects), value.choice.reads_lengths);
    if (has_lengths) plan_.growth.first_steady_step = static_cast<int>(plan_.steps.size());
    return result;
  }

  /// Also gives each of the loop's Results its place.
  Place emit_loop(NodeId id, const Loop& loop) {
    const Node& node = graph_[id];
    const std::map<int, NodeId> results = results_of(graph_, id);
    // The body gives the states, and each slice that is read and is not a state already.
    Graph graph = *loop.body;
    graph.outputs.resize(loop.state_count);
    std::map<size_t, NodeId> stacks;
    for (const auto& [position, result] : results) {
      if (position < loop.state_count) continue;
      const NodeId slice = loop.body->outputs[position];
      size_t output = std::ranges::find(graph.outputs, slice) - graph.outputs.begin();
      if (stacks.contains(output)) output = graph.outputs.size();
      if (output == graph.outputs.size()) graph.outputs.push_back(slice);
      stacks[output] = result;
    }
    auto [body, objects] = plan_steps(remove_dead_nodes(std::move(graph)), backend_, store_);

    Step step{node.name};
    Repetition& repetition = step.repetition.emplace(Repetition{nullptr, loop});
    for (size_t i = 0; i < node.operands.size(); ++i)
      step.operands.push_back(place_with(node.operands[i], layout_of_operand(id, i)));
    for (int i = 0; i < std::ssize(body.graph.outputs); ++i) {
      const TensorType& type = body.graph[body.graph.outputs[i]].type;
      const bool is_stacked = repetition.is_stacked.emplace_back(stacks.contains(i));
      const bool is_in_place = !is_stacked && update_in_place(body, i);
      const std::optional<Place> wanted =
          is_stacked ? values_[stacks[i]].destination : std::nullopt;
      const Place rows = wanted && has_layout(*wanted, Layout::contiguous)
                             ? *wanted
                             : new_place(stacked(type, is_stacked    ? loop.trips
                                                       : is_in_place ? 1
                                                                     : 2));
      step.results.push_back(rows);
      if (is_stacked) values_[stacks[i]].place = rows;
      Place last = contiguous_place(rows.buffer, type);
      last.offset = rows.offset + (is_stacked ? (loop.trips - 1) * product(type.shape) : 0);
      if (is_in_place) move_to(node.operands[i], step.operands[i] = last);
      if (i < loop.state_count && results.contains(i)) values_[results.at(i)].place = last;
    }
    repetition.body = std::make_unique<Plan>(std::move(body));
    Objects all;
    for (const Objects& some : objects) all.insert(all.end(), some.begin(), some.end());
    return add(std::move(step), std::move(all));
  }

  Place emit_reshape(NodeId id) {
    const Node& node = graph_[id];
    const NodeId operand = node.operands[0];
    if (auto alias = reshaped(values_[operand].place, node.type.shape)) return *alias;
    // A copy is needed anyway, so it goes straight to where the result is wanted.
    if (const std::optional<Place>& destination = values_[id].destination) {
      if (const auto target = reshaped(*destination, graph_[operand].type.shape)) {
        move_to(operand, *target);
        return *destination;
      }
    }
    return contiguous_place(copy_of(operand).buffer, node.type);
  }

  Place place_with(NodeId id, Layout layout) {
    if (layout == Layout::absorbed) return contiguous_place(Place::no_buffer, graph_[id].type);
    return has_layout(values_[id].place, layout) ? values_[id].place : copy_of(id);
  }

  Place copy_of(NodeId id) {
    std::optional<Place>& copy = values_[id].contiguous_copy;
    if (!copy) {
      copy = new_place(graph_[id].type);
      move_to(id, *copy);
    }
    return *copy;
  }

  void move_to(NodeId id, const Place& target) {
    const Place& source = values_[id].place;
    if (!coincide(source, target))
      add(Step{graph_[id].name, backend_.copy(), {source}, {target}, true});
  }

  /// Notes how a new step depends on the lengths of the growing states.
  void note_lengths(Step& step, bool reads_lengths) {
    Growth& growth = plan_.growth;
    if (growth.states.empty()) return;
    const auto changes = [&](const Size& size) { return growth.affects(size); };
    bool moves = step.repetition.has_value();
    bool lengthens = false;
    for (const std::vector<Place>* places : {&step.operands, &step.results}) {
      for (const Place& place : *places) {
        lengthens = lengthens || std::ranges::any_of(place.type.shape, changes);
        moves = moves || changes(place.offset) ||
                (place.buffer != Place::no_buffer && std::ranges::any_of(place.strides, changes));
      }
    }
    step.is_steady = !moves && !lengthens;
    if (moves || (lengthens && !reads_lengths && !copies_state(step)))
      growth.first_steady_step = step.number + 1;
  }

  /// Whether it is the copy that a state needs only if it does not grow in place.
  bool copies_state(const Step& step) const {
    if (!step.is_copy) return false;
    const Buffer& source = plan_.buffers[step.operands[0].buffer];
    const GrowingState* state =
        source.kind == Buffer::Kind::input ? plan_.growth.with_input(source.position) : nullptr;
    // The outputs' buffers come first.
    return state != nullptr && step.results[0].buffer == state->output;
  }

  /// Returns the place of its result.
  Place add(Step step, Objects objects = {}, bool reads_lengths = false) {
    const int number = step.number = static_cast<int>(plan_.steps.size());
    note_lengths(step, reads_lengths);
    const Place result = step.results[0];
    for (std::vector<Place>* places : {&step.operands, &step.results}) {
      for (Place& place : *places) {
        place.type.element = backend_.stored_type(place.type.element);
        if (place.buffer == Place::no_buffer) continue;
        Buffer& buffer = plan_.buffers[place.buffer];
        if (buffer.first_step < 0) buffer.first_step = number;
        buffer.last_step = number;
        if (buffer.constant) objects.push_back(buffer.constant);
      }
    }
    objects_.push_back(std::move(objects));
    plan_.steps.push_back(std::move(step));
    return result;
  }

  Plan plan_;
  const Graph& graph_;
  const Backend& backend_;
  prepare::Store& store_;
  std::vector<Planned> values_;
  std::vector<Objects> objects_;
};

}  // namespace

PlannedSteps plan_steps(Graph graph, const Backend& backend, prepare::Store& store,
                        int symbol_count) {
  return Planner(std::move(graph), backend, store, symbol_count).build();
}

}  // namespace tenon::plan
