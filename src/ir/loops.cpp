#include "ir/loops.hpp"

#include <algorithm>
#include <map>

#include "ir/stacking.hpp"

namespace tenon::ir {
namespace {

/// Moves the nodes of one trip that depend on its placeholders into a graph of their own.
class BodyExtraction {
 public:
  BodyExtraction(const Size& trips, const Trip& trip)
      : trips_(trips), trip_(trip), outer_(trip.results[0].builder()), body_(outer_.facts()) {}

  Values run() {
    std::vector<NodeId> roots;
    std::ranges::transform(trip_.results, std::back_inserter(roots), &Value::id);
    // Any node may serve as a sequence's placeholder, and what it was made from is then not needed.
    KnownValues given;
    for (const Trip::Argument& sequence : trip_.sequences) given[sequence.placeholder.id()];
    const std::vector<NodeId> nodes = ancestors(outer_.graph(), roots, given);
    for (const Trip::Argument& state : trip_.states) add_input(state);
    for (const Trip::Argument& sequence : trip_.sequences) {
      if (std::ranges::binary_search(nodes, sequence.placeholder.id())) add_input(sequence);
    }
    if (trip_.number && is_read(trip_.number, nodes))
      add_input({trip_.number, outer_.iota(trips_)});
    for (const NodeId id : nodes) {
      if (const Value sequence = as_sequence(id)) add_input({{outer_, id}, sequence});
    }
    const auto states = static_cast<int>(trip_.states.size());
    const int sequences = static_cast<int>(operands_.size()) - states;
    for (const Trip::Argument& other : trip_.others) add_input(other);

    for (const NodeId id : nodes) {
      const Node node = outer_.graph()[id];
      const auto varies = [&](NodeId operand) { return varying_.contains(operand); };
      if (varies(id) || std::ranges::none_of(node.operands, varies)) continue;
      Values operands;
      for (const NodeId operand : node.operands) operands.push_back(inside(operand));
      body_.set_name(node.name);
      varying_[id] = body_.add(node.primitive, operands, node.type);
    }
    Values outputs;
    for (const NodeId id : roots) outputs.push_back(inside(id));
    const Loop loop{std::make_shared<Graph>(body_.finish(outputs)), trips_, states, sequences};
    if (auto whole = states == 0 ? run_on_stacks(outer_, loop, operands_) : std::nullopt)
      return *whole;
    return add_loop(outer_, loop, operands_);
  }

 private:
  void add_input(const Trip::Argument& argument) {
    operands_.push_back(argument.given);
    body_.set_name(argument.placeholder.node().name);
    varying_[argument.placeholder.id()] = body_.input(argument.placeholder.node().type);
  }

  /// A value that does not vary is an operand of the loop. A constant moves into the body, where it
  /// can be packed for the step that reads it.
  Value inside(NodeId id) {
    if (const auto found = varying_.find(id); found != varying_.end()) return found->second;
    const Node& node = outer_.graph()[id];
    if (node.is_constant()) return body_.copy(outer_.graph(), id);
    Value& input = fixed_[id];
    if (!input) {
      operands_.emplace_back(outer_, id);
      body_.set_name(node.name);
      input = body_.input(node.type);
    }
    return input;
  }

  bool is_read(const Value& placeholder, const std::vector<NodeId>& nodes) const {
    const auto reads = [&](NodeId id) {
      return std::ranges::count(outer_.graph()[id].operands, placeholder.id()) > 0 &&
             !is_slice_of_trip(id);
    };
    return std::ranges::any_of(nodes, reads) ||
           std::ranges::count(trip_.results, placeholder.id(), &Value::id) > 0;
  }

  bool depends_on_trip(NodeId id) const {
    const std::vector<NodeId> under = ancestors(outer_.graph(), {&id, 1});
    const auto is_under = [&](const Trip::Argument& argument) {
      return std::ranges::binary_search(under, argument.placeholder.id());
    };
    return std::ranges::any_of(trip_.states, is_under) ||
           std::ranges::any_of(trip_.sequences, is_under) || is_under({trip_.number});
  }

  /// Whether the node is x[trip], for an x that is the same on every trip and long enough.
  bool is_slice_of_trip(NodeId id) const {
    const Node& node = outer_.graph()[id];
    if (!trip_.number || !node.is<Gather>() || node.operands[1] != trip_.number.id()) return false;
    const Size length = outer_.graph()[node.operands[0]].type.shape[node.as<Gather>()->axis];
    return outer_.facts().is_known(at_most(trips_, length)) && !depends_on_trip(node.operands[0]);
  }

  Value as_sequence(NodeId id) {
    if (!is_slice_of_trip(id)) return {};
    const Value picked(outer_, id);
    const int axis = picked.node().as<Gather>()->axis;
    return move_axis(slice(picked.operand(0), axis, 0, trips_), axis, 0);
  }

  const Size& trips_;
  const Trip& trip_;
  Builder& outer_;
  Builder body_;
  Values operands_;
  std::map<NodeId, Value> varying_;
  std::map<NodeId, Value> fixed_;
};

}  // namespace

Values add_loop(Builder& builder, const Loop& loop, const Values& operands) {
  const Value whole = builder.add(loop, operands, {ElementType::boolean, {0}});
  Values results;
  for (int i = 0; i < std::ssize(loop.body->outputs); ++i)
    results.push_back(builder.add(Result{i}, {whole}, type_of_result(loop, i)));
  return results;
}

TensorType stacked(TensorType type, const Size& count) {
  type.shape.insert(type.shape.begin(), count);
  return type;
}

TensorType type_of_result(const Loop& loop, int position) {
  const TensorType& own = (*loop.body)[loop.body->outputs[position]].type;
  return position < loop.state_count ? own : stacked(own, loop.trips);
}

Value Trip::add_state(const Value& initial) {
  states.push_back({initial.builder().placeholder(initial.node().type), initial});
  return states.back().placeholder;
}

Value Trip::add_sequence(const Value& sequence) {
  const Shape shape = sequence.shape();
  sequences.push_back(
      {sequence.builder().placeholder({sequence.type(), {shape.begin() + 1, shape.end()}}),
       sequence});
  return sequences.back().placeholder;
}

Values repeat(const Size& trips, const Trip& trip) {
  return trip.results.empty() ? Values() : BodyExtraction(trips, trip).run();
}

Value recur(const Value& initial, const Values& sequences,
            const std::function<Value(const Values&)>& step) {
  const Size steps = sequences[0].size(0);
  const auto next_state = [&](const Values& arguments) {
    return with_shape(step(arguments), initial.shape());
  };
  if (steps.is_constant() && steps != 0 && steps.constant_term() <= most_unrolled_trips) {
    Values states;
    Value state = initial;
    for (int64_t t = 0; t < steps.constant_term(); ++t) {
      Values arguments{state};
      for (const Value& sequence : sequences) arguments.push_back(element(sequence, 0, t));
      state = next_state(arguments);
      states.push_back(unsqueeze(state, 0));
    }
    return concat(states, 0);
  }

  Trip trip;
  Values arguments{trip.add_state(initial)};
  for (const Value& sequence : sequences) {
    Shape shape = sequence.shape();
    shape[0] = steps;
    arguments.push_back(trip.add_sequence(with_shape(sequence, shape)));
  }
  trip.results.assign(2, next_state(arguments));
  return repeat(steps, trip)[1];
}

}  // namespace tenon::ir
