#include "sample/independence.hpp"

#include <algorithm>

#include "ir/printer.hpp"

namespace tenon::sample {
namespace {

using namespace ir;

bool has_batch(const BatchAxis& batch) { return batch.axis != BatchAxis::none; }

/// Finds the batch axis of one node's result, or nothing if the node mixes samples.
class AxisTracker {
 public:
  using Tracked = std::optional<BatchAxis>;

  AxisTracker(const Graph& graph, const Node& node, const Independence& proof)
      : graph_(graph),
        node_(node),
        proof_(proof),
        last_(static_cast<int>(node.type.shape.size()) - 1) {}

  Tracked operator()(const Input& /*input*/) const {
    const auto found = std::ranges::find(node_.type.shape, proof_.samples);
    return found == node_.type.shape.end()
               ? Tracked()
               : BatchAxis{static_cast<int>(found - node_.type.shape.begin())};
  }

  Tracked operator()(const Map& /*map*/) const { return merged(all_operands(), BatchAxis::none); }
  Tracked operator()(const Concat& concat) const { return merged(all_operands(), concat.axis); }
  Tracked operator()(const GatherElements& gather) const {
    return merged(all_operands(), gather.axis);
  }
  /// Its indices are never broadcast, and may cover only some of the samples.
  Tracked operator()(const Scatter& scatter) const {
    const Tracked result = merged(all_operands(), scatter.axis);
    return result && has_batch(*result) && shape(1)[result->axis] != shape(0)[result->axis]
               ? Tracked()
               : result;
  }
  Tracked operator()(const PrefixScan& scan) const { return merged({0}, scan.axis); }
  Tracked operator()(const Sort& sort) const { return merged({0}, sort.axis); }
  Tracked operator()(const Softmax& /*softmax*/) const { return merged({0}, last_); }
  Tracked operator()(const LayerNorm& /*norm*/) const { return first_only(last_); }
  Tracked operator()(const Resample& resample) const { return first_only(resample.axis); }
  Tracked operator()(const Forest& /*forest*/) const { return first_only(1); }
  Tracked operator()(const Conv& /*conv*/) const { return image(); }
  Tracked operator()(const Pool& /*pool*/) const { return image(); }

  Tracked operator()(const Reduce& reduce) const {
    return std::ranges::count(reduce.axes, batch(0).axis) > 0 ? Tracked() : batch(0);
  }

  Tracked operator()(const View& view) const {
    const BatchAxis from = batch(0);
    if (!is_static(view.start)) return {};
    if (!has_batch(from)) return spread(view);
    const auto is_batch = [&](const View::Axis& axis) { return axis.source == from.axis; };
    const int axis =
        static_cast<int>(std::ranges::find_if(view.axes, is_batch) - view.axes.begin());
    const bool is_whole = std::ranges::count_if(view.axes, is_batch) == 1 &&
                          view.axes[axis].step == 1 && view.start[from.axis] == 0 &&
                          node_.type.shape[axis] == shape(0)[from.axis];
    return is_whole ? Tracked({axis, from.inner}) : Tracked();
  }

  /// The samples keep their distance in row-major order.
  Tracked operator()(const Reshape& /*reshape*/) const {
    const BatchAxis from = batch(0);
    if (!has_batch(from)) return from;
    const Size distance = product(std::span(shape(0)).subspan(from.axis + 1)) * from.inner;
    Size within = 1;
    for (int axis = last_; axis >= 0 && within.is_constant();
         within = within * node_.type.shape[axis--]) {
      const Size inner = floor_divide(distance, within);
      const Size outer = floor_divide(node_.type.shape[axis], inner * proof_.samples);
      if (inner.is_constant() && outer.is_constant() && outer != 0 && inner * within == distance &&
          outer * inner * proof_.samples == node_.type.shape[axis]) {
        return BatchAxis{axis, inner.constant_term()};
      }
    }
    return {};
  }

  Tracked operator()(const MatMul& /*matmul*/) const {
    if (batch(0).axis == last_ || batch(1).axis == last_ - 1) return {};
    // Samples in the rows of a, or the columns of b, leave the other operand shared by all.
    std::vector<size_t> positions = all_operands();
    if (batch(0).axis == last_ - 1 && !has_batch(batch(1))) std::erase(positions, 1);
    if (batch(1).axis == last_ && !has_batch(batch(0))) std::erase(positions, 0);
    return merged(positions, BatchAxis::none);
  }

  Tracked operator()(const Attention& /*attention*/) const {
    std::vector<size_t> matrices = all_operands();
    std::erase(matrices, 3);
    const Tracked result = merged(matrices, last_);
    return result && result->axis != last_ - 1 && !has_batch(batch(3)) ? result : Tracked();
  }

  Tracked operator()(const Append& /*append*/) const {
    std::vector<size_t> matrices = all_operands();
    std::erase(matrices, 3);
    return merged(matrices, last_ - 1);
  }

  Tracked operator()(const Gather& gather) const {
    BatchAxis data = batch(0);
    BatchAxis indices = batch(1);
    if (data.axis == gather.axis || (has_batch(data) && has_batch(indices))) return {};
    if (data.axis > gather.axis) data.axis += static_cast<int>(shape(1).size()) - 1;
    if (has_batch(indices)) indices.axis += gather.axis;
    return has_batch(indices) ? indices : data;
  }

  /// Each state must keep its batch axis from trip to trip.
  Tracked operator()(const Loop& loop) const {
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      if (loop.is_sequence(i) && batch(i).axis == 0) return {};
    }
    const Independence body = prove_body(proof_, node_);
    for (int i = 0; i < loop.state_count; ++i) {
      if (body.axes[loop.body->outputs[i]] != batch(i)) return {};
    }
    return body.obstacles.empty() && loop.trips.is_constant() ? BatchAxis{} : Tracked();
  }

  Tracked operator()(const Result& result) const {
    const Node& whole = graph_[node_.operands[0]];
    BatchAxis own = prove_body(proof_, whole).axes[whole.body()->outputs[result.position]];
    if (has_batch(own) && result.position >= whole.as<Loop>()->state_count) ++own.axis;
    return own;
  }

  Tracked operator()(const Recurrent& /*layer*/) const {
    return has_batch(batch(3)) ? Tracked() : through_steps();
  }
  Tracked operator()(const RecurrentSweep& /*sweep*/) const {
    const auto is_like_changes = [&](int i) { return batch(i) == batch(RecurrentSweep::changes); };
    return is_like_changes(RecurrentSweep::before) && is_like_changes(RecurrentSweep::projected) &&
                   is_like_changes(RecurrentSweep::sums)
               ? through_steps()
               : Tracked();
  }

  Tracked operator()(const Lookup& /*lookup*/) const { return first_only(BatchAxis::none); }
  Tracked operator()(const Translate& /*table*/) const { return first_only(BatchAxis::none); }
  Tracked operator()(const BytePool& /*pool*/) const { return image(); }

  /// Only x and the residuals, which are the operands of x's rank, may have samples.
  Tracked operator()(const IntegerConv& conv) const {
    std::vector<size_t> images{0};
    for (const size_t i : all_operands(1)) {
      const bool is_residual = i >= IntegerConv::first_stage_operand && shape(i).size() > 1;
      if (is_residual) images.push_back(i);
      if (!is_residual && has_batch(batch(i))) return {};
    }
    const Tracked result = merged(images, last_);
    return result && (conv.windows.empty() || result->axis <= 0) ? result : Tracked();
  }

  /// The rows of a table that were gathered for each sample.
  Tracked operator()(const Dequantise& weights) const {
    if (!has_batch(batch(0))) return first_only(BatchAxis::none);
    const int64_t row = last_ < 0 ? 0
                                  : weights.strides[0] * weights.format->bits /
                                        bit_width(graph_[node_.operands[0]].type.element);
    if (row <= 0 || batch(0).inner % row != 0 || shape(0)[0] != node_.type.shape[0] * row)
      return {};
    const BatchAxis rows{0, batch(0).inner / row};
    const auto follows = [&](size_t i) {
      return batch(i) == rows || (!has_batch(batch(i)) && shape(i)[0] == 1);
    };
    return follows(1) && follows(2) ? rows : Tracked();
  }

  Tracked operator()(const AnyOf<Segments, Region> auto& /*mixing*/) const { return {}; }

  /// Constants never get here, so this source depends on the number of samples.
  Tracked operator()(const AnyOf<Stored, Sizes, Iota> auto& /*source*/) const { return {}; }

 private:
  /// For (a first state, a sequence, a recurrence, ...).
  Tracked through_steps() const {
    if (has_batch(batch(2))) return {};
    const BatchAxis steps = batch(1);
    if (!has_batch(steps)) return has_batch(batch(0)) ? Tracked() : steps;
    return steps.axis == 1 && batch(0) == BatchAxis{0, steps.inner} ? steps : Tracked();
  }

  BatchAxis batch(size_t operand) const { return proof_.axes[node_.operands[operand]]; }
  const Shape& shape(size_t operand) const { return graph_[node_.operands[operand]].type.shape; }

  std::vector<size_t> all_operands(size_t first = 0) const {
    std::vector<size_t> positions;
    for (size_t i = first; i < node_.operands.size(); ++i) positions.push_back(i);
    return positions;
  }

  /// For operands that line up with the result. They must agree on the batch axis, or be broadcast
  /// along it, and it must not be the axis that the node works along.
  Tracked merged(const std::vector<size_t>& positions, int working_axis) const {
    BatchAxis result;
    for (const size_t i : positions) {
      if (has_batch(batch(i))) result = batch(i);
    }
    const auto agrees = [&](size_t i) {
      return batch(i) == result || (!has_batch(batch(i)) && shape(i)[result.axis] == 1);
    };
    const bool holds = !has_batch(result) ||
                       (result.axis != working_axis && std::ranges::all_of(positions, agrees));
    return holds ? result : Tracked();
  }

  Tracked first_only(int working_axis) const {
    const bool others_shared =
        std::ranges::none_of(all_operands(1), [&](size_t i) { return has_batch(batch(i)); });
    return others_shared ? merged({0}, working_axis) : Tracked();
  }

  Tracked image() const {
    std::vector<size_t> positions = all_operands(product_operands);
    positions.push_back(0);
    const bool has_own_weights = node_.is<Conv>() && (has_batch(batch(1)) || has_batch(batch(2)));
    const Tracked result = merged(positions, BatchAxis::none);
    return result && result->axis <= 0 && !has_own_weights ? result : Tracked();
  }

  /// A shared value that is broadcast to every sample gains a batch axis. Where the batch has a
  /// fixed size, only a constant's broadcast shows that it is meant for the samples.
  Tracked spread(const View& view) const {
    const bool may_spread = !proof_.samples.is_constant() || node_.origin == Origin::sizes;
    for (int axis = 0; axis <= last_ && may_spread; ++axis) {
      if (view.axes[axis].source == View::no_source && node_.type.shape[axis] == proof_.samples)
        return BatchAxis{axis};
    }
    return BatchAxis{};
  }

  const Graph& graph_;
  const Node& node_;
  const Independence& proof_;
  int last_;
};

Shape shape_of_one(const Shape& shape, const BatchAxis& batch, const Size& samples) {
  Shape result = shape;
  if (has_batch(batch)) result[batch.axis] = floor_divide(shape[batch.axis], samples);
  return result;
}

/// `given` has the inputs' batch axes, or is empty if they are to be found.
Independence track(const Graph& graph, const Size& samples,
                   const std::vector<BatchAxis>& given = {}) {
  Independence proof{samples, std::vector<BatchAxis>(graph.nodes.size())};
  std::vector<bool> is_spoiled(graph.nodes.size());
  for (NodeId id = 0; id < graph.size() && samples != 1; ++id) {
    const Node& node = graph[id];
    // Only the first node to mix samples is reported, and not the nodes that depend on it.
    is_spoiled[id] =
        std::ranges::any_of(node.operands, [&](NodeId operand) { return is_spoiled[operand]; });
    if (node.is_constant() || is_spoiled[id]) continue;
    const std::optional<BatchAxis> batch =
        node.is<Input>() && !given.empty()
            ? given[node.as<Input>()->position]
            : std::visit(AxisTracker(graph, node, proof), node.primitive);
    proof.axes[id] = batch.value_or(BatchAxis{});
    const bool is_fixed = is_static(shape_of_one(node.type.shape, proof.axes[id], samples));
    if (batch && is_fixed) continue;
    is_spoiled[id] = true;
    const std::string place =
        formatted("{} {}", node.is<Input>() ? "input" : "node", in_quotes(node.name));
    proof.obstacles.push_back(
        batch              ? place + " has no fixed size for one sample"
        : node.is<Input>() ? place + " has no batch axis"
                           : formatted("{} mixes samples ({})", place, name_of(node.primitive)));
  }
  for (const NodeId output : graph.outputs) {
    if (samples != 1 && given.empty() && !is_spoiled[output] && !has_batch(proof.axes[output])) {
      proof.obstacles.push_back(
          formatted("the output of node {} has no batch axis", in_quotes(graph[output].name)));
    }
  }
  return proof;
}

}  // namespace

Dims Independence::sample_shape(const Graph& graph, NodeId id) const {
  return evaluate(shape_of_one(graph[id].type.shape, axes[id], samples));
}

Independence prove_body(const Independence& proof, const Node& loop) {
  std::vector<BatchAxis> axes;
  for (const NodeId operand : loop.operands) axes.push_back(proof.axes[operand]);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (loop.as<Loop>()->is_sequence(i) && has_batch(axes[i])) --axes[i].axis;
  }
  return track(*loop.as<Loop>()->body, proof.samples, axes);
}

Independence prove_independence(const Graph& graph, const Size& samples,
                                const std::vector<BatchAxis>& inputs) {
  return track(graph, samples, inputs);
}

Independence prove_independence(const Graph& graph) {
  for (const NodeId input : graph.inputs) {
    for (const Size& size : graph[input].type.shape) {
      if (!size.is_constant()) return track(graph, size);
    }
  }
  if (!graph.inputs.empty() && !graph[graph.inputs[0]].type.shape.empty()) {
    const Size first = graph[graph.inputs[0]].type.shape[0];
    if (first.constant_term() > 1) {
      if (Independence proof = track(graph, first); proof.obstacles.empty()) return proof;
    }
  }
  Independence whole = track(graph, 1);
  // In a later stage, sizes may come from the values of inputs or from an earlier stage.
  for (const Node& node : graph.nodes) {
    if (!is_static(node.type.shape) || !is_static(sizes_in(node.primitive))) {
      whole.obstacles.push_back(
          formatted("node {} depends on a size that is not fixed", in_quotes(node.name)));
      break;
    }
  }
  return whole;
}

}  // namespace tenon::sample
