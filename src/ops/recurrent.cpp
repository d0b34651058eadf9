// RNN, GRU and LSTM. The inputs of all steps are projected by one product, and only the state's own
// part is left for the recurrence.
#include <algorithm>
#include <cctype>

#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

using Activation = std::function<Value(const Value&)>;

/// Reads the activations in order. An activation consumes an alpha or a beta only if it uses one.
class ActivationReader {
 public:
  explicit ActivationReader(const Node& node)
      : alphas_(node.attribute<std::vector<float>>("activation_alpha", {})),
        betas_(node.attribute<std::vector<float>>("activation_beta", {})) {}

  Activation read(const std::string& given) {
    std::string name = given;
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xFF));
    for (const Function plain : {Function::relu, Function::tanh, Function::sigmoid,
                                 Function::softsign, Function::softplus}) {
      if (name == info(plain).name) return [=](const Value& x) { return call(plain, {x}); };
    }
    if (name == "leakyrelu")
      return [a = next(alphas_, 0.01F)](const Value& x) {
        return call(Function::leaky_relu, {x, a});
      };
    if (name == "elu")
      return [a = next(alphas_, 1)](const Value& x) { return call(Function::elu, {x, a}); };
    if (name == "thresholdedrelu")
      return [a = next(alphas_, 1)](const Value& x) { return select(x > a, x, 0); };
    const bool is_hard = name == "hardsigmoid";
    const float a = next(alphas_, is_hard ? 0.2F : 1);
    const float b = next(betas_, is_hard ? 0.5F : name == "affine" ? 0 : 1);
    if (is_hard) return [=](const Value& x) { return call(Function::hard_sigmoid, {x, a, b}); };
    if (name == "affine") return [=](const Value& x) { return a * x + b; };
    if (name == "scaledtanh")
      return [=](const Value& x) { return a * call(Function::tanh, {b * x}); };
    fail_invalid("{} is not an activation", in_quotes(given));
  }

 private:
  static float next(std::vector<float>& values, float fallback) {
    if (values.empty()) return fallback;
    const float value = values.front();
    values.erase(values.begin());
    return value;
  }

  std::vector<float> alphas_;
  std::vector<float> betas_;
};

/// What one step sees. Each matrix has a row for each sample.
struct Step {
  const Node& node;
  std::span<const Activation> activations;
  Value state;
  Value projected;   ///< x W + the biases
  Value recurrence;  ///< R[hidden, gates * hidden]
  /// The part of R's bias that a GRU with linear_before_reset adds before its reset gate.
  Value bias;
  Value peepholes;

  /// `count` blocks of x's last axis, from block `first`. Each block is as long as the hidden size.
  Value part(const Value& x, int first, int count = 1) const {
    return slice(x, -1, recurrence.size(0) * first, recurrence.size(0) * count);
  }
  Value activate(int which, const Value& x) const {
    if (!node.has_attribute("clip")) return activations[which](x);
    const auto limit = node.attribute<float>("clip");
    return activations[which](clip(x, -limit, limit));
  }
};

Value rnn_step(const Step& step) {
  return step.activate(0, matmul(step.state, step.recurrence, step.projected));
}

Value gru_step(const Step& step) {
  const Value& h = step.state;
  const Value gates = step.activate(
      0, matmul(h, step.part(step.recurrence, 0, 2), step.part(step.projected, 0, 2)));
  const Value update = step.part(gates, 0);
  const Value reset = step.part(gates, 1);
  const Value weights = step.part(step.recurrence, 2);
  const Value given = step.part(step.projected, 2);
  const Value candidate = step.node.flag("linear_before_reset")
                              ? given + reset * matmul(h, weights, step.bias)
                              : matmul(reset * h, weights, given);
  return (1 - update) * step.activate(1, candidate) + update * h;
}

/// The state is h and c side by side. The gates are in the order input, output, forget, cell.
Value lstm_step(const Step& step) {
  const Value sums = matmul(step.part(step.state, 0), step.recurrence, step.projected);
  const auto gate = [&](int which, const Value& cell) {
    const Value sum = step.part(sums, which);
    return step.activate(0, step.peepholes ? sum + step.part(step.peepholes, which) * cell : sum);
  };
  const Value before = step.part(step.state, 1);
  const Value input = gate(0, before);
  const Value forget = step.node.flag("input_forget") ? 1 - input : gate(2, before);
  const Value cell = forget * before + input * step.activate(1, step.part(sums, 3));
  return concat({gate(1, cell) * step.activations[2](cell), cell}, 1);
}

struct Cell {
  int gates;
  int states;
  std::vector<std::string> activations;
  Value (*step)(const Step&);
};

/// One operator, with its tensors in the layout [time or direction, batch, ...].
class Layer {
 public:
  Layer(const Node& node, Cell cell)
      : node_(node),
        cell_(std::move(cell)),
        order_(node.choice<Order>("direction", {"forward", "reverse", "bidirectional"})),
        directions_(order_ == Order::both ? 2 : 1),
        x_(time_first(0)),
        hidden_(node.facts().specialise(node.input(2).size(-1))),
        width_(hidden_ * cell_.gates) {
    if (node.attribute("hidden_size", hidden_.constant_term()) != hidden_)
      fail_invalid("hidden_size differs from the weights' {}", hidden_);
    if (node.has_input(4)) {
      const Value given = cast(with_shape(node.input(4), {x_.size(1)}), ElementType::int64);
      lengths_ = along_axis(given, 1, 3);
      times_ = along_axis(node.builder().iota(x_.size(0)), 0, 3);
    }
    const auto names = node.attribute<std::vector<std::string>>("activations", {});
    const size_t count = cell_.activations.size();
    if (!names.empty() && names.size() < count * directions_)
      fail_invalid("it has {} activations, not {}", names.size(), count * directions_);
    ActivationReader reader(node);
    for (size_t i = 0; i < count * directions_; ++i)
      activations_.push_back(reader.read(names.empty() ? cell_.activations[i % count] : names[i]));
  }

  /// Y, and the last value of each state.
  Values results() const {
    std::vector<Values> parts(1 + cell_.states);
    for (int direction = 0; direction < directions_; ++direction) {
      const bool reverses = order_ == Order::reverse || direction == 1;
      const Value initial = initial_state(direction);
      const Value states = run(direction, reverses ? reversed(x_) : x_, initial);
      Value y = slice(states, 2, 0, hidden_);
      if (reverses) y = reversed(y);
      parts[0].push_back(unsqueeze(lengths_ ? select(times_ < lengths_, y, 0) : y, 1));
      Value last = node_.facts().decide(equal(x_.size(0), 0), false)
                       ? unsqueeze(initial, 0)
                       : slice(states, 0, x_.size(0) - 1, 1);
      if (lengths_) last = select(lengths_ > 0, last, 0);
      for (int i = 0; i < cell_.states; ++i)
        parts[1 + i].push_back(slice(last, 2, hidden_ * i, hidden_));
    }
    Values outputs{concat(parts[0], 1)};
    for (int i = 0; i < cell_.states; ++i) outputs.push_back(concat(parts[1 + i], 0));
    for (Value& output : outputs)
      output =
          cast(node_.flag("layout") ? move_axis(output, -2, 0) : output, node_.input(0).type());
    return outputs;
  }

 private:
  enum class Order { forward, reverse, both };

  Value time_first(int position) const {
    const Value x = widened(node_.input(position));
    if (x.rank() != 3) fail_invalid("input {} has {} axes, not 3", position, x.rank());
    return node_.flag("layout") ? move_axis(x, 1, 0) : x;
  }

  /// One direction's part of an input, or nothing if it is omitted.
  Value parameter(int position, int direction, Shape shape) const {
    if (!node_.has_input(position)) return {};
    shape.insert(shape.begin(), directions_);
    return element(with_shape(widened(node_.input(position)), shape), 0, direction);
  }

  Value initial_state(int direction) const {
    Values parts;
    for (int position = 5; position < 5 + cell_.states; ++position) {
      const Value given =
          node_.has_input(position) ? time_first(position) : node_.builder().literal(0, x_.type());
      parts.push_back(
          element(broadcast_to(given, {directions_, x_.size(1), hidden_}), 0, direction));
    }
    return concat(parts, 1);
  }

  /// Each sample backwards, within its own length.
  Value reversed(const Value& x) const {
    if (!lengths_) return reverse(x, 0);
    const Value sources = select(times_ < lengths_, lengths_ - 1 - times_, times_);
    return gather_elements(x, broadcast_to(sources, x.shape()), 0);
  }

  /// The state after each step. A sample's state stops changing at the end of its sequence.
  Value run(int direction, const Value& x, const Value& initial) const {
    Value bias;
    Value late_bias;
    if (const Value both = parameter(3, direction, {width_ * 2})) {
      Value second = slice(both, 0, width_, width_);
      if (cell_.step == gru_step && node_.flag("linear_before_reset")) {
        late_bias = slice(second, 0, hidden_ * 2, hidden_);
        second = pad(slice(second, 0, 0, hidden_ * 2), 0, 0, hidden_, 0);
      }
      bias = slice(both, 0, 0, width_) + second;
    }
    if (!node_.has_input(1)) fail_invalid("it lacks its weights");
    Values sequences{matmul(x, transpose(parameter(1, direction, {width_, x.size(2)})), bias)};
    if (lengths_) sequences.push_back(times_ < lengths_);
    const Value peepholes = parameter(7, direction, {hidden_ * 3});
    Values others{transpose(parameter(2, direction, {width_, hidden_}))};
    if (late_bias || peepholes) others.push_back(late_bias ? late_bias : peepholes);

    const size_t count = cell_.activations.size();
    return recur(initial, sequences, others, [&](const Values& in) {
      const Value next =
          cell_.step({.node = node_,
                      .activations = std::span(activations_).subspan(direction * count),
                      .state = in[0],
                      .projected = in[1],
                      .recurrence = in[1 + sequences.size()],
                      .bias = late_bias ? in.back() : Value(),
                      .peepholes = peepholes ? in.back() : Value()});
      return lengths_ ? select(in[2], next, in[0]) : next;
    });
  }

  const Node& node_;
  Cell cell_;
  Order order_;
  int directions_;
  Value x_;
  Size hidden_;
  Size width_;
  Value lengths_;
  Value times_;
  std::vector<Activation> activations_;
};

Results rnn(Node& node) { return Layer(node, {1, 1, {"Tanh"}, rnn_step}).results(); }
Results gru(Node& node) { return Layer(node, {3, 1, {"Sigmoid", "Tanh"}, gru_step}).results(); }
Results lstm(Node& node) {
  return Layer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}).results();
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", 1, gru},
      {"LSTM", 1, lstm},
      {"RNN", 1, rnn},
  };
}

}  // namespace tenon::ops
