// RNN, GRU and LSTM. The inputs of all steps are projected by one product, and only the state's own
// part is left for the recurrence.
#include <algorithm>
#include <cctype>

#include "ir/quantised.hpp"
#include "ir/recurrence.hpp"
#include "ops/precision.hpp"
#include "ops/quantisation.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

using Activation = CellOptions::Activation;
using Cell = Recurrent::Cell;

std::string in_lower_case(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xFF));
  return name;
}

/// Reads the activations in order. An activation consumes an alpha or a beta only if it uses one.
class ActivationReader {
 public:
  explicit ActivationReader(const Node& node)
      : alphas_(node.attribute<std::vector<float>>("activation_alpha", {})),
        betas_(node.attribute<std::vector<float>>("activation_beta", {})) {}

  Activation read(const std::string& given) {
    const std::string name = in_lower_case(given);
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

/// One operator, with its tensors in the layout [time or direction, batch, ...].
class Layer {
 public:
  Layer(const Node& node, Cell cell, const std::vector<std::string>& usual_activations,
        bool is_quantised = false)
      : node_(node),
        is_quantised_(is_quantised),
        cell_(cell),
        states_(state_count(cell)),
        order_(node.choice<Order>("direction", {"forward", "reverse", "bidirectional"})),
        directions_(order_ == Order::both ? 2 : 1),
        x_(time_first(0)),
        hidden_(node.facts().specialise(node.input(2).size(is_quantised ? -2 : -1))),
        width_(hidden_ * gate_count(cell)) {
    if (node.attribute("hidden_size", hidden_.constant_term()) != hidden_)
      fail_invalid("hidden_size differs from the weights' {}", hidden_);
    if (node.has_input(4)) {
      const Value given = cast(with_shape(node.input(4), {x_.size(1)}), ElementType::int64);
      lengths_ = along_axis(given, 1, 3);
      times_ = along_axis(node.builder().iota(x_.size(0)), 0, 3);
    }
    const auto names = node.attribute<std::vector<std::string>>("activations", {});
    const size_t count = usual_activations.size();
    if (!names.empty() && names.size() < count * directions_)
      fail_invalid("it has {} activations, not {}", names.size(), count * directions_);
    ActivationReader reader(node);
    bool is_usual = true;
    for (size_t i = 0; !names.empty() && i < count * directions_; ++i) {
      activations_[i / count].push_back(reader.read(names[i]));
      is_usual = is_usual && in_lower_case(names[i]) == usual_activations[i % count];
    }
    if (is_usual) activations_ = {};
  }

  /// Y, and the last value of each state.
  Values results() const {
    std::vector<Values> parts(1 + states_);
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
      for (int i = 0; i < states_; ++i)
        parts[1 + i].push_back(slice(last, 2, hidden_ * i, hidden_));
    }
    Values outputs{concat(parts[0], 1)};
    for (int i = 0; i < states_; ++i) outputs.push_back(concat(parts[1 + i], 0));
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

  /// W or R, as [depth, gates]. DynamicQuantizeLSTM stores bytes that way round.
  Value weights(int position, int direction, const Size& depth) const {
    if (!node_.has_input(position)) fail_invalid("it lacks its weights");
    if (!is_quantised_) return transpose(parameter(position, direction, {width_, depth}));
    const Value codes = parameter(position, direction, {node_.facts().specialise(depth), width_});
    if (!is_byte(codes.type())) fail_invalid("its weights are {}, not bytes", codes.type());
    const auto of_each_gate = [&](int which) {
      return parameter(which, direction, node_.input(which).rank() == 1 ? Shape{} : Shape{width_});
    };
    return dequantise(*format_of(codes.type()), codes, codes.shape(),
                      of_each_gate(6 + 2 * position), of_each_gate(7 + 2 * position));
  }

  /// x as it is after a round trip through DynamicQuantizeLinear.
  static Value coarsened(const Value& x) {
    const auto [bytes, scale, zero] = quantised_by_range(x);
    return (cast(bytes, x.type()) - cast(zero, x.type())) * scale;
  }

  Value initial_state(int direction) const {
    Values parts;
    for (int position = 5; position < 5 + states_; ++position) {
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
      if (cell_ == Cell::gru_reset_after) {
        late_bias = slice(second, 0, hidden_ * 2, hidden_);
        second = pad(slice(second, 0, 0, hidden_ * 2), 0, 0, hidden_, 0);
      }
      bias = slice(both, 0, 0, width_) + second;
    }
    const Value projected =
        matmul(is_quantised_ ? coarsened(x) : x, weights(1, direction, x.size(2)), bias);
    CellOptions options{.cell = cell_,
                        .activations = activations_[direction],
                        .couples_gates = node_.flag("input_forget"),
                        .peepholes = parameter(7, direction, {hidden_ * 3}),
                        .is_running = lengths_ ? times_ < lengths_ : Value()};
    if (is_quantised_) options.before_product = coarsened;
    if (node_.has_attribute("clip")) options.clip = node_.attribute<float>("clip");
    return recurrent(options, initial, projected, weights(2, direction, hidden_), late_bias);
  }

  const Node& node_;
  bool is_quantised_;
  Cell cell_;
  int states_;
  Order order_;
  int directions_;
  Value x_;
  Size hidden_;
  Size width_;
  Value lengths_;
  Value times_;
  std::array<std::vector<Activation>, 2> activations_;  // For each direction.
};

Results rnn(Node& node) { return Layer(node, Cell::rnn, {"tanh"}).results(); }
Results gru(Node& node) {
  const Cell cell = node.flag("linear_before_reset") ? Cell::gru_reset_after : Cell::gru;
  return Layer(node, cell, {"sigmoid", "tanh"}).results();
}
template <bool is_quantised>
Results lstm(Node& node) {
  return Layer(node, Cell::lstm, {"sigmoid", "tanh", "tanh"}, is_quantised).results();
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", 1, gru},
      {"LSTM", 1, lstm<false>},
      {"RNN", 1, rnn},
      of_microsoft("DynamicQuantizeLSTM", lstm<true>),
  };
}

}  // namespace tenon::ops
