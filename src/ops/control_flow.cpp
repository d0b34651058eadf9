// If, Loop and Scan. Trips that can be counted in advance are unrolled, or become an ir::Loop.
// Others run from the host.
#include "base/limits.hpp"
#include "ir/size_folding.hpp"
#include "ops/counted_loops.hpp"
#include "ops/table.hpp"
#include "tensor/strided.hpp"

namespace tenon::ops {
namespace {

// For a body that needs its trip's number as a size, or whose states change shape.
constexpr int64_t most_trips_unrolled_at_need = 1024;

Results if_operator(Node& node) {
  const auto branch = [&](const char* name) {
    return node.has_attribute(name) ? &node.graph(name) : nullptr;
  };
  return Branch{node.input(0), branch("then_branch"), branch("else_branch")};
}

/// An output that takes one slice from each trip.
struct Collected {
  const onnx::ValueInfo* declared;
  int64_t axis = 0;
  bool is_reversed = false;

  Value stack(Values slices) const {
    if (is_reversed) std::ranges::reverse(slices);
    const int position = normalise_axis(axis, slices[0].rank() + 1);
    for (Value& slice : slices) slice = unsqueeze(slice, position);
    return concat(slices, position);
  }

  /// For slices that are stacked along their first axis already.
  Value arrange(const Value& slices) const {
    return move_axis(is_reversed ? reverse(slices, 0) : slices, 0,
                     normalise_axis(axis, slices.rank()));
  }

  Tensor stack(const Tensors& slices) const {
    // After zero trips there is no slice, so the body's declaration gives the type and the shape.
    ElementType type = is_supported(declared->type) ? declared->type : ElementType::float32;
    Dims inner;
    for (const auto& [size, name] : declared->shape.value_or(std::vector<onnx::Dimension>()))
      inner.push_back(size.value_or(0));
    if (!slices.empty()) std::tie(type, inner) = std::pair(slices[0].type(), slices[0].shape());

    const int position = normalise_axis(axis, static_cast<int>(inner.size()) + 1);
    const int64_t count = std::ssize(slices);
    Dims shape = inner;
    shape.push_back(count);
    std::rotate(shape.begin() + position, shape.end() - 1, shape.end());
    Tensor result(type, shape);
    for (int64_t i = 0; i < count; ++i) {
      const Tensor& slice = slices[is_reversed ? count - 1 - i : i];
      if (slice.type() != type || slice.shape() != inner) {
        fail_invalid("its trips give {} as {}{} and as {}{}", in_quotes(declared->name), type,
                     inner, slice.type(), slice.shape());
      }
      const TensorView place = narrowed(result.view(), position, i, 1);
      copy_elements(slice, {place.data, type, inner, without_axis(place.strides, position)});
    }
    return result;
  }
};

/// The states that pass from trip to trip, and the output slices collected so far. They are Values
/// when unrolling and Tensors when running.
template <class Item>
class Trips {
 public:
  Trips(std::vector<Item> states, std::vector<Collected> outputs)
      : states_(std::move(states)), outputs_(std::move(outputs)), slices_(outputs_.size()) {}

  const std::vector<Item>& states() const { return states_; }

  /// The body's results: the next states, and then a slice for each output.
  void record(const std::vector<Item>& results) {
    std::copy_n(results.begin(), states_.size(), states_.begin());
    for (size_t i = 0; i < slices_.size(); ++i) slices_[i].push_back(results[states_.size() + i]);
  }

  /// The states from `first` on, and then the outputs.
  std::vector<Item> finish(int first = 0) const {
    std::vector<Item> results(states_.begin() + first, states_.end());
    for (size_t i = 0; i < slices_.size(); ++i) results.push_back(outputs_[i].stack(slices_[i]));
    return results;
  }

 private:
  std::vector<Item> states_;
  std::vector<Collected> outputs_;
  std::vector<std::vector<Item>> slices_;
};

Tensors copies_of(std::span<const TensorView> views) {
  Tensors tensors;
  for (const TensorView& view : views) tensors.push_back(Tensor::copy_of(view));
  return tensors;
}

/// Checks how many values the body takes and gives, and returns the outputs after its states.
std::vector<Collected> collected_by(const onnx::Graph& body, int64_t inputs, int64_t states) {
  if (std::ssize(body.inputs) != inputs || std::ssize(body.outputs) < states) {
    fail_invalid("its body has {} inputs and {} outputs, but needs {} and at least {}",
                 body.inputs.size(), body.outputs.size(), inputs, states);
  }
  std::vector<Collected> outputs;
  for (size_t i = states; i < body.outputs.size(); ++i) outputs.push_back({&body.outputs[i]});
  return outputs;
}

// Loop. Its condition is carried as the first state.

/// Exporters declare the trip number and the condition as scalars or as vectors of one element.
Dims single_shape(const onnx::ValueInfo& declared) {
  return Dims::filled(declared.shape && declared.shape->size() == 1 ? 1 : 0, 1);
}

int64_t only_integer(const TensorView& tensor, const char* role) {
  if (tensor.size() != 1 || is_float(tensor.type))
    fail_invalid("its {} is {}{}, not one integer", role, tensor.type, tensor.shape);
  return load(tensor, 0).integer();
}

std::optional<Values> unroll_loop(const Node& node, const onnx::Graph& body, Trips<Value> trips,
                                  int64_t longest) {
  const auto limit = node.has_input(0) ? known_number(node.input(0)) : INT64_MAX;
  const int64_t most_trips = std::min(longest, node.limits().loop_trips);
  for (int64_t trip = 0; limit && trip <= most_trips; ++trip) {
    const auto goes_on = trip < *limit ? known_number(trips.states()[0]) : 0;
    if (!goes_on) break;
    if (*goes_on == 0) return trip > 0 ? std::optional(trips.finish(1)) : std::nullopt;
    Values arguments{reshape(node.builder().size(trip), shape_of(single_shape(body.inputs[0])))};
    arguments.insert(arguments.end(), trips.states().begin(), trips.states().end());
    const auto results = node.driver().lower_in_place(body, arguments);
    if (!results) break;
    trips.record(*results);
  }
  return std::nullopt;
}

/// Whether the body returns its condition unchanged, so that only the trip count can end the loop.
bool keeps_condition(const onnx::Graph& body) {
  const std::string& given = body.inputs[1].name;
  const std::string& next = body.outputs[0].name;
  return next == given || std::ranges::any_of(body.nodes, [&](const onnx::Node& node) {
           return node.op_type == "Identity" && node.domain.empty() &&
                  node.inputs == std::vector{given} && node.outputs == std::vector{next};
         });
}

/// `states` start with the condition, which is left out of the results.
std::optional<Values> lower_counted_loop(const Node& node, const onnx::Graph& body,
                                         const Values& states) {
  if (known_number(states[0]).value_or(0) == 0) return std::nullopt;
  const bool is_counted = node.has_input(0) && keeps_condition(body);
  std::optional<Size> limit;
  if (is_counted) {
    limit = node.size(0);
  } else if (node.has_input(0)) {
    const auto sizes = as_sizes(node.input(0));
    if (!sizes || sizes->size() != 1) return std::nullopt;
    limit = sizes->front();
  }
  const auto results = lower_loop(node, limit, states, [&](const Value& number, Values arguments) {
    arguments.insert(arguments.begin(), reshape(number, shape_of(single_shape(body.inputs[0]))));
    return node.driver().lower_in_place(body, arguments);
  });
  return results ? std::optional(Values(results->begin() + 1, results->end())) : std::nullopt;
}

/// For a derivative: the loop, once the host has run it and found the number of its trips.
Values lower_again(const Node& node, const onnx::Graph& body, Values states,
                   const std::vector<Collected>& outputs, const Size& count) {
  const Value holds = states[0] =
      reshape(node.builder().size(1, ElementType::boolean), states[0].shape());
  const auto lower_trip = [&](const Value& number, Values arguments) {
    arguments.insert(arguments.begin(), reshape(number, shape_of(single_shape(body.inputs[0]))));
    std::optional<Values> results = node.driver().lower_in_place(body, arguments);
    if (results) results->front() = holds;
    return results;
  };
  if (const auto results = lower_loop(node, count, states, lower_trip))
    return {results->begin() + 1, results->end()};
  const int64_t made = node.facts().specialise(count);
  Trips<Value> trips(states, outputs);
  // With no trips, one is lowered for the shapes of its slices.
  for (int64_t trip = 0; trip < std::max<int64_t>(made, 1); ++trip) {
    const auto results = lower_trip(node.builder().size(trip), trips.states());
    if (!results) fail_unsupported("it has no derivative, as a size in its body depends on data");
    trips.record(*results);
  }
  Values results = trips.finish(1);
  for (size_t i = 0; made == 0 && i < results.size(); ++i)
    results[i] = i + 1 < states.size() ? states[i + 1] : slice(results[i], 0, 0, 0);
  return results;
}

Results loop(Node& node) {
  const onnx::Graph& body = node.graph("body");
  const int count = std::max(node.input_count(), 2);
  const std::vector<Collected> outputs = collected_by(body, count, count - 1);
  const Value condition =
      node.has_input(1) ? node.input(1) : node.builder().size(1, ElementType::boolean);
  Values operands{reshape(condition, shape_of(single_shape(body.inputs[1])))};
  for (int position = 2; position < count; ++position) operands.push_back(node.input(position));
  const int64_t given_trips = node.has_input(0) ? known_number(node.input(0)).value_or(0) : 0;
  const bool is_long = given_trips > most_unrolled_trips && keeps_condition(body);
  std::optional<Values> results;
  if (!is_long) results = unroll_loop(node, body, {operands, outputs}, most_unrolled_trips);
  if (!results) results = lower_counted_loop(node, body, operands);
  if (!results && is_long && given_trips <= most_trips_unrolled_at_need)
    results = unroll_loop(node, body, {operands, outputs}, given_trips);
  if (results) return *results;

  const bool only_counts = node.driver().is_differentiated();
  const auto finish = [&node, &body, operands, outputs](const Values& found) {
    return lower_again(node, body, operands, outputs, node.driver().sizes_of(found[0])[0]);
  };
  operands.push_back(node.optional_input(0));
  const auto run = [outputs, shape = single_shape(body.inputs[0]), limits = node.limits(),
                    is_counted = keeps_condition(body), only_counts](auto in, const Host& host) {
    const bool has_limit = in.back().type != ElementType::undefined;
    const int64_t limit = has_limit ? only_integer(in.back(), "trip count") : INT64_MAX;
    Trips<Tensor> trips(copies_of(in.first(in.size() - 1)), outputs);
    int64_t trip = 0;
    for (; trip < limit; ++trip) {
      if (only_integer(trips.states()[0].view(), "condition") == 0) break;
      if ((is_counted ? limit : trip + 1) > limits.loop_trips) {
        fail_limit(limits, &Limits::loop_trips,
                   formatted("it needs {} trips or more", is_counted ? limit : trip + 1));
      }
      std::vector<TensorView> arguments{{&trip, shape}};
      for (const Tensor& state : trips.states()) arguments.push_back(state.view());
      trips.record(copies_of(host.run_body(arguments)));
    }
    return only_counts ? Tensors{tensor_of_integers(ElementType::int64, {}, std::array{trip})}
                       : trips.finish(1);
  };
  return only_counts ? HostCall{operands, run, &body, finish, 1} : HostCall{operands, run, &body};
}

// Scan. Its operands are the states, and then sequences that have been turned to run along axis 0.

std::optional<Values> unroll_scan(const Node& node, const onnx::Graph& body, const Values& operands,
                                  int64_t states, const std::vector<Collected>& outputs,
                                  int64_t longest) {
  const Size length = operands.back().size(0);
  if (!length.is_constant() || length == 0 || length.constant_term() > longest) return std::nullopt;
  Trips<Value> trips({operands.begin(), operands.begin() + states}, outputs);
  for (int64_t trip = 0; trip < length.constant_term(); ++trip) {
    Values arguments = trips.states();
    for (size_t i = states; i < operands.size(); ++i)
      arguments.push_back(element(operands[i], 0, trip));
    const auto results = node.driver().lower_in_place(body, arguments);
    if (!results) return std::nullopt;
    trips.record(*results);
  }
  return trips.finish();
}

std::optional<Values> lower_scan_in_place(const Node& node, const onnx::Graph& body,
                                          const Values& operands, int64_t states,
                                          const std::vector<Collected>& outputs) {
  if (auto few = unroll_scan(node, body, operands, states, outputs, most_unrolled_trips))
    return few;
  std::optional<Values> results = lower_scan(
      {operands.begin(), operands.begin() + states}, {operands.begin() + states, operands.end()},
      [&](const Values& arguments) { return node.driver().lower_in_place(body, arguments); });
  if (!results)
    return unroll_scan(node, body, operands, states, outputs, most_trips_unrolled_at_need);
  for (size_t i = 0; i < outputs.size(); ++i)
    (*results)[states + i] = outputs[i].arrange((*results)[states + i]);
  return results;
}

Tensors run_scan(std::span<const TensorView> operands, int64_t states,
                 const std::vector<Collected>& outputs, RunBody run_body) {
  Trips<Tensor> trips(copies_of(operands.first(states)), outputs);
  for (int64_t trip = 0; trip < operands.back().shape[0]; ++trip) {
    std::vector<TensorView> arguments;
    for (const Tensor& state : trips.states()) arguments.push_back(state.view());
    for (const TensorView& sequence : operands.subspan(states))
      arguments.push_back(first_axis_at(sequence, trip));
    trips.record(copies_of(run_body(arguments)));
  }
  return trips.finish();
}

/// In opset 8 every operand and result has a batch axis in front.
Tensors run_batched_scan(std::span<const TensorView> operands, int64_t states,
                         const std::vector<Collected>& outputs, const onnx::Graph& body,
                         RunBody run_body) {
  Trips<Tensor> samples({}, collected_by(body, std::ssize(operands), 0));
  for (int64_t sample = 0; sample < operands.back().shape[0]; ++sample) {
    std::vector<TensorView> own;
    for (const TensorView& operand : operands) own.push_back(first_axis_at(operand, sample));
    samples.record(run_scan(own, states, outputs, run_body));
  }
  return samples.finish();
}

Results scan(Node& node) {
  const onnx::Graph& body = node.graph("body");
  const bool is_batched = node.opset() < 9;
  if (is_batched && node.has_input(0)) fail_unsupported("sequence_lens is unsupported");
  Values operands;
  for (int position = is_batched ? 1 : 0; position < node.input_count(); ++position)
    operands.push_back(node.input(position));
  const auto sequences = node.attribute<int64_t>("num_scan_inputs");
  if (sequences < 1 || sequences > std::ssize(operands))
    fail_invalid("num_scan_inputs is {}, but it has {} inputs", sequences, operands.size());
  const int64_t states = std::ssize(operands) - sequences;

  const auto setting = [&](const char* name, size_t position) {
    const auto values = node.attribute<std::vector<int64_t>>(name, {});
    if (!values.empty() && position >= values.size()) fail_invalid("{} is too short", name);
    return values.empty() ? 0 : values[position];
  };
  const int time = is_batched ? 1 : 0;
  for (int64_t i = 0; i < sequences; ++i) {
    Value& x = operands[states + i];
    x = move_axis(x, normalise_axis(setting("scan_input_axes", i), x.rank()), 0);
    if (setting(is_batched ? "directions" : "scan_input_directions", i) != 0) x = reverse(x, time);
    if (!node.facts().require(equal(x.size(time), operands[states].size(time))))
      fail_invalid("its sequences differ in length");
  }
  if (node.draw_number() > 0) {
    if (is_batched) fail_unsupported("random numbers are unsupported in a Scan of opset 8");
    operands.push_back(node.builder().iota(operands[states].size(0)));
  }
  std::vector<Collected> outputs = collected_by(body, std::ssize(operands), states);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].axis = setting("scan_output_axes", i);
    outputs[i].is_reversed = setting("scan_output_directions", i) != 0;
  }

  if (is_batched) {
    for (const Value& operand : operands) {
      if (!node.facts().require(equal(operand.size(0), operands[0].size(0))))
        fail_invalid("its inputs differ in batch size");
    }
  } else if (auto results = lower_scan_in_place(node, body, operands, states, outputs)) {
    return *results;
  }
  const auto run = [=, &body](auto in, const Host& host) {
    return is_batched ? run_batched_scan(in, states, outputs, body, host.run_body)
                      : run_scan(in, states, outputs, host.run_body);
  };
  return HostCall{operands, run, &body};
}

ContentsList if_rule(RuleSite& site) {
  ContentsList results = site.walk("then_branch", {});
  const ContentsList others = site.walk("else_branch", {});
  for (size_t i = 0; i < std::min(results.size(), others.size()); ++i)
    results[i] = site.join(results[i], others[i]);
  return results.empty() ? others : results;
}

/// The first `states` of a body's results become its operands again, and the others are stacked.
ContentsList after_trips(RuleSite& site, ContentsList results, const ContentsList& operands,
                         size_t states) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (i < states) {
      results[i] = site.join(operands[i], results[i]);
    } else if (results[i] != nullptr && results[i]->kind > Kind::narrow) {
      site.refuse(formatted("invalid types: {} stacks what is no tensor", describe(site.node())));
    }
  }
  return results;
}

ContentsList loop_rule(RuleSite& site) {
  ContentsList inputs(2);
  for (size_t i = 2; i < site.node().inputs.size(); ++i) inputs.push_back(site.take(i));
  const ContentsList states(inputs.begin() + 1, inputs.end());
  ContentsList results = after_trips(site, site.walk("body", inputs), states, states.size());
  if (!results.empty()) results.erase(results.begin());
  return results;
}

ContentsList scan_rule(RuleSite& site) {
  const Strings& names = site.node().inputs;
  ContentsList inputs;
  // Opset 8 has the sequences' lengths first, which must be left out.
  for (size_t i = !names.empty() && names[0].empty() ? 1 : 0; i < names.size(); ++i)
    inputs.push_back(site.take_tensors(i, i + 1));
  const auto* sequences = attribute_of<int64_t>(site.node(), "num_scan_inputs");
  const int64_t count = std::ssize(inputs);
  const int64_t states = count - std::clamp<int64_t>(sequences ? *sequences : 0, 0, count);
  return after_trips(site, site.walk("body", inputs), inputs, states);
}

}  // namespace

Operators control_flow_operators() {
  const auto repeats = [](bool numbers_trips, const Operator& row) {
    return with_way_out(
        "give it a fixed number of trips, and states and slices of fixed shapes",
        on_host(repeating(numbers_trips, row),
                "is driven from the host, unless its trips can be counted in advance"));
  };
  return {
      with_way_out(
          "compute both branches, and choose between them with Where",
          on_host(with_rule(if_rule, {"If", 1, if_operator}), "chooses its branch on the host")),
      repeats(true, with_rule(loop_rule, {"Loop", 1, loop})),
      repeats(false, with_rule(scan_rule, {"Scan", 8, scan, "No `sequence_lens` in opset 8"})),
  };
}

}  // namespace tenon::ops
