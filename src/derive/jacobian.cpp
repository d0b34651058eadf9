#include "derive/jacobian.hpp"

#include <algorithm>

#include "derive/forward.hpp"
#include "derive/reverse.hpp"
#include "ir/loops.hpp"
#include "sample/independence.hpp"
#include "system/usage.hpp"

namespace tenon::derive {
namespace {

using sample::BatchAxis;

// Beyond this, the directions are the trips of a loop, and not copies of the graph.
constexpr int64_t most_unrolled_nodes = 4096;

/// An input or an output, and where its samples are.
struct Side {
  Value value;
  int axis = BatchAxis::none;

  bool has_samples() const { return axis != BatchAxis::none; }
  Shape sample_shape() const {
    Shape shape = value.shape();
    if (has_samples()) shape[axis] = 1;
    return shape;
  }
  Size size() const { return product(sample_shape()); }

  /// A tensor of this shape as [samples, size], or as a vector.
  Value as_rows(const Value& x) const {
    return has_samples() ? flatten(move_axis(x, axis, 0), 1, x.rank()) : flatten(x, 0, x.rank());
  }

  /// 1 at one position of each sample, and 0 elsewhere.
  Value direction(const Value& position) const {
    const Value is_there = equal(value.builder().iota(size()), position);
    return broadcast_to(reshape(cast(is_there, value.type()), sample_shape()), value.shape());
  }
};
using Sides = std::vector<Side>;

/// The samples lie along the first free size of the graph's inputs.
std::optional<Size> batch_of(const Graph& graph) {
  for (const NodeId input : graph.inputs) {
    for (const Size& size : graph[input].type.shape) {
      if (!size.is_constant()) return size;
    }
  }
  return std::nullopt;
}

Side side_of(const Value& value, const std::optional<Size>& samples) {
  const Shape shape = value.shape();
  const auto found = std::ranges::find(shape, samples);
  return {value, found == shape.end() ? BatchAxis::none : static_cast<int>(found - shape.begin())};
}

/// With no axis, unless each of its samples depends on no other.
Side output_side(const Value& y, const std::optional<Size>& samples) {
  if (!samples) return {y};
  const Graph graph = y.builder().finish({y});
  std::vector<BatchAxis> axes;
  for (const NodeId input : y.builder().graph().inputs)
    axes.push_back({side_of({y.builder(), input}, samples).axis});
  const sample::Independence proof = sample::prove_independence(graph, *samples, axes);
  const int axis = proof.axes[graph.outputs[0]].axis;
  const bool holds = proof.obstacles.empty() && axis != BatchAxis::none && y.size(axis) == samples;
  return {y, holds ? axis : BatchAxis::none};
}

Size size_of(const Sides& sides) {
  Size total = 0;
  for (const Side& side : sides) total = total + side.size();
  return total;
}

Values values_of(const Sides& sides) {
  Values values;
  std::ranges::transform(sides, std::back_inserter(values), &Side::value);
  return values;
}

void check_memory(const Size& elements, const Value& y) {
  const auto most = physical_memory_bytes() / static_cast<int64_t>(2 * byte_width(y.type()));
  if (y.facts().require(at_most(elements, most))) return;
  fail_input(
      "the Jacobian would have {} elements, which is too many for this machine's memory; the step "
      "tangent multiplies it by a vector, and adjoint a vector by it, without forming it",
      y.facts().describe(elements));
}

/// Sweeps once along each direction of `from`, and stacks what each of `to` gets on a last axis.
Values sweep_each_direction(const Side& from, const Sides& to,
                            FunctionRef<Values(const Value&)> sweep) {
  Builder& builder = from.value.builder();
  const auto rows_along = [&](const Value& position) {
    Values rows = sweep(from.direction(position));
    for (size_t i = 0; i < to.size(); ++i) rows[i] = to[i].as_rows(or_zeros(rows[i], to[i].value));
    return rows;
  };
  const Size count = from.size();
  const bool is_few = count.is_constant() && count != 0 &&
                      count.constant_term() <= most_unrolled_trips &&
                      count.constant_term() * builder.graph().size() <= most_unrolled_nodes;
  Values stacks;
  if (is_few) {
    std::vector<Values> columns(to.size());
    for (int64_t position = 0; position < count.constant_term(); ++position) {
      const Values rows = rows_along(builder.size(position));
      for (size_t i = 0; i < to.size(); ++i) columns[i].push_back(unsqueeze(rows[i], -1));
    }
    for (const Values& parts : columns) stacks.push_back(concat(parts, -1));
    return stacks;
  }
  Trip trip{.number = builder.placeholder({ElementType::int64, {}})};
  trip.results = rows_along(trip.number);
  for (const Value& stack : repeat(count, trip)) stacks.push_back(move_axis(stack, 0, -1));
  return stacks;
}

/// All the outputs have samples, or none has.
std::vector<Values> blocks_of(const Sides& outputs, const Sides& inputs) {
  std::vector<Values> blocks(outputs.size());
  if (outputs.empty() || inputs.empty()) return blocks;
  const Side& first = outputs[0];
  Facts& facts = first.value.facts();
  const Size rows = size_of(outputs);
  const Size columns = size_of(inputs);
  check_memory(rows * columns * (first.has_samples() ? first.value.size(first.axis) : 1),
               first.value);
  // A reverse sweep would sum the samples' slopes along an input that they share.
  const bool may_reverse = !first.has_samples() || std::ranges::all_of(inputs, &Side::has_samples);
  const std::vector<int64_t> usual(facts.symbol_count(), 100);
  if (may_reverse && rows.evaluate(usual) < columns.evaluate(usual)) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Values stacks = sweep_each_direction(outputs[i], inputs, [&](const Value& direction) {
        return adjoints_of(values_of(inputs), {outputs[i].value}, {direction});
      });
      for (const Value& stack : stacks) blocks[i].push_back(transpose(stack));
    }
    return blocks;
  }
  for (const Side& input : inputs) {
    const Values stacks = sweep_each_direction(input, outputs, [&](const Value& direction) {
      return tangents_of(values_of(outputs), {input.value}, {direction});
    });
    for (size_t i = 0; i < outputs.size(); ++i) blocks[i].push_back(stacks[i]);
  }
  return blocks;
}

Sides input_sides(const Values& inputs, const std::optional<Size>& samples) {
  Sides sides;
  for (const Value& input : inputs) sides.push_back(side_of(input, samples));
  return sides;
}

Sides only_floats(Sides sides) {
  std::erase_if(sides, [](const Side& side) { return !is_float(side.value.type()); });
  return sides;
}

}  // namespace

std::vector<Values> jacobians(const Values& outputs, const Values& inputs) {
  const std::optional<Size> samples = batch_of(inputs[0].builder().graph());
  Sides all;
  for (const Value& y : outputs) all.push_back(output_side(y, samples));
  std::vector<Values> results(outputs.size());
  for (const bool has_samples : {true, false}) {
    Sides group = all;
    std::erase_if(group, [&](const Side& side) { return side.has_samples() != has_samples; });
    const std::vector<Values> blocks =
        blocks_of(group, input_sides(inputs, has_samples ? samples : std::nullopt));
    auto next = blocks.begin();
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].has_samples() != has_samples) continue;
      for (const Value& block : *next++) results[i].push_back(cast(block, outputs[i].type()));
    }
  }
  return results;
}

Value packed_jacobian(const Values& outputs, const Values& inputs) {
  Builder& builder = outputs[0].builder();
  std::optional<Size> samples = batch_of(builder.graph());
  Sides rows;
  for (const Value& y : outputs) rows.push_back(output_side(y, samples));
  Sides columns = input_sides(inputs, samples);
  if (!std::ranges::all_of(rows, &Side::has_samples) ||
      !std::ranges::all_of(columns, &Side::has_samples)) {
    samples.reset();
    rows = input_sides(outputs, samples);
    columns = input_sides(inputs, samples);
  }
  const auto is_double = [](const Value& port) { return port.type() == ElementType::float64; };
  const bool has_double =
      std::ranges::any_of(outputs, is_double) || std::ranges::any_of(inputs, is_double);
  const ElementType type = has_double ? ElementType::float64 : ElementType::float32;
  const auto zeros = [&](const Size& height, const Size& width) {
    return broadcast_to(builder.literal(0, type),
                        samples ? Shape{*samples, height, width} : Shape{height, width});
  };

  const std::vector<Values> blocks = blocks_of(only_floats(rows), only_floats(columns));
  auto next_row = blocks.begin();
  Values bands;
  for (const Side& y : rows) {
    if (!is_float(y.value.type())) {
      bands.push_back(zeros(y.size(), size_of(columns)));
      continue;
    }
    auto next = (next_row++)->begin();
    Values parts{zeros(y.size(), 0)};
    for (const Side& x : columns)
      parts.push_back(is_float(x.value.type()) ? cast(*next++, type) : zeros(y.size(), x.size()));
    const Value result = unsqueeze(y.as_rows(cast(y.value, type)), -1);
    bands.push_back(select(equal(result, result), concat(parts, -1), result));
  }
  return concat(bands, -2);
}

}  // namespace tenon::derive
