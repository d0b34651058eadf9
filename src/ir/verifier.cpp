#include "ir/verifier.hpp"

#include <algorithm>

#include "ir/loops.hpp"
#include "ir/printer.hpp"
#include "ir/recurrence.hpp"

namespace tenon::ir {
namespace {

void check(bool condition, const char* rule) {
  if (!condition) fail_invalid("{}", rule);
}

bool mixes_halves(const Primitive& primitive) {
  return std::visit([]<class Kind>(const Kind&) { return AnyMixingHalves<Kind>; }, primitive);
}

/// One `operator()` for each kind of node.
class NodeVerifier {
 public:
  NodeVerifier(const Graph& graph, const Node& node)
      : graph_(graph), node_(node), result_(node.type), shape_(result_.shape) {
    for (const NodeId operand : node.operands) operands_.push_back(graph[operand].type);
    if (!mixes_halves(node.primitive)) return;
    result_.element = widened(result_.element);
    for (TensorType& operand : operands_) operand.element = widened(operand.element);
  }

  void operator()(const Input& input) const {
    expect_operands(0);
    check(input.position >= 0, "it is a placeholder");
  }

  void operator()(const Stored& stored) const {
    check(result_ == TensorType{stored.tensor->type(), shape_of(stored.tensor->shape())},
          "its type is not that of its tensor");
  }

  void operator()(const Sizes& sizes) const {
    check(product(shape_) == std::ssize(sizes.values), "its values do not fill its shape");
  }

  void operator()(const Iota& /*iota*/) const {
    check(rank() == 1 && result_.element == ElementType::int64, "it is not an int64 vector");
  }

  void operator()(const Map& map) const { check_expression(map.expression, operands_); }

  void operator()(const View& view) const {
    expect_like_result(1, {0});
    check(view.start.size() == shape(0).size() && view.axes.size() == rank(), "a rank is wrong");
    std::vector<Size> first = view.start;
    std::vector<Size> last = view.start;
    for (size_t axis = 0; axis < rank(); ++axis) {
      const auto [source, step] = view.axes[axis];
      if (source == View::no_source) continue;
      check(source >= 0 && source < std::ssize(first), "an axis is out of range");
      Size& end = step < 0 ? first[source] : last[source];
      end = end + (shape_[axis] - 1) * step;
    }
    if (!is_static(shape_) || product(shape_) == 0) return;
    for (size_t axis = 0; axis < first.size(); ++axis) {
      check(first[axis].bounds().upper >= 0 && (shape(0)[axis] - last[axis]).bounds().upper > 0,
            "it reads outside its operand");
    }
  }

  void operator()(const Reshape& /*reshape*/) const {
    expect_like_result(1, {0});
    const Size surplus = product(shape_) - product(shape(0));
    check(!surplus.is_constant() || surplus == 0, "it changes the number of elements");
  }

  void operator()(const Concat& concat) const {
    Size total = 0;
    for (const TensorType& part : operands_) {
      check(part.element == result_.element, "an operand has the wrong type");
      expect_shape(part.shape, shape_, concat.axis);
      total = total + part.shape[concat.axis];
    }
    check(!operands_.empty() && total == shape_[concat.axis], "its parts do not fill it");
  }

  void operator()(const Reduce& reduce) const {
    expect_operands(1);
    Shape expected = shape(0);
    for (const int axis : reduce.axes) expected[checked_axis(axis)] = 1;
    check(expected == shape_ && std::ranges::is_sorted(reduce.axes), "its axes are wrong");
    const bool finds = reduce.kind >= Reduction::arg_maximum;
    check(result_.element == (finds ? ElementType::int64 : operands_[0].element), "wrong type");
    check(!finds || reduce.axes.size() == 1, "it must search one axis");
  }

  void operator()(const MatMul& matmul) const {
    check_epilogue(matmul.epilogue);
    check(rank() >= 2, "it is not a matrix");
    expect_broadcast(shape(2), shape_);
    expect_matrices(shape(0), shape_[rank() - 2], shape(0).back());
    expect_matrices(shape(1), shape(0).back(), shape_.back());
  }

  void operator()(const Gather& gather) const {
    expect_indexed(2);
    check(gather.axis >= 0 && gather.axis < std::ssize(shape(0)), "an axis is out of range");
    Shape expected = shape(0);
    expected.insert(expected.erase(expected.begin() + gather.axis), shape(1).begin(),
                    shape(1).end());
    expect_shape(shape_, expected);
  }

  void operator()(const GatherElements& gather) const {
    expect_indexed(2);
    expect_shape(shape(1), shape_);
    expect_shape(shape(0), shape_, gather.axis);
  }

  void operator()(const Scatter& scatter) const {
    expect_indexed(3);
    expect_like_result(3, {2});
    expect_shape(shape(0), shape_);
    expect_shape(shape(1), shape(2));
    check(shape(1).size() == rank(), "a rank is wrong");
    checked_axis(scatter.axis);
  }

  void operator()(const PrefixScan& scan) const {
    checked_axis(scan.axis);
    (*this)(Softmax{});
  }

  void operator()(const Sort& sort) const {
    expect_operands(1);
    checked_axis(sort.axis);
    check(result_ == TensorType{ElementType::int64, shape(0)}, "its result has the wrong type");
  }

  void operator()(const Loop& loop) const {
    const Graph& body = *loop.body;
    verify(body);
    expect_operands(body.inputs.size());
    check(loop.state_count + loop.sequence_count <= std::ssize(operands_) &&
              loop.state_count <= std::ssize(body.outputs),
          "it lacks a state or a sequence");
    for (int i = 0; i < std::ssize(operands_); ++i) {
      const TensorType& own = body[body.inputs[i]].type;
      check(operands_[i] == (loop.is_sequence(i) ? stacked(own, loop.trips) : own),
            "an operand does not fit the body");
      check(i >= loop.state_count || body[body.outputs[i]].type == own, "a state changes type");
    }
  }

  void operator()(const Result& result) const {
    expect_operands(1);
    const auto* loop = graph_[node_.operands[0]].as<Loop>();
    check(loop != nullptr && result.position >= 0 &&
              result.position < std::ssize(loop->body->outputs) &&
              result_ == type_of_result(*loop, result.position),
          "it is no result of a loop");
  }

  void operator()(const Conv& conv) const {
    check_epilogue(conv.epilogue);
    expect_windows(conv.windows);
    const Shape& weights = shape(1);
    check(weights.size() == rank() + 1 && is_static(weights), "its weights have the wrong shape");
    for (size_t i = 0; i < conv.windows.size(); ++i) {
      check(weights[i + 1] == conv.windows[i].taps, "its weights do not fit its windows");
    }
    check(weights[0] * weights[rank() - 1] == shape(0).back() &&
              weights[0] * weights.back() == shape_.back() && shape(2) == Shape{shape_.back()},
          "its channels do not fit");
  }

  void operator()(const Pool& pool) const {
    expect_like_result(1, {0});
    expect_windows(pool.windows);
    check(shape(0).back() == shape_.back(), "its channels do not fit");
  }

  void operator()(const Softmax& /*softmax*/) const {
    expect_operands(1);
    check(rank() > 0 && operands_[0] == result_, "its result is not like its operand");
  }

  void operator()(const LayerNorm& /*norm*/) const {
    expect_like_result(4, {0, 1, 2, 3});
    check(rank() > 0 && shape(0) == shape_ && shape(1) == Shape{shape_.back()} &&
              shape(2) == shape(1) && shape(3).empty(),
          "an operand has the wrong shape");
  }

  void operator()(const Attention& /*attention*/) const {
    const bool has_ends = operands_.size() > Attention::ends_operand;
    expect_like_result(has_ends ? 6 : 5, {0, 3, 4});
    check(is_float(operands_[1].element) && operands_[1].element == operands_[2].element,
          "its keys and values have the wrong type");
    check(rank() >= 2 && !shape(0).empty() && !shape(1).empty(), "it is not a matrix");
    Shape scores = shape_;
    scores.back() = shape(1).back();
    expect_matrices(shape(0), shape_[rank() - 2], shape(0).back());
    expect_matrices(shape(1), shape(0).back(), scores.back());
    expect_matrices(shape(2), scores.back(), shape_.back());
    check(product(shape(3)) == 1, "its scale is not one number");
    expect_broadcast(shape(4), scores);
    if (!has_ends) return;
    scores.back() = 1;
    expect_broadcast(shape(5), scores);
    check(operands_[5].element == ElementType::int32, "its ends are not int32");
  }

  void operator()(const Append& /*append*/) const {
    const bool slides = operands_.size() > Append::dropped_operand;
    expect_like_result(slides ? 5 : 4, {0});
    check(operands_[1].element == result_.element ||
              (operands_[1].element == ElementType::float32 && is_float(result_.element)),
          "its rows have the wrong type");
    const int axis = checked_axis(static_cast<int>(rank()) - 2);
    expect_shape(shape(0), shape_, axis);
    expect_shape(shape(1), shape_, axis);
    Shape starts = shape_;
    starts[axis] = starts.back() = 1;
    expect_broadcast(shape(2), starts);
    check(operands_[2].element == ElementType::int64 &&
              operands_[3] == TensorType{ElementType::int64, {}},
          "its positions are not int64");
    if (!slides) return;
    expect_broadcast(shape(4), starts);
    check(operands_[4].element == ElementType::int64 && shape(1)[axis] == 1 && shape(0) == shape_,
          "it cannot slide");
  }

  void operator()(const Resample& resample) const {
    expect_indexed(3);
    expect_like_result(3, {2});
    expect_shape(shape(0), shape_, resample.axis);
    check(shape(1).size() == 2 && shape(1) == shape(2) && shape(1)[0] == shape_[resample.axis],
          "its taps have the wrong shape");
  }

  void operator()(const Forest& /*forest*/) const {
    expect_like_result(5, {0, 3, 4});
    expect_indexed(5);
    check(rank() == 2 && shape(0).size() == 2 && shape(0)[0] == shape_[0] && shape(1).size() == 1 &&
              shape(3).size() == 1 && shape(4) == Shape{shape(3)[0], shape_[1]} &&
              operands_[2] == TensorType{ElementType::int64, {shape(3)[0], 4}},
          "a table has the wrong shape");
  }

  void operator()(const Lookup& /*lookup*/) const {
    expect_operands(2);
    check(result_ == TensorType{ElementType::int64, shape(0)} && shape(1).size() == 1 &&
              operands_[0].element == operands_[1].element,
          "its keys do not fit");
  }

  void operator()(const Recurrent& layer) const {
    expect_like_result(4, {0, 1, 2, 3});
    check(rank() == 3 && shape(3).size() == 1, "a rank is wrong");
    const Size hidden = shape(3)[0];
    const Size width = hidden * gate_count(layer.cell);
    check(shape_[2] == hidden * state_count(layer.cell) &&
              shape(0) == Shape{shape_[1], shape_[2]} &&
              shape(1) == Shape{shape_[0], shape_[1], width} && shape(2) == Shape{hidden, width},
          "an operand has the wrong shape");
  }

  void operator()(const RecurrentSweep& sweep) const {
    expect_like_result(RecurrentSweep::operand_count, {0, 1, 2, 3, 4, 5});
    check(rank() == 3 && shape(RecurrentSweep::recurrence).size() == 2, "a rank is wrong");
    const Size hidden = shape(RecurrentSweep::recurrence)[0];
    const Shape states{shape_[0], shape_[1], hidden * state_count(sweep.cell)};
    const Shape sums{shape_[0], shape_[1], hidden * gate_count(sweep.cell)};
    check(shape_[2] == (sweep.is_backwards ? sums[2] + states[2] : states[2]) &&
              shape(RecurrentSweep::start) == Shape{states[1], states[2]} &&
              shape(RecurrentSweep::changes) == (sweep.is_backwards ? states : sums) &&
              shape(RecurrentSweep::recurrence)[1] == sums[2] &&
              shape(RecurrentSweep::before) == states && shape(RecurrentSweep::projected) == sums &&
              shape(RecurrentSweep::sums) == sums,
          "an operand has the wrong shape");
  }

  void operator()(const Segments& segments) const {
    expect_like_result(1, {0});
    check(shape(0).size() == 1 &&
              result_ == TensorType{ElementType::int64, {shape(0)[0] * 2 + segments.count + 1}},
          "its result has the wrong type");
  }

  void operator()(const Region& region) const {
    const Graph& body = *region.body;
    verify(body);
    check(body.outputs.size() == 1 && body.inputs.size() == region.entries.size(),
          "its body has the wrong ports");
    TensorType output = body[body.outputs[0]].type;
    const Size rows = output.shape.at(0);
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      const auto [data, indices] = region.entries[i];
      TensorType given = operands_.at(data);
      if (indices != Region::Entry::direct) {
        check(operands_.at(indices) == TensorType{ElementType::int64, {rows}}, "wrong indices");
        given.shape.at(0) = rows;
      }
      check(given == body[body.inputs[i]].type, "an operand does not fit the body");
    }
    if (region.sums) {
      output.shape[0] = shape_.at(0);
      check(operands_.size() >= 2 && operands_[operands_.size() - 2] == result_ &&
                operands_.back().shape == Shape{rows * 2 + shape_[0] + 1},
            "its sums do not fit");
    }
    check(output == result_, "its result is not like its body's");
  }

  void operator()(const Dequantise& weights) const {
    expect_like_result(3, {1, 2});
    check(
        shape(0).size() == 1 && weights.strides.size() == rank() && weights.blocks.size() == rank(),
        "a rank is wrong");
    check(bit_width(operands_[0].element) == std::max(weights.format->bits, 8),
          "its codes have the wrong type");
    Shape blocks;
    for (size_t axis = 0; axis < rank(); ++axis)
      blocks.push_back(ceil_divide(shape_[axis], Size(weights.blocks[axis])));
    expect_broadcast(shape(1), blocks);
    expect_shape(shape(2), shape(1));
  }

  void operator()(const IntegerConv& conv) const {
    size_t next = IntegerConv::first_stage_operand;
    check(operands_.size() >= next && rank() > 0, "it has the wrong number of operands");
    if (!conv.windows.empty()) expect_windows(conv.windows);
    const Shape filters{shape_.back()};
    const Shape& weights = shape(1);
    check(weights.size() == conv.windows.size() + 3 && is_static(weights) &&
              weights[0] * weights[weights.size() - 2] == shape(0).back() &&
              weights[0] * weights.back() == shape_.back(),
          "its channels do not fit");
    check(operands_[2] == TensorType{ElementType::int32, filters} &&
              operands_[3] == TensorType{operands_[0].element, {}} &&
              operands_[4] == TensorType{operands_[1].element, filters},
          "its bias or a zero point is wrong");
    for (const IntegerConv::Stage& stage : conv.stages) {
      for (int i = 0; i < 2; ++i)
        check(operands_.at(next++) == TensorType{ElementType::float32, filters},
              "a stage is wrong");
      if (stage.residual_scale != 0)
        check(operands_.at(next++) == TensorType{ElementType::uint8, shape_},
              "a residual is wrong");
    }
    expect_operands(next + (conv.translates ? 1 : 0));
  }

  void operator()(const Translate& /*table*/) const {
    expect_operands(2);
    check(operands_[0] == result_ && operands_[1] == TensorType{ElementType::uint8, {256}},
          "its table does not fit");
  }

  void operator()(const BytePool& pool) const {
    expect_operands(1);
    expect_windows(pool.windows);
    check(operands_[0].element == ElementType::uint8 && shape(0).back() == shape_.back(),
          "its channels do not fit");
  }

 private:
  size_t rank() const { return shape_.size(); }
  const Shape& shape(size_t operand) const { return operands_[operand].shape; }

  int checked_axis(int axis) const {
    check(axis >= 0 && axis < std::ssize(shape_), "an axis is out of range");
    return axis;
  }

  void expect_operands(size_t count) const {
    check(operands_.size() == count, "it has the wrong number of operands");
  }

  void expect_like_result(size_t count, std::initializer_list<int> positions) const {
    expect_operands(count);
    for (const int position : positions) {
      check(operands_[position].element == result_.element, "an operand has the wrong type");
    }
  }

  void expect_indexed(size_t count) const {
    expect_like_result(count, {0});
    check(operands_[1].element == ElementType::int64, "its indices are not int64");
  }

  void expect_shape(Shape actual, const Shape& expected, std::optional<int> free_axis = {}) const {
    check(actual.size() == expected.size(), "a rank is wrong");
    if (free_axis) actual[checked_axis(*free_axis)] = expected[*free_axis];
    check(actual == expected, "an operand has the wrong shape");
  }

  static void expect_broadcast(const Shape& actual, const Shape& expected) {
    check(std::ranges::equal(actual, expected, [](auto& a, auto& b) { return a == b || a == 1; }),
          "an operand does not broadcast to its result");
  }

  void expect_matrices(const Shape& actual, const Size& rows, const Size& columns) const {
    Shape expected = shape_;
    expected[rank() - 2] = rows;
    expected.back() = columns;
    expect_broadcast(actual, expected);
    check(actual[rank() - 2] == rows && actual.back() == columns, "its matrices do not fit");
  }

  void expect_windows(const std::vector<Window>& windows) const {
    check(rank() == windows.size() + 2 && shape(0).size() == rank() && shape(0)[0] == shape_[0],
          "its windows do not fit its operand");
    for (const Window& window : windows) {
      check(window.taps > 0 && window.stride > 0 && window.dilation > 0, "a window is empty");
    }
  }

  void check_epilogue(const Expression& epilogue) const {
    expect_like_result(
        epilogue.empty() ? product_operands : std::max(operands_.size(), product_operands),
        {0, 1, 2});
    check(shape(0).size() == rank(), "a rank is wrong");
    if (epilogue.empty()) return;
    std::vector<TensorType> operands{result_};
    operands.insert(operands.end(), operands_.begin() + product_operands, operands_.end());
    check_expression(epilogue, operands);
  }

  void check_expression(const Expression& expression,
                        const std::vector<TensorType>& operands) const {
    const std::vector<Instruction>& instructions = expression.instructions;
    check(!instructions.empty() && instructions.size() <= Expression::most_instructions &&
              operands.size() <= Expression::most_operands,
          "its expression is empty or too long");
    check(widened(expression.result().type) == result_.element,
          "its expression has the wrong type");
    for (const TensorType& operand : operands) expect_broadcast(operand.shape, shape_);
    for (int position = 0; const Instruction& instruction : instructions) {
      for (const int argument : instruction.used_arguments()) {
        check(argument >= 0 && argument < position, "an instruction comes before its argument");
      }
      const int operand = instruction.arguments[0];
      check(instruction.function != Function::operand ||
                (operand < std::ssize(operands) &&
                 operands[operand].element == widened(instruction.type)),
            "its expression reads a wrong operand");
      ++position;
    }
  }

  const Graph& graph_;
  const Node& node_;
  TensorType result_;
  const Shape& shape_;
  std::vector<TensorType> operands_;
};

}  // namespace

void verify(const Graph& graph) {
  const auto is_before = [](const std::vector<NodeId>& ids, NodeId end) {
    return std::ranges::all_of(ids, [&](NodeId id) { return id >= 0 && id < end; });
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    try {
      check(is_before(node.operands, id), "it comes before an operand");
      for (const Size& size : node.type.shape)
        check(size.bounds().upper >= 0, "a size is negative");
      std::visit(NodeVerifier(graph, node), node.primitive);
    } catch (const Error& error) {
      throw error.at(formatted("node {} lowers to a faulty {} of {}", in_quotes(node.name),
                               name_of(node.primitive), node.type));
    }
  }
  check(is_before(graph.inputs, graph.size()) && is_before(graph.outputs, graph.size()),
        "the graph names an input or an output that it lacks");
}

}  // namespace tenon::ir
