#include "derive/steps.hpp"

#include <algorithm>

#include "derive/forward.hpp"
#include "derive/jacobian.hpp"
#include "derive/loop_states.hpp"
#include "derive/reverse.hpp"
#include "passes/pipeline.hpp"

namespace tenon::derive {
namespace {

/// Widens 16-bit floats, and finds the activations and composites that have rules of their own.
Graph recognised(const Graph& graph, Facts& facts, const std::vector<std::string>& disabled) {
  const std::span<const passes::Pass> all = passes::all_passes();
  const auto last = std::ranges::find(all, &passes::recognise_composites, &passes::Pass::run);
  std::vector<passes::Pass> early(all.begin(), last + 1);
  // The adjoint of a layer that was moved to the nodes is on the nodes too.
  early.push_back(*std::ranges::find(all, &passes::multiply_before_gathering, &passes::Pass::run));
  const Graph found =
      passes::Pipeline(graph, facts, disabled, nullptr, early).result_for({.has_regions = true});
  // A slope may read any value inside a fused Map, and should not compute it a second time.
  return passes::rewrite(found, facts, [](const passes::Site& site) {
    const auto* map = site.node.as<Map>();
    if (map == nullptr || site.operands.empty()) return Value();
    return broadcast_to(one_function_at_a_time(map->expression, site.operands),
                        site.node.type.shape);
  });
}

class StepBuilder {
 public:
  StepBuilder(NamedGraph model, Facts& facts) : model_(std::move(model)), builder_(facts) {
    const Graph graph = with_recorded_states(model_.graph, facts);
    for (const NodeId id : graph.inputs) {
      builder_.set_name(graph[id].name);
      inputs_.push_back(builder_.input(graph[id].type));
    }
    outputs_ = builder_.add_inline(graph, inputs_);
  }

  NamedGraph apply(const Step& step) {
    for (const std::string& name : step.names) {
      const auto position = std::ranges::find(model_.inputs, name) - model_.inputs.begin();
      x_.push_back(inputs_.at(position));
      if (!is_float(x_.back().type()) && step.kind != Step::Kind::packed_jacobian)
        fail_input("{} holds {}, and only floats have derivatives", in_quotes(name),
                   x_.back().type());
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!is_float(outputs_[i].type())) continue;
      y_.push_back(outputs_[i]);
      y_names_.push_back(model_.outputs[i]);
    }
    switch (step.kind) {
      case Step::Kind::gradient:
        add_gradients(step.names);
        break;
      case Step::Kind::adjoint:
        add_adjoints(step.names);
        break;
      case Step::Kind::tangent:
        add_tangents(step.names);
        break;
      case Step::Kind::jacobian:
        add_jacobians(step.names);
        break;
      case Step::Kind::packed_jacobian:
        add_packed_jacobian(step.outputs);
    }
    model_.graph = without_unread_stacks(builder_.finish(outputs_), builder_.facts());
    return std::move(model_);
  }

 private:
  Value add_input(const std::string& name, const Value& like) {
    model_.inputs.push_back(name);
    builder_.set_name(name);
    return builder_.input(like.node().type);
  }

  void add_output(const std::string& name, const Value& value) {
    model_.outputs.push_back(name);
    outputs_.push_back(value);
  }

  void add_gradients(const std::vector<std::string>& names) {
    const Value y = outputs_[0];
    const Value ones = broadcast_to(builder_.literal(1, y.type()), y.shape());
    const Values found = adjoints_of(x_, {y}, {ones});
    for (size_t i = 0; i < x_.size(); ++i)
      add_output(gradient_name(names[i]), or_zeros(found[i], x_[i]));
  }

  void add_adjoints(const std::vector<std::string>& names) {
    Values seeds;
    for (size_t i = 0; i < y_.size(); ++i)
      seeds.push_back(add_input(adjoint_name(y_names_[i]), y_[i]));
    const Values found = adjoints_of(x_, y_, seeds);
    for (size_t i = 0; i < x_.size(); ++i)
      add_output(adjoint_name(names[i]), or_zeros(found[i], x_[i]));
  }

  void add_tangents(const std::vector<std::string>& names) {
    Values seeds;
    for (size_t i = 0; i < x_.size(); ++i)
      seeds.push_back(add_input(tangent_name(names[i]), x_[i]));
    outputs_ = with_tangents(outputs_, y_, x_, seeds);
    for (const std::string& name : y_names_) model_.outputs.push_back(tangent_name(name));
  }

  void add_jacobians(const std::vector<std::string>& names) {
    const std::vector<Values> found = jacobians(y_, x_);
    for (size_t i = 0; i < y_.size(); ++i) {
      for (size_t j = 0; j < x_.size(); ++j)
        add_output(jacobian_name(y_names_[i], names[j]), found[i][j]);
    }
  }

  void add_packed_jacobian(const std::vector<std::string>& names) {
    Values rows;
    for (const std::string& name : names)
      rows.push_back(outputs_.at(std::ranges::find(model_.outputs, name) - model_.outputs.begin()));
    add_output("", packed_jacobian(rows, x_));
  }

  NamedGraph model_;
  Builder builder_;
  Values inputs_;
  Values outputs_;
  Values x_;  // The inputs that the step names.
  Values y_;  // The outputs that hold floats.
  std::vector<std::string> y_names_;
};

}  // namespace

NamedGraph apply_steps(NamedGraph model, const std::vector<Step>& steps, Facts& facts,
                       const std::vector<std::string>& disabled_passes) {
  model.graph = recognised(model.graph, facts, disabled_passes);
  for (const Step& step : steps) model = StepBuilder(std::move(model), facts).apply(step);
  return model;
}

}  // namespace tenon::derive
