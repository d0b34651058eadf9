#include "generate/one_sample.hpp"

#include <algorithm>

#include "ir/loops.hpp"
#include "sample/lowering.hpp"

namespace tenon::generate {
namespace {

using ir::Value;
using ir::Values;

class SampleBuilder {
 public:
  OneSample build(const derive::NamedGraph& whole, const sample::Independence& proof) {
    const ir::Graph& graph = whole.graph;
    result_.model = {{}, whole.inputs, whole.outputs};
    Values inputs;
    for (const ir::NodeId id : graph.inputs) {
      builder_.set_name(graph[id].name);
      inputs.push_back(builder_.input(type_of(graph, proof, id)));
    }
    result_.model.graph = builder_.finish(add(graph, proof, inputs));
    return std::move(result_);
  }

 private:
  static ir::TensorType type_of(const ir::Graph& graph, const sample::Independence& proof,
                                ir::NodeId id) {
    return {graph[id].type.element, ir::shape_of(proof.sample_shape(graph, id))};
  }

  Value constant(const ir::Graph& graph, ir::NodeId id, bool is_table) {
    const ir::Node& node = graph[id];
    const int64_t count = product(node.type.shape).constant_term();
    if (node.is<ir::View>() && !is_table &&
        count > product(graph[node.operands[0]].type.shape).constant_term())
      return builder_.add(node.primitive, {constant(graph, node.operands[0], false)}, node.type);
    const auto is_stored = [&](ir::NodeId under) { return graph[under].is<ir::Stored>(); };
    if (count == 1 && !is_table && std::ranges::none_of(ancestors(graph, {&id, 1}), is_stored))
      return builder_.copy(graph, id);
    const std::string name = name_of_weight(node);
    if (result_.weights.try_emplace(name, OneSample::Weight{&graph, id}).second) {
      result_.model.inputs.push_back(name);
      builder_.set_name(sample::name_of_parameter(graph, id));
      weights_[name] = builder_.input(node.type);
    }
    return weights_[name];
  }

  Values add_loop(const ir::Node& node, const sample::Independence& proof, Values operands) {
    const ir::Loop& loop = *node.as<ir::Loop>();
    ir::Trip trip;
    for (int i = 0; i < loop.state_count + loop.sequence_count; ++i)
      operands[i] =
          i < loop.state_count ? trip.add_state(operands[i]) : trip.add_sequence(operands[i]);
    trip.results = add(*loop.body, prove_body(proof, node), operands);
    builder_.set_name(node.name);
    return repeat(loop.trips, trip);
  }

  Values add(const ir::Graph& graph, const sample::Independence& proof, const Values& inputs) {
    std::map<ir::NodeId, Values> results;
    const auto value_of = [&](ir::NodeId id, bool is_table) {
      return graph[id].is_constant() ? constant(graph, id, is_table) : results[id][0];
    };
    for (ir::NodeId id = 0; id < graph.size(); ++id) {
      const ir::Node& node = graph[id];
      if (const auto* input = node.as<ir::Input>()) {
        results[id] = {inputs[input->position]};
      } else if (const auto* result = node.as<ir::Result>()) {
        results[id] = {results[node.operands[0]][result->position]};
      } else if (!node.is_constant()) {
        Values operands;
        for (const ir::NodeId operand : node.operands)
          operands.push_back(value_of(operand, node.is<ir::Forest>()));
        builder_.set_name(node.name);
        results[id] =
            node.is<ir::Loop>()
                ? add_loop(node, proof, operands)
                : Values{builder_.add(node.primitive, operands, type_of(graph, proof, id))};
      }
    }
    Values outputs;
    for (const ir::NodeId id : graph.outputs) outputs.push_back(value_of(id, false));
    return outputs;
  }

  ir::Facts facts_;
  ir::Builder builder_{facts_};
  OneSample result_;
  std::map<std::string, Value> weights_;
};

}  // namespace

std::vector<bool> OneSample::flag_weights() const {
  std::vector<bool> flags;
  flags.reserve(model.inputs.size());
  for (const std::string& name : model.inputs) flags.push_back(weights.contains(name));
  return flags;
}

OneSample take_one_sample(const derive::NamedGraph& graph, const sample::Independence& proof) {
  return SampleBuilder().build(graph, proof);
}

std::string name_of_weight(const ir::Node& constant) { return to_string(constant.digest); }

}  // namespace tenon::generate
