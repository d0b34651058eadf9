// Lowers indexing, scans, sorts, trees, convolutions and recurrences to loops for one sample.
#include <algorithm>
#include <utility>

#include "ir/interpreter.hpp"
#include "sample/graph_lowering.hpp"
#include "tensor/strided.hpp"

namespace tenon::sample {

using namespace ir;

namespace {

/// Takes an axis away from an access's loops.
IndexedAxis take_line(Access& access, int axis, int64_t size) {
  return {size, std::exchange(access.strides[axis], 0)};
}

bool reads_only_last_trip(const Graph& graph, NodeId slices) {
  const auto is_last_or_other = [&](const Node& node) {
    if (std::ranges::count(node.operands, slices) == 0) return true;
    const auto* view = node.as<View>();
    return view != nullptr && view->start[0] == graph[slices].type.shape[0] - 1 &&
           std::ranges::count(view->axes, 0, &View::Axis::source) == 0;
  };
  return std::ranges::count(graph.outputs, slices) == 0 &&
         std::ranges::all_of(graph.nodes, is_last_or_other);
}

}  // namespace

void GraphLowering::lower_into(const Access& result, NodeId id, const Picking& picking) {
  if (vocabulary_ == Vocabulary::arithmetic)
    return lower_fixed_gather(id, static_cast<int>(picking.axis), result);
  const Access data = read(operand(id, 0));
  const Access indices = read(operand(id, 1));
  const GatherStrides strides = picking.strides(data.strides, indices.strides);
  const IndexedAxis line{shape(operand(id, 0))[picking.axis], strides.step};
  if (line.size == 0 && element_count(shape(id)) > 0) {
    fail_invalid("node {} picks from an empty axis", in_quotes(graph_[id].name));
  }
  add({Pick{line},
       shape(id),
       0,
       result,
       {with_strides(data, strides.data), with_strides(indices, strides.indices)},
       graph_[id].name});
}

void GraphLowering::lower_into(const Access& result, NodeId id, const Scatter& scatter) {
  if (element_count(shape(id)) == 0) return;
  copy(id, shape(id), read(operand(id, 0)), result);
  Access target = result;
  const Put put{take_line(target, scatter.axis, shape(id)[scatter.axis]), scatter.combine};
  add({put,
       shape(operand(id, 1)),
       0,
       target,
       {read(operand(id, 2)), read(operand(id, 1))},
       graph_[id].name});
}

Access GraphLowering::compute_constant(NodeId id) {
  const ElementType type = graph_[id].type.element;
  const int64_t count = element_count(shape(id));
  if (count != 1 && !graph_[id].operands.empty()) return lower(id);
  const std::vector<double> values = to_doubles(evaluate_constant(graph_, id));
  if (count == 1) {
    const Access number = add_parameter(id);
    buffers_.back().literal = values[0];
    return number;
  }
  const Access result = add_local(id, shape(id));
  const auto fill = [&](int64_t first, int64_t length, double value) {
    const Expression number{{{Function::literal, type, {}, to_scalar(value, type)}}};
    add({Assign{number}, {length}, 0, with_strides(result, {1}, first), {}, graph_[id].name});
  };
  if (graph_[id].is<Iota>() && count > 0) {
    fill(0, 1, 0);
    fill(1, count - 1, 1);
    continue_scan(result, result, id, {Reduction::sum, 0});
    return result;
  }
  for (int64_t first = 0, end = 0; first < count; first = end) {
    for (++end; end < count && values[end] == values[first];) ++end;
    fill(first, end - first, values[first]);
  }
  return result;
}

void GraphLowering::lower_into(const Access& result, NodeId id, const PrefixScan& scan) {
  if (shape(id)[scan.axis] == 0) return;
  const Access x = read(operand(id, 0));
  copy(id, with_axis(shape(id), scan.axis, 1), x, result);
  continue_scan(result, x, id, scan);
}

void GraphLowering::continue_scan(const Access& result, const Access& x, NodeId id,
                                  const PrefixScan& scan) {
  const int axis = scan.axis;
  const ElementType type = graph_[id].type.element;
  const Expression step{{{Function::operand, type, {0}},
                         {Function::operand, type, {1}},
                         {combiner(scan.kind), type, {0, 1}}}};
  const auto next = [&](const Access& access) {
    return with_strides(access, access.strides, access.strides[axis]);
  };
  add({Assign{step},
       with_axis(shape(id), axis, shape(id)[axis] - 1),
       0,
       next(result),
       {result, next(x)},
       graph_[id].name});
}

void GraphLowering::lower_into(const Access& result, NodeId id, const Sort& sort) {
  Access x = read_local(operand(id, 0));
  const ArgSort order{take_line(x, sort.axis, shape(id)[sort.axis]), result.strides[sort.axis],
                      sort.descending,
                      std::clamp<int64_t>(positions_read(graph_, id), 1,
                                          std::max<int64_t>(shape(id)[sort.axis], 1))};
  if (order.line.size > 0)
    add({order, with_axis(shape(id), sort.axis, 1), 0, result, {x}, graph_[id].name});
}

void GraphLowering::lower_into(const Access& result, NodeId id, const Forest& forest) {
  Access x = read_local(operand(id, 0));
  const TreeWalk walk{forest, take_line(x, 1, shape(operand(id, 0))[1]), shape(operand(id, 1))[0],
                      shape(operand(id, 2))[0], shape(id)[1]};
  Statement statement{walk, {shape(id)[0], 1}, 0, result, {x}, graph_[id].name};
  constexpr std::array tables{"roots", "nodes", "thresholds", "leaves"};
  for (size_t i = 0; i < tables.size(); ++i) {
    const NodeId table = operand(id, i + 1);
    const bool is_given = !graph_[table].is_constant();
    statement.sources.push_back(
        with_strides(is_given ? read(table) : add_parameter(table), {0, 0}));
    if (is_given) continue;
    buffers_.back().name = formatted("{}_{}", graph_[id].name, tables[i]);
    buffers_.back().literal.reset();
  }
  add(std::move(statement));
}

/// The image inside a border of zeros, where a window reaches beyond it. The access starts at the
/// first tap of the first window.
Access GraphLowering::padded_image(NodeId id, const Conv& conv) {
  const Dims image = shape(operand(id, 0));
  Dims padded = image;
  for (size_t i = 0; i < conv.windows.size(); ++i) {
    const auto& [taps, stride, dilation, padding] = conv.windows[i];
    const int64_t before = padding.constant_term();
    const int64_t reach = (shape(id)[i + 1] - 1) * stride + (taps - 1) * dilation + 1;
    padded[i + 1] = std::max<int64_t>(before, 0) + std::max(image[i + 1], reach - before);
  }
  const auto past_padding = [&](Access access, int sign) {
    for (size_t i = 0; i < conv.windows.size(); ++i) {
      const int64_t padding = sign * conv.windows[i].padding.constant_term();
      access.offset += std::max<int64_t>(padding, 0) * access.strides[i + 1];
    }
    return access;
  };
  if (padded == image) return past_padding(read(operand(id, 0)), -1);
  const Access bordered = add_local(id, padded);
  buffers_.back().name += "_padded";
  const Expression zero{{{Function::literal, graph_[id].type.element}}};
  add({Assign{zero}, padded, 0, bordered, {}, graph_[id].name});
  copy(id, image, read(operand(id, 0)), past_padding(bordered, 1));
  return past_padding(bordered, -1);
}

/// One contraction, which reads each window in place. Its loops are the images, the pixels, the
/// groups and their filters, and then the taps and a group's channels.
void GraphLowering::lower_into(const Access& result, NodeId id, const Conv& conv) {
  const size_t spatial = conv.windows.size();
  const Dims kernel = shape(operand(id, 1));
  const int64_t channels = kernel[spatial + 1];
  const int64_t filters = kernel.back();
  const std::vector<Access> operands{padded_image(id, conv), read(operand(id, 1)),
                                     read(operand(id, 2))};
  const Dims& x = operands[0].strides;
  const Dims& weights = operands[1].strides;
  const int64_t bias = operands[2].strides[0];

  Statement statement{
      Contract{}, {}, static_cast<int>(spatial) + 1, with_strides(result, {}), {}, graph_[id].name};
  for (const Access& source : operands) statement.sources.push_back(with_strides(source, {}));
  const auto add_loop = [&](int64_t extent, int64_t target, const Dims& sources) {
    statement.extents.push_back(extent);
    statement.target.strides.push_back(target);
    for (size_t i = 0; i < sources.size(); ++i) statement.sources[i].strides.push_back(sources[i]);
  };
  for (size_t axis = 0; axis <= spatial; ++axis) {
    const int64_t stride = axis == 0 ? 1 : conv.windows[axis - 1].stride;
    add_loop(shape(id)[axis], result.strides[axis], {stride * x[axis], 0, 0});
  }
  add_loop(kernel[0], filters, {channels * x.back(), weights[0], filters * bias});
  add_loop(filters, 1, {0, weights.back(), bias});
  for (size_t axis = 1; axis <= spatial; ++axis) {
    add_loop(kernel[axis], 0, {conv.windows[axis - 1].dilation * x[axis], weights[axis], 0});
  }
  add_loop(channels, 0, {x.back(), weights[spatial + 1], 0});
  add(std::move(statement));
}

/// Slices are stored only if a node or an output reads them.
void GraphLowering::lower_loop(NodeId id, const Loop& loop) {
  const Graph& graph = *loop.body;
  const Independence proof = prove_body(proof_, graph_[id]);
  const auto each_trip = [&](const Access& sequence) {
    Access slice = with_strides(sequence, without_axis(sequence.strides, 0));
    while (slice.steps.size() < depth_) slice.steps.push_back(0);
    slice.steps.push_back(sequence.strides[0]);
    return slice;
  };
  const auto shape_of_output = [&](size_t i) {
    return proof.sample_shape(graph, graph.outputs[i]);
  };
  const auto add_output = [&](size_t i, const char* suffix) {
    const Access access = add_local(id, shape_of_output(i));
    buffers_.back().name += suffix;
    buffers_.back().type = graph[graph.outputs[i]].type.element;
    return access;
  };
  const auto copy_output = [&](size_t i, const Access& source, const Access& target) {
    add(copy_statement(graph[graph.outputs[i]].type.element, shape_of_output(i), source, target,
                       graph_[id].name));
  };

  std::vector<Access> inputs;
  std::vector<Access> outputs;
  for (int i = 0; i < loop.state_count; ++i) {
    inputs.push_back(add_output(i, "_state"));
    outputs.push_back(add_output(i, "_next"));
    copy_output(i, read(operand(id, i)), inputs[i]);
  }
  for (size_t i = inputs.size(); i < graph_[id].operands.size(); ++i)
    inputs.push_back(loop.is_sequence(i) ? each_trip(read(operand(id, i))) : read(operand(id, i)));
  // A slice that is also a state is read from the state.
  std::vector<size_t> sources;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    sources.push_back(std::ranges::find(graph.outputs, graph.outputs[i]) - graph.outputs.begin());
    if (i >= outputs.size())
      outputs.push_back(sources[i] < i ? outputs[sources[i]] : add_output(i, "_slice"));
  }
  std::vector<Statement> body =
      GraphLowering(graph, proof, vocabulary_, buffers_, depth_ + 1).run(inputs, outputs);

  // These copies belong to the body.
  std::swap(body, statements_);
  for (int i = 0; i < loop.state_count; ++i) copy_output(i, outputs[i], inputs[i]);
  for (const auto& [position, result] : results_of(graph_, id)) {
    const size_t source = sources[position];
    if (position < loop.state_count) {
      values_[result] = inputs[position];
    } else if (std::cmp_less(source, loop.state_count) && reads_only_last_trip(graph_, result)) {
      values_[result] =
          with_strides(inputs[source], with_axis(row_major_strides(shape(result)), 0, 0));
    } else {
      copy_output(position, outputs[position], each_trip(values_[result] = result_of(result)));
    }
  }
  std::swap(body, statements_);
  statements_.push_back(
      {.operation = Repeat{loop.trips.constant_term(), std::move(body)}, .name = graph_[id].name});
}

}  // namespace tenon::sample
