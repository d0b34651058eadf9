#include "plan/plan.hpp"

#include "ir/printer.hpp"
#include "sample/independence.hpp"

namespace tenon::plan {
namespace {

using namespace ir;
using Objects = std::vector<prepare::Object>;

template <class T>
concept RunsAsKernel = AnyComputation<T> || AnyComposite<T> || AnyOf<T, Sizes, Iota>;

/// A view or a reshape is only a new place in its operand's storage. A value that ends up in a
/// concatenation or an output is written there directly, if its kernel can.
class Planner {
 public:
  Planner(Graph graph, const Backend& backend, prepare::Store& store)
      : plan_{std::move(graph)},
        graph_(plan_.graph),
        backend_(backend),
        store_(store),
        values_(graph_.nodes.size()) {}

  /// The prepared weights that each step of the built plan reads.
  const std::vector<Objects>& objects() const { return objects_; }

  Plan build() {
    std::vector<Place> outputs;
    for (const NodeId output : graph_.outputs) {
      const int buffer = add({Buffer::Kind::output, static_cast<int>(outputs.size())});
      outputs.push_back(contiguous_place(buffer, graph_[output].type));
      values_[output].is_needed = true;
      offer(output, outputs.back());
    }
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (values_[id].is_needed && !graph_[id].is_constant()) choose(id);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (values_[id].is_needed) values_[id].place = emit(id);
    }
    for (size_t i = 0; i < outputs.size(); ++i) move_to(graph_.outputs[i], outputs[i]);
    plan_.copy = backend_.copy();
    return std::move(plan_);
  }

 private:
  struct Planned {
    bool is_needed = false;
    Choice choice;
    Objects objects;  ///< The prepared weights that its kernel declared.
    std::optional<Place> destination;
    Place place;
    std::optional<Place> contiguous_copy;
  };

  int add(Buffer buffer) {
    plan_.buffers.push_back(std::move(buffer));
    return static_cast<int>(plan_.buffers.size()) - 1;
  }

  Place new_place(const TensorType& type) {
    const auto width = static_cast<int64_t>(byte_width(backend_.stored_type(type.element)));
    const Size bytes = product(type.shape) * width;
    return contiguous_place(add({.kind = Buffer::Kind::arena, .bytes = bytes}), type);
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
          offer_to_operand([&](const Shape& shape) { return reshaped(*destination, shape); });
        },
        [](const AnyOf<Input, Stored, Loop> auto&) {},
        [&](const RunsAsKernel auto&) {
          values_[id].choice = backend_.choose(graph_, id, store_);
          values_[id].objects = store_.take_declared();
        });
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (layout_of_operand(id, i) != Layout::absorbed) values_[node.operands[i]].is_needed = true;
    }
  }

  Place emit(NodeId id) {
    const Node& node = graph_[id];
    if (node.is_constant()) return emit_constant(id);
    return match(
        node.primitive, [&](const Stored&) { return emit_constant(id); },
        [&](const Input& input) {
          return contiguous_place(add({Buffer::Kind::input, input.position}), node.type);
        },
        [&](const View& view) {
          return viewed(values_[node.operands[0]].place, view, node.type.shape);
        },
        [&](const Reshape&) { return emit_reshape(id); },
        [&](const Concat&) { return emit_concat(node, values_[id].destination.value()); },
        [&](const Loop&) { return emit_step(id); },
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

  Place emit_step(NodeId id) {
    const Node& node = graph_[id];
    Planned& value = values_[id];
    Step step{node.name, std::move(value.choice.kernel)};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      step.operands.push_back(place_with(node.operands[i], layout_of_operand(id, i)));
    }
    if (const auto* loop = node.as<Loop>()) {
      Planner body(*loop->body, backend_, store_);
      step.body = std::make_unique<Plan>(body.build());
      for (const Objects& objects : body.objects())
        value.objects.insert(value.objects.end(), objects.begin(), objects.end());
      step.sequence_count = loop->sequence_count;
    }
    const bool fits = value.destination && has_layout(*value.destination, value.choice.result);
    step.results = {fits ? *value.destination : new_place(node.type)};
    return add(std::move(step), std::move(value.objects));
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
    if (!coincide(source, target)) add(Step{graph_[id].name, backend_.copy(), {source}, {target}});
  }

  /// Returns the place of its result.
  Place add(Step step, Objects objects = {}) {
    const int number = static_cast<int>(plan_.steps.size());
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

std::optional<Slicing> find_slicing(const Graph& graph) {
  const sample::Independence proof = sample::prove_independence(graph);
  const std::optional<int> symbol = proof.samples.as_symbol();
  if (!symbol || !proof.obstacles.empty()) return std::nullopt;
  Slicing slicing{*symbol};
  for (const NodeId id : graph.inputs) slicing.input_axes.push_back(proof.axes[id].axis);
  for (const NodeId id : graph.outputs) {
    if (graph[id].type.shape[proof.axes[id].axis] != proof.samples) return std::nullopt;
    slicing.output_axes.push_back(proof.axes[id].axis);
  }
  return slicing;
}

Plan build_plan(const Graph& graph, Optimiser optimise, const Backend& backend,
                prepare::Store& store) {
  if (std::optional<WholeGraph> whole = backend.compile_whole(graph, optimise, store)) {
    const Objects objects = store.take_declared();
    return {
        .graph = std::move(whole->graph),
        .whole = std::move(whole->kernel),
        .whole_weights = objects.empty() ? nullptr : store.add_step("the whole graph", objects)};
  }
  Planner planner(optimise(backend.target()), backend, store);
  Plan plan = planner.build();
  for (size_t i = 0; i < plan.steps.size(); ++i)
    plan.steps[i].weights = store.add_step(plan.steps[i].name, planner.objects()[i]);
  return plan;
}

std::string text_of(const Kernel& kernel) {
  const std::string settings = kernel.settings();
  return settings.empty() ? kernel.name() : formatted("{} ({})", kernel.name(), settings);
}

}  // namespace

Plan make_plan(const Graph& graph, Optimiser optimise, const Backend& backend,
               prepare::Store& store) {
  Plan plan;
  auto plan_weights = store.plan([&] { plan = build_plan(graph, optimise, backend, store); });
  plan.plan_weights = std::move(plan_weights);
  plan.weights_move = store.may_evict();
  plan.slicing = find_slicing(plan.graph);
  return plan;
}

std::vector<std::string> describe(const Plan& plan) {
  if (plan.whole) return {text_of(*plan.whole)};
  std::vector<std::string> lines;
  for (const Step& step : plan.steps) {
    lines.push_back(formatted("{} -> {}  {}", step.body ? "loop" : text_of(*step.kernel),
                              step.results[0].type, printable(step.name)));
    if (!step.body) continue;
    for (const std::string& line : describe(*step.body)) lines.push_back("  " + line);
  }
  return lines;
}

}  // namespace tenon::plan
