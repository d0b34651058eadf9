#include "derive/loop_states.hpp"

#include <algorithm>
#include <set>

namespace tenon::derive {
namespace {

using passes::Site;

// Each level of shorter loops costs one more forward pass, and divides the memory by this much.
constexpr int64_t trips_a_block = 64;
constexpr int64_t most_recorded_trips = 256;
// Up to that many trips have their products stored too, if those are at most this many times as
// large as the states. A GRU's are six times as large.
constexpr double most_recorded_products = 8;

bool has_loops(const Graph& graph) { return std::ranges::any_of(graph.nodes, &Node::is<Loop>); }

/// `replace` gives all the results of a loop, or none to keep it.
Graph replace_loops(const Graph& graph, Facts& facts,
                    FunctionRef<Values(const Site&, const Loop&)> replace) {
  if (!has_loops(graph)) return graph;
  std::map<NodeId, Values> replaced;
  return passes::rewrite(graph, facts, [&](const Site& site) {
    if (const auto* loop = site.node.as<Loop>()) replaced[site.id()] = replace(site, *loop);
    const auto* result = site.node.as<Result>();
    if (result == nullptr || replaced[site.node.operands[0]].empty()) return Value();
    return replaced[site.node.operands[0]][result->position];
  });
}

/// A symbolic size counts as a usual batch.
double elements_in(const Graph& graph, std::span<const NodeId> ids) {
  double total = 0;
  for (const NodeId id : ids) {
    double count = 1;
    for (const Size& size : graph[id].type.shape)
      count *= size.is_constant() ? static_cast<double>(size.constant_term()) : 100;
    total += count;
  }
  return total;
}

/// Whether its states would take much more memory than its sequences and its stacks already do.
bool is_too_long(const Loop& loop, Facts& facts) {
  const Graph& body = *loop.body;
  const std::span inputs(body.inputs);
  const double held = elements_in(body, inputs.subspan(loop.state_count, loop.sequence_count)) +
                      elements_in(body, std::span(body.outputs).subspan(loop.state_count));
  return elements_in(body, inputs.first(loop.state_count)) > 4 * held &&
         facts.decide(less(most_recorded_trips, loop.trips), false);
}

Values in_blocks(Builder& builder, const Loop& loop, const Values& operands) {
  const Size blocks = floor_divide(loop.trips - 1, trips_a_block);
  Loop part = loop;
  part.trips = trips_a_block;
  const Size whole_blocks = blocks * trips_a_block;
  Trip block;
  Values arguments = operands;
  Values rest = operands;
  for (int i = 0; i < loop.state_count; ++i) arguments[i] = block.add_state(operands[i]);
  for (int i = loop.state_count; loop.is_sequence(i); ++i) {
    const Value first = slice(operands[i], 0, 0, whole_blocks);
    arguments[i] = block.add_sequence(unflatten(first, 0, {blocks, trips_a_block}));
    rest[i] = slice(operands[i], 0, whole_blocks, loop.trips - whole_blocks);
  }
  block.results = add_loop(builder, part, arguments);
  const Values first = repeat(blocks, block);

  std::copy_n(first.begin(), loop.state_count, rest.begin());
  part.trips = loop.trips - whole_blocks;
  Values results = add_loop(builder, part, rest);
  for (size_t i = loop.state_count; i < results.size(); ++i)
    results[i] = concat({flatten(first[i], 0, 2), results[i]}, 0);
  return results;
}

std::vector<NodeId> products_to_record(const Loop& loop, Facts& facts) {
  const Graph& body = *loop.body;
  const std::span stacked = std::span(body.outputs).subspan(loop.state_count);
  std::vector<NodeId> products;
  for (NodeId id = 0; id < body.size(); ++id) {
    if (body[id].is<MatMul>() && !body[id].is_constant() && std::ranges::count(stacked, id) == 0)
      products.push_back(id);
  }
  const double states = elements_in(body, std::span(body.inputs).first(loop.state_count));
  const bool fits = !products.empty() &&
                    elements_in(body, products) <= most_recorded_products * states &&
                    !facts.decide(less(most_recorded_trips, loop.trips), false);
  return fits ? products : std::vector<NodeId>();
}

Loop recording(Loop loop, const std::vector<NodeId>& products = {}) {
  Graph body = *loop.body;
  std::ranges::copy(products, std::back_inserter(body.outputs));
  body.outputs.insert(body.outputs.end(), body.inputs.begin(),
                      body.inputs.begin() + loop.state_count);
  loop.body = std::make_shared<Graph>(std::move(body));
  return loop;
}

bool records(const Loop& loop) {
  const Graph& body = *loop.body;
  return std::ssize(body.outputs) >= int64_t{2} * loop.state_count &&
         std::equal(body.outputs.end() - loop.state_count, body.outputs.end(), body.inputs.begin());
}

}  // namespace

Graph with_recorded_states(const Graph& graph, Facts& facts) {
  const auto is_long = [&](const Node& node) {
    return node.is<Loop>() && is_too_long(*node.as<Loop>(), facts);
  };
  Graph result = graph;
  while (std::ranges::any_of(result.nodes, is_long)) {
    result = replace_loops(result, facts, [&](const Site& site, const Loop& loop) {
      return is_long(site.node) ? in_blocks(site.builder, loop, site.operands) : Values();
    });
  }
  return replace_loops(result, facts, [&](const Site& site, const Loop& loop) {
    return add_loop(site.builder, recording(loop, products_to_record(loop, facts)), site.operands);
  });
}

Values recorded_states(const Value& whole) {
  const Loop loop = *whole.node().as<Loop>();
  const Values all =
      add_loop(whole.builder(), records(loop) ? loop : recording(loop), operands_of(whole));
  return {all.end() - loop.state_count, all.end()};
}

Graph without_unread_stacks(const Graph& graph, Facts& facts) {
  return replace_loops(graph, facts, [&](const Site& site, Loop loop) {
    const std::map<int, NodeId> read = results_of(graph, site.id());
    const std::vector<NodeId> outputs = loop.body->outputs;
    std::vector<int> kept = axis_range(0, static_cast<int>(outputs.size()));
    std::erase_if(kept, [&](int i) { return i >= loop.state_count && !read.contains(i); });
    Graph body = *loop.body;
    body.outputs.clear();
    for (const int i : kept) body.outputs.push_back(outputs[i]);
    loop.body = std::make_shared<Graph>(without_unread_stacks(remove_dead_nodes(body), facts));
    const Values fewer = add_loop(site.builder, loop, site.operands);
    Values results(outputs.size());
    for (size_t i = 0; i < kept.size(); ++i) results[kept[i]] = fewer[i];
    return results;
  });
}

Value states_before(const Value& initial, const Value& after) {
  const Value all = concat({unsqueeze(initial, 0), after}, 0);
  return slice(all, 0, 0, after.size(0));
}

void hoist_work_on_sequences(const Size& trips, Trip& trip) {
  if (trip.results.empty() || !trips.is_constant()) return;
  Builder& builder = trip.results[0].builder();
  enum Source { fixed, sequences, states };
  std::map<NodeId, Source> sources;
  KnownValues read;
  for (const Trip::Argument& given : trip.sequences) {
    sources[given.placeholder.id()] = sequences;
    read[given.placeholder.id()];
  }
  for (const Trip::Argument& given : trip.states) sources[given.placeholder.id()] = states;
  for (const Trip::Argument& given : trip.others) sources[given.placeholder.id()] = states;
  std::vector<NodeId> roots;
  std::ranges::transform(trip.results, std::back_inserter(roots), &Value::id);

  std::set<NodeId> hoisted;
  bool multiplies = false;
  for (const NodeId id : ancestors(builder.graph(), roots, read)) {
    if (read.contains(id)) continue;
    const Node& node = builder.graph()[id];
    Source& source = sources[id];
    for (const NodeId operand : node.operands) source = std::max(source, sources[operand]);
    multiplies = multiplies || (source == sequences && node.is<MatMul>());
    for (const NodeId operand : node.operands) {
      if (source == states && sources[operand] == sequences && !read.contains(operand))
        hoisted.insert(operand);
    }
  }
  // Elementwise work is quicker where it is, while its operands are in the cache.
  if (!multiplies || hoisted.empty()) return;
  Trip early{.sequences = trip.sequences};
  for (const NodeId id : hoisted) early.results.emplace_back(builder, id);
  const Values stacks = repeat(trips, early);
  if (std::ranges::any_of(stacks, [](const Value& stack) { return stack.node().is<Result>(); }))
    return;
  for (size_t i = 0; i < stacks.size(); ++i)
    trip.sequences.push_back({early.results[i], stacks[i]});
}

}  // namespace tenon::derive
