// The random operators. A draw is a function of the key, the node, the trips of the loops around
// it, and the element's position. So it depends on no thread and no back end.
#include "ops/random.hpp"

#include <numbers>

#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

constexpr ElementType word_type = ElementType::float32;
constexpr int64_t word_range = int64_t{1} << 24;

/// The draws of one node, for a result of one shape.
class Draws {
 public:
  Draws(const Node& node, const Shape& shape) : builder_(node.builder()), shape_(shape) {
    const Values inputs = node.key_inputs();
    const Value key = inputs[0];
    const auto word = [&](int position) { return slice(key, 1, position, 1); };
    const Value zero = builder_.literal(0, word_type);
    const bool is_for_samples = key.size(1) == sample_key_size;
    if (is_for_samples) {
      words_ = {checked_whole(word(0)), zero, checked_whole(word(1))};
      place_by_samples(checked_whole(word(2)));
    } else {
      words_ = {word(0), word(1), word(2)};
      place_by_rows();
    }
    const auto number = static_cast<double>(node.draw_number());
    if (node.has_attribute("seed")) {
      const uint32_t bits = node.has_attribute<float>("seed")
                                ? std::bit_cast<uint32_t>(node.attribute<float>("seed"))
                                : static_cast<uint32_t>(node.attribute<int64_t>("seed"));
      mix_in(zero + (bits >> 16U), zero + (bits & 0xFFFFU));
      mix_in(zero + number, zero);
    } else {
      mix_in((is_for_samples ? zero : word(3)) + number, is_for_samples ? zero : word(4));
    }
    for (const Value& given : std::span(inputs).subspan(1)) {
      const Value trip = reshape(given, {});
      mix_in(cast(call(Function::modulo, {trip, 4096}), word_type), cast(trip / 4096, word_type));
    }
    if (is_for_samples) words_[0] = checked_whole(words_[0]);
  }

  /// In [0, 1), with 24 random bits in float32 and 48 in float64.
  Value uniform(ElementType type) {
    const Value coarse = cast(next_bits(), type) * 0x1p-24;
    return type == ElementType::float64 ? coarse + cast(next_bits(), type) * 0x1p-48 : coarse;
  }

  /// By the method of Box and Muller.
  Value normal(ElementType type) {
    const Value radius = square_root(-2 * log(1 - uniform(type)));
    return radius * call(Function::cos, {uniform(type) * (2 * std::numbers::pi)});
  }

 private:
  /// A header reports an integer that its numbers cannot hold, as 16-bit ones cannot hold a word.
  static Value checked_whole(const Value& x) {
    return cast(cast(x, ElementType::int64), word_type);
  }

  /// The positions up to `count`, as their low words. Their high words go to `overflow_`.
  Value positions(const Size& count, int axis, double weight) {
    if (builder_.facts().decide(at_most(count, word_range), true))
      return along_axis(builder_.iota(count, word_type), axis, 2);
    const Value all = along_axis(builder_.iota(count), axis, 2);
    overflow_ = overflow_ + cast(all / word_range, word_type) * weight;
    return cast(call(Function::modulo, {all, word_range}), word_type);
  }

  Size sizes_from(size_t axis) const {
    return product(std::span(shape_).subspan(std::min(axis, shape_.size())));
  }

  void place_by_rows() {
    rows_ = positions(shape_.empty() ? 1 : shape_[0], 0, 4096);
    columns_ = positions(sizes_from(1), 1, 4);
  }

  void place_by_samples(const Value& samples) {
    const bool is_batch = samples.size(0) != 1;
    if (is_batch && (shape_.empty() || shape_[0] != samples.size(0)))
      fail_unsupported("its random numbers do not have the batch as their first axis");
    rows_ = samples;
    const Size count = sizes_from(is_batch ? 1 : 0);
    columns_ = along_axis(builder_.iota(count, word_type), 1, 2);
  }

  void mix_in(const Value& a, const Value& b) {
    const std::array<Value, 3> old = words_;
    for (int i = 0; i < 3; ++i) {
      words_[i] = call(Function::random_bits,
                       {old[i] - a, old[(i + 1) % 3] - b, old[(i + 2) % 3] - 7919 * i});
    }
  }

  Value next_bits() {
    const Value key = overflow_ + count_++ - words_[2];
    return reshape(call(Function::random_bits, {columns_ - words_[0], rows_ - words_[1], key}),
                   shape_);
  }

  Builder& builder_;
  Shape shape_;
  std::array<Value, 3> words_;
  Value rows_;
  Value columns_;
  Value overflow_ = builder_.literal(0, word_type);
  int count_ = 0;  // An element takes at most four draws.
};

ElementType float_type(const Node& node, ElementType fallback) {
  const ElementType type = node.element_type("dtype", fallback);
  if (!is_float(type)) fail_invalid("it cannot draw {}", type);
  return type;
}

Value draw_uniform(const Node& node, const Shape& shape, ElementType type) {
  Value x = Draws(node, shape).uniform(working_type(type));
  // Rounding to 16 bits must not reach 1.
  const double steps = type == ElementType::float16 ? 2048 : 256;
  if (bit_width(type) == 16) x = round_down(x * steps) / steps;
  const double low = node.attribute("low", 0.0F);
  return cast(low + (node.attribute("high", 1.0F) - low) * x, type);
}

Value draw_normal(const Node& node, const Shape& shape, ElementType type) {
  const Value x = Draws(node, shape).normal(working_type(type));
  return cast(node.attribute("mean", 0.0F) + node.attribute("scale", 1.0F) * x, type);
}

template <Value (*draw)(const Node&, const Shape&, ElementType)>
Results of_shape(Node& node) {
  const auto sizes = node.attribute<std::vector<int64_t>>("shape");
  element_count({sizes.begin(), sizes.end()});
  return draw(node, {sizes.begin(), sizes.end()}, float_type(node, ElementType::float32));
}

template <Value (*draw)(const Node&, const Shape&, ElementType)>
Results like_input(Node& node) {
  return draw(node, node.input(0).shape(), float_type(node, node.input(0).type()));
}

Results bernoulli(Node& node) {
  const Value p = widened(node.input(0));
  require_floats({p});
  return cast(Draws(node, p.shape()).uniform(p.type()) < p,
              node.element_type("dtype", node.input(0).type()));
}

Results multinomial(Node& node) {
  const Value logits = widened(node.input(0));
  const int64_t count = node.attribute("sample_size", 1);
  if (logits.rank() != 2 || count < 0)
    fail_invalid("it needs an input of 2 axes, and a sample_size of 0 or more");
  const Value weights = exp(logits - reduce(Reduction::maximum, logits, {1}));
  const Value totals = prefix_scan(Reduction::sum, weights, 1);
  const Value levels = Draws(node, {logits.size(0), count}).uniform(logits.type()) *
                       slice(totals, 1, logits.size(1) - 1, 1);
  // The first class whose total is above the level. Rounding must not pick one of no weight.
  const Value is_past =
      logical_and(unsqueeze(levels, 2) < unsqueeze(totals, 1), unsqueeze(weights > 0, 1));
  return cast(squeeze(reduce(Reduction::arg_maximum, cast(is_past, word_type), {2}), 2),
              node.element_type("dtype", ElementType::int32));
}

/// Whether the graph itself says that a Dropout is in training mode.
bool is_set_to_train(const onnx::Node& node, const onnx::Graph& graph) {
  if (node.inputs.size() < 3 || node.inputs[2].empty()) return false;
  const auto is_true = [](const std::shared_ptr<StoredTensor>& flag) {
    return flag->type() == ElementType::boolean &&
           to_integers(flag->read()) == std::vector<int64_t>{1};
  };
  for (const onnx::Initializer& stored : graph.initializers) {
    if (stored.name == node.inputs[2]) return is_true(stored.tensor);
  }
  for (const onnx::Node& other : graph.nodes) {
    if (other.outputs.empty() || other.outputs[0] != node.inputs[2]) continue;
    const auto* value = attribute_of<std::shared_ptr<StoredTensor>>(other, "value");
    return value != nullptr && is_true(*value);
  }
  return false;
}

Results dropout(Node& node) {
  const Value x = node.input(0);
  const bool trains = node.has_input(2) && node.integer(2) != 0;
  const double ratio = !trains ? 0 : node.has_input(1) ? node.real(1) : 0.5;
  if (ratio == 0) {
    const ElementType mask = node.opset() >= 10 ? ElementType::boolean : x.type();
    return Values{x, broadcast_to(node.builder().literal(1, mask), x.shape())};
  }
  if (!(ratio > 0 && ratio < 1)) fail_invalid("its ratio is {}, and not in [0, 1)", ratio);
  if (node.draw_number() == 0)
    fail_unsupported("a training_mode that a call turns on is unsupported: store it as a constant");
  const Value stays = Draws(node, x.shape()).uniform(word_type) >= ratio;
  return Values{x * cast(stays, x.type()) * (1 / (1 - ratio)), stays};
}

bool always(const onnx::Node& /*node*/, const onnx::Graph& /*graph*/) { return true; }

consteval Operator drawing(Operator row, decltype(Operator::draws) draws = always) {
  row.draws = draws;
  return row;
}

}  // namespace

Operators random_operators() {
  return {
      drawing({"Bernoulli", 15, bernoulli}),
      drawing({"Dropout", 1, dropout, "To drop anything, `training_mode` must be a constant"},
              is_set_to_train),
      drawing({"Multinomial", 7, multinomial}),
      drawing({"RandomNormal", 1, of_shape<draw_normal>}),
      drawing(with_rule(rules::only_read, {"RandomNormalLike", 1, like_input<draw_normal>})),
      drawing({"RandomUniform", 1, of_shape<draw_uniform>}),
      drawing(with_rule(rules::only_read, {"RandomUniformLike", 1, like_input<draw_uniform>})),
  };
}

}  // namespace tenon::ops
