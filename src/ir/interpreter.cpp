#include "ir/interpreter.hpp"

#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/deadline.hpp"
#include "ir/composites.hpp"
#include "ir/loops.hpp"
#include "ir/scalar_evaluation.hpp"
#include "ir/strides.hpp"
#include "system/float_environment.hpp"
#include "tensor/strided.hpp"

namespace tenon::ir {
namespace {

/// Whether a sorts before b, with NaN after every number.
bool precedes(Scalar a, Scalar b, ElementType type) {
  if (is_float(type)) return a.real() < b.real() || (std::isnan(b.real()) && !std::isnan(a.real()));
  return evaluate(Function::less, type, a, b).integer() != 0;
}

/// One `operator()` for each kind of node.
class Evaluation {
 public:
  Evaluation(const Node& node, Symbols symbols, std::span<const TensorView> operands,
             const TensorView& result)
      : node_(node), symbols_(symbols), in_(operands), out_(result) {}

  void operator()(const Input& /*input*/) const { fail_invalid("an input has no value here"); }
  void operator()(const Stored& stored) const { copy_elements(stored.tensor->read(), out_); }
  void operator()(const Map& map) const { evaluate(map.expression, in_, out_); }

  void operator()(const Sizes& sizes) const {
    fill([&](int64_t position) { return sizes.values[position].evaluate(symbols_); });
  }
  void operator()(const Iota& /*iota*/) const {
    fill([](int64_t position) { return position; });
  }

  void operator()(const View& view) const {
    const auto [offset, strides] = strides_of(view, in_[0].strides, symbols_);
    copy_elements(advanced(TensorView(in_[0].data, out_.type, out_.shape, strides), offset), out_);
  }

  void operator()(const Reshape& /*reshape*/) const {
    if (out_.is_contiguous()) return copy_elements(in_[0], {out_.data, out_.type, in_[0].shape});
    int64_t position = 0;
    walk<1>(out_.shape, {&out_.strides}, [&](const auto& at) {
      store(out_, at[0], load(in_[0], offset_at(in_[0].shape, in_[0].strides, position++)));
    });
  }

  void operator()(const Concat& concat) const {
    int64_t start = 0;
    for (const TensorView& part : in_) {
      copy_elements(part, narrowed(out_, concat.axis, start, part.shape[concat.axis]));
      start += part.shape[concat.axis];
    }
  }

  void operator()(const Reduce& reduce) const {
    const TensorView& x = in_[0];
    Dims inner = Dims::filled(x.rank(), 1);
    for (const int axis : reduce.axes) inner[axis] = x.shape[axis];
    walk<2>(out_.shape, {&out_.strides, &x.strides}, [&](const auto& at) {
      Scalar total = identity_of(reduce.kind, x.type);
      int64_t position = 0;
      int64_t best = 0;
      walk<1>(inner, {&x.strides}, [&](const auto& within) {
        const Scalar next =
            evaluate(combiner(reduce.kind), x.type, total, load(x, at[1] + within[0]));
        if (precedes(total, next, x.type) || precedes(next, total, x.type)) best = position;
        total = next;
        ++position;
      });
      store(out_, at[0],
            reduce.kind >= Reduction::arg_maximum ? Scalar::from_integer(best) : total);
    });
  }

  void operator()(const MatMul& matmul) const {
    const size_t last = out_.rank() - 1;
    const int64_t depth = in_[0].shape[last];
    Dims a = broadcast_strides(in_[0].shape, in_[0].strides);
    Dims b = broadcast_strides(in_[1].shape, in_[1].strides);
    const Dims bias = broadcast_strides(in_[2].shape, in_[2].strides);
    const int64_t a_step = std::exchange(a[last], 0);
    const int64_t b_step = std::exchange(b[last - 1], 0);
    const bool is_real = is_float(out_.type);
    constexpr int64_t chunk = 256;
    std::array<Scalar, chunk> x;
    std::array<Scalar, chunk> y;
    walk<4>(out_.shape, {&out_.strides, &a, &b, &bias}, [&](const auto& at) {
      const Scalar start = load(in_[2], at[3]);
      double real = start.real();
      std::uint64_t integer = start.integer();
      for (int64_t k = 0; k < depth; k += chunk) {
        const int64_t count = std::min(chunk, depth - k);
        pacer_.add(count);
        load(out_.type, in_[0].data, at[1] + k * a_step, a_step, count, x.data());
        load(out_.type, in_[1].data, at[2] + k * b_step, b_step, count, y.data());
        for (int64_t i = 0; is_real && i < count; ++i) real += x[i].real() * y[i].real();
        for (int64_t i = 0; !is_real && i < count; ++i) {
          integer += static_cast<std::uint64_t>(x[i].integer()) * y[i].integer();
        }
      }
      store(
          out_, at[0],
          is_real ? Scalar::from_real(real) : Scalar::from_integer(static_cast<int64_t>(integer)));
    });
    if (matmul.epilogue.empty()) return;
    std::array<TensorView, Expression::most_operands> operands{out_};
    std::ranges::copy(in_.subspan(product_operands), operands.begin() + 1);
    evaluate(matmul.epilogue, std::span(operands).first(in_.size() - product_operands + 1), out_);
  }

  void operator()(const Gather& gather) const { take(gather); }
  void operator()(const GatherElements& gather) const { take(gather); }

  void operator()(const Scatter& scatter) const {
    copy_elements(in_[0], out_);
    const Dims to = with_axis(out_.strides, scatter.axis, 0);
    walk<3>(in_[1].shape, {&to, &in_[1].strides, &in_[2].strides}, [&](const auto& at) {
      const int64_t index = checked_index(in_[1].as<int64_t>()[at[1]], out_.shape[scatter.axis]);
      const int64_t place = at[0] + index * out_.strides[scatter.axis];
      Scalar value = load(in_[2], at[2]);
      if (scatter.combine) {
        value = evaluate(combiner(*scatter.combine), out_.type, load(out_, place), value);
      }
      store(out_, place, value);
    });
  }

  void operator()(const PrefixScan& scan) const {
    const int axis = scan.axis;
    for_each_line(axis, [&](const auto& at) {
      Scalar total = identity_of(scan.kind, out_.type);
      for (int64_t i = 0; i < out_.shape[axis]; ++i) {
        pacer_.add();
        const Scalar next = load(in_[0], at[1] + i * in_[0].strides[axis]);
        total = evaluate(combiner(scan.kind), out_.type, total, next);
        store(out_, at[0] + i * out_.strides[axis], total);
      }
    });
  }

  // A heap sort, because it works in place on a strided line.
  void operator()(const Sort& sort) const {
    const int64_t length = out_.shape[sort.axis];
    for_each_line(sort.axis, [&](const auto& at) {
      const auto slot = [&](int64_t i) -> int64_t& {
        return out_.as<int64_t>()[at[0] + i * out_.strides[sort.axis]];
      };
      const auto before = [&](int64_t i, int64_t j) {
        pacer_.add();
        Scalar a = load(in_[0], at[1] + slot(i) * in_[0].strides[sort.axis]);
        Scalar b = load(in_[0], at[1] + slot(j) * in_[0].strides[sort.axis]);
        if (sort.descending) std::swap(a, b);
        return precedes(a, b, in_[0].type) || (!precedes(b, a, in_[0].type) && slot(i) < slot(j));
      };
      const auto sift = [&](int64_t parent, int64_t end) {
        for (int64_t child = 2 * parent + 1; child < end; parent = child, child = 2 * child + 1) {
          if (child + 1 < end && before(child, child + 1)) ++child;
          if (!before(parent, child)) return;
          std::swap(slot(parent), slot(child));
        }
      };
      for (int64_t i = 0; i < length; ++i) slot(i) = i;
      for (int64_t i = length / 2; i-- > 0;) sift(i, length);
      for (int64_t end = length; end-- > 1; sift(0, end)) std::swap(slot(0), slot(end));
    });
  }

  void operator()(const AnyOf<Loop, Result> auto& /*part*/) const {
    fail_invalid("a loop runs only as part of its graph");
  }

  /// Its body has the symbols of the graph around it, so it is not decomposed at fixed sizes.
  void operator()(const Region& region) const {
    const Graph& body = *region.body;
    const auto rows_at = [&](const TensorView& data, const TensorView& indices) {
      Tensor rows(data.type, with_axis(data.shape, 0, indices.size()));
      evaluate({Gather{0}}, {}, std::array{data, indices}, rows.view());
      return rows;
    };
    std::vector<Tensor> gathered;
    std::vector<TensorView> inputs;
    for (const auto [data, indices] : region.entries) {
      inputs.push_back(indices == Region::Entry::direct
                           ? in_[data]
                           : gathered.emplace_back(rows_at(in_[data], in_[indices])).view());
    }
    const Tensor rows = interpret(body, symbols_, inputs)[0];
    if (!region.sums) return copy_elements(rows, out_);
    const int64_t count = rows.shape()[0];
    const Tensor ordered = rows_at(rows.view(), narrowed(in_.back(), 0, 0, count));
    const TensorView targets(narrowed(in_.back(), 0, count, count).data, ElementType::int64,
                             rows.shape(),
                             with_axis(Dims::filled(out_.rank(), 0), 0, in_.back().strides[0]));
    evaluate({Scatter{0, Reduction::sum}}, {},
             std::array{in_[in_.size() - 2], targets, ordered.view()}, out_);
  }

  template <AnyComposite Composite>
  void operator()(Composite composite) const {
    if constexpr (requires { composite.windows; }) {
      for (Window& window : composite.windows) window.padding = window.padding.evaluate(symbols_);
    }
    if constexpr (requires { composite.count; })
      composite.count = composite.count.evaluate(symbols_);
    evaluate_in_pieces(composite);
  }

 private:
  void evaluate_in_pieces(const Primitive& composite) const {
    Facts facts;
    Builder builder(facts);
    builder.set_name(node_.name);
    Values operands;
    for (const TensorView& x : in_) operands.push_back(builder.input({x.type, shape_of(x.shape)}));
    const Graph body = builder.finish({decompose(composite, operands, shape_of(out_.shape))});
    copy_elements(interpret(body, {}, in_)[0], out_);
  }

  template <size_t count, class Visit>
  void walk(const Dims& shape, const std::array<const Dims*, count>& strides, Visit visit) const {
    for_each_index<count>(shape, strides, [&](const auto& at) {
      pacer_.add();
      visit(at);
    });
  }

  template <class IntegerAt>
  void fill(IntegerAt integer_at) const {
    int64_t position = 0;
    walk<1>(out_.shape, {&out_.strides}, [&](const auto& at) {
      const Scalar value = Scalar::from_integer(integer_at(position++));
      store(out_, at[0], convert(value, ElementType::int64, out_.type));
    });
  }

  template <class Visit>
  void for_each_line(int axis, Visit visit) const {
    walk<2>(with_axis(out_.shape, axis, 1), {&out_.strides, &in_[0].strides}, visit);
  }

  void take(const Picking& picking) const {
    const TensorView& x = in_[0];
    const GatherStrides strides = picking.strides(x.strides, in_[1].strides);
    walk<3>(out_.shape, {&out_.strides, &strides.data, &strides.indices}, [&](const auto& at) {
      const int64_t index = checked_index(in_[1].as<int64_t>()[at[2]], x.shape[picking.axis]);
      store(out_, at[0], load(x, at[1] + index * strides.step));
    });
  }

  const Node& node_;
  Symbols symbols_;
  std::span<const TensorView> in_;
  const TensorView& out_;
  mutable DeadlinePacer pacer_;
};

std::vector<Tensor> run_trips(const Loop& loop, Symbols symbols,
                              std::span<const TensorView> operands) {
  std::vector<Tensor> results;
  for (int i = 0; i < std::ssize(loop.body->outputs); ++i) {
    const auto [element, shape] = type_of_result(loop, i);
    results.push_back(i < loop.state_count ? Tensor::copy_of(operands[i])
                                           : Tensor(element, evaluate(shape, symbols)));
  }
  std::vector<TensorView> arguments(operands.begin(), operands.end());
  for (int64_t trip = 0; trip < loop.trips.evaluate(symbols); ++trip) {
    for (int i = 0; i < loop.state_count + loop.sequence_count; ++i)
      arguments[i] = i < loop.state_count ? results[i].view() : first_axis_at(operands[i], trip);
    const std::vector<Tensor> next = interpret(*loop.body, symbols, arguments);
    std::copy_n(next.begin(), loop.state_count, results.begin());
    for (size_t i = loop.state_count; i < next.size(); ++i)
      copy_elements(next[i], first_axis_at(results[i].view(), trip));
  }
  return results;
}

/// Computes `roots`, and frees each other value after its last use.
std::vector<Tensor> compute(const Graph& graph, std::span<const NodeId> roots, Symbols symbols,
                            std::span<const TensorView> inputs, const KnownValues& known) {
  const DefaultFloatEnvironment environment;
  const std::vector<NodeId> order = ancestors(graph, roots, known);
  std::unordered_map<NodeId, NodeId> last_use;
  for (const NodeId id : order) {
    for (const NodeId operand : graph[id].operands) last_use[operand] = id;
  }
  for (const NodeId root : roots) last_use[root] = graph.size();

  std::unordered_map<NodeId, Tensor> values;
  std::unordered_map<NodeId, std::vector<Tensor>> of_loops;
  for (const NodeId id : order) {
    check_deadline();
    if (const auto found = known.find(id); found != known.end()) {
      values[id] = found->second;
      continue;
    }
    const Node& node = graph[id];
    std::vector<TensorView> operands;
    for (const NodeId operand : node.operands) operands.push_back(values.at(operand).view());
    if (const auto* input = node.as<Input>()) {
      values[id] = Tensor::copy_of(inputs[input->position]);
    } else if (const auto* stored = node.as<Stored>()) {
      values[id] = stored->tensor->read();
    } else if (const auto* loop = node.as<Loop>()) {
      values[id] = Tensor(node.type.element, {0});
      of_loops[id] = run_trips(*loop, symbols, operands);
    } else if (const auto* result = node.as<Result>()) {
      values[id] = std::move(of_loops.at(node.operands[0])[result->position]);
    } else {
      values[id] = Tensor(node.type.element, evaluate(node.type.shape, symbols));
      try {
        evaluate(node, symbols, operands, values[id].view());
      } catch (const Error& error) {
        throw error.at("node " + in_quotes(node.name));
      }
    }
    for (const NodeId operand : node.operands) {
      if (last_use[operand] == id) values.erase(operand);
    }
  }
  std::vector<Tensor> results;
  for (const NodeId root : roots) results.push_back(values.at(root));
  return results;
}

}  // namespace

void evaluate(const Node& node, Symbols symbols, std::span<const TensorView> operands,
              const TensorView& result) {
  if (result.size() > 0) std::visit(Evaluation(node, symbols, operands, result), node.primitive);
}

std::vector<Tensor> interpret(const Graph& graph, Symbols symbols,
                              std::span<const TensorView> inputs) {
  return compute(graph, graph.outputs, symbols, inputs, {});
}

Tensor evaluate_constant(const Graph& graph, NodeId id, Symbols symbols, const KnownValues& known) {
  return compute(graph, {&id, 1}, symbols, {}, known)[0];
}

}  // namespace tenon::ir
