#include "ir/quantised.hpp"

namespace tenon::ir {
namespace {

constexpr ElementType single_type = ElementType::float32;

/// One byte for each code.
Value unpacked(const Value& bytes, int bits) {
  if (bits >= 8) return bytes;
  Builder& builder = bytes.builder();
  const Value shifts = cast(builder.iota(8 / bits) * bits, bytes.type());
  const Value moved = call(Function::shift_right, {unsqueeze(bytes, 1), shifts});
  return flatten(call(Function::bit_and, {moved, (1 << bits) - 1.0}), 0, 2);
}

Value values_of_codes(const WeightFormat& format, const Value& codes) {
  const bool is_plain =
      format.type == codes.type() ||
      (format.decoding == WeightFormat::Decoding::integer && format.sign_bit == 0);
  if (is_plain) return cast(codes, single_type);
  std::vector<double> values(size_t{1} << format.bits);
  for (unsigned code = 0; code < values.size(); ++code) values[code] = format.value(code);
  const Value table =
      codes.builder().constant(tensor_of_reals(single_type, {std::ssize(values)}, values));
  return gather(table, cast(codes, ElementType::int64), 0);
}

Value translated(const Value& bytes, const Value& table) {
  return gather(table, cast(bytes, ElementType::int64), 0);
}

}  // namespace

Value dequantise(const WeightFormat& format, const Value& codes, const Shape& shape, Operand scales,
                 Operand zeros, Dims blocks) {
  Builder& builder = codes.builder();
  const int rank = static_cast<int>(shape.size());
  if (blocks.empty()) blocks = Dims::filled(shape.size(), 1);
  const Value one = builder.literal(1, single_type);
  const Value scale = with_rank(cast(scales.like(one), single_type), rank);
  const Value zero = with_rank(cast(zeros.like(one), single_type), rank);
  const Shape both = broadcast_shapes({scale.shape(), zero.shape()}, builder.facts());
  return builder.add(
      Dequantise{&format, 0, row_major_strides(evaluate(shape)), blocks},
      {flatten(codes, 0, codes.rank()), broadcast_to(scale, both), broadcast_to(zero, both)},
      {single_type, shape});
}

Value decoded(Builder& builder, const StoredTensor& packed) {
  return dequantise(*format_of(packed.type()), builder.stored(packed.codes()),
                    shape_of(packed.shape()));
}

Value convolve_integers(const Value& x, const Value& weights, const Value& bias,
                        const Value& x_zero, const Value& weight_zeros,
                        const std::vector<Window>& windows, const Shape& outputs) {
  Builder& builder = x.builder();
  const auto checked = [&](const Value& given, ElementType type, const Shape& shape) {
    if (given && given.type() != type)
      fail_invalid("it has {} where it needs {}", given.type(), type);
    return broadcast_to(given ? given : builder.literal(0, type), shape);
  };
  if (!is_byte(x.type()) || !is_byte(weights.type()))
    fail_invalid("it needs int8 or uint8, but got {} and {}", x.type(), weights.type());
  // This node only checks the shapes, and is left dead.
  const Value plain =
      convolve(windows.empty() ? unsqueeze(x, 0) : x, weights, {}, windows, outputs);
  Shape shape = windows.empty() ? x.shape() : plain.shape();
  shape.back() = plain.size(-1);
  const Value image = windows.empty() ? squeeze(plain.operand(0), 0) : plain.operand(0);
  return builder.add(
      IntegerConv{windows},
      {image, plain.operand(1), checked(bias, ElementType::int32, {shape.back()}),
       checked(x_zero, x.type(), {}), checked(weight_zeros, weights.type(), {shape.back()})},
      {ElementType::int32, shape});
}

ElementType exact_type(const Size& terms) {
  constexpr int64_t most_in_float32 = (int64_t{1} << 24) / (255 * 255);
  return terms.is_constant() && terms.constant_term() <= most_in_float32 ? single_type
                                                                         : ElementType::float64;
}

Value along_filters(const Value& values, const Value& weights) {
  Shape shape(weights.rank(), 1);
  shape.front() = weights.size(0);
  shape.back() = weights.size(-1);
  return reshape(values, shape);
}

Value sum_of_centred(const IntegerConv& conv, const Value& x, const Value& weights,
                     const Value& bias, const Shape& shape) {
  if (!conv.windows.empty())
    return convolve(x, weights, bias, conv.windows, {shape.begin() + 1, shape.end() - 1});
  return reshape(matmul(with_rank(x, std::max(x.rank(), 2)), squeeze(weights, 0), bias), shape);
}

Value decompose_quantised(const Dequantise& weights, const Values& in, const Shape& shape) {
  Builder& builder = in[0].builder();
  View view{{weights.first}, {}};
  for (const int64_t stride : weights.strides)
    view.axes.push_back(stride == 0 ? View::Axis{} : View::Axis{0, stride});
  const Value codes =
      builder.add(view, {unpacked(in[0], weights.format->bits)}, {in[0].type(), shape});
  const auto for_each_weight = [&](Value values) {
    for (int axis = 0; axis < values.rank(); ++axis) {
      if (weights.blocks[axis] > 1 && values.size(axis) != 1)
        values =
            gather(values, builder.iota(shape[axis]) / builder.size(weights.blocks[axis]), axis);
    }
    return values;
  };
  return (values_of_codes(*weights.format, codes) - for_each_weight(in[2])) *
         for_each_weight(in[1]);
}

Value decompose_quantised(const IntegerConv& conv, const Values& in, const Shape& shape) {
  const Size terms = floor_divide(product(in[1].shape()), shape.back());
  const ElementType type = is_literal(in[2], 0) ? exact_type(terms) : ElementType::float64;
  const auto centred = [&](const Value& x, const Value& zero) {
    return is_literal(zero, 0) ? cast(x, type) : cast(x, type) - cast(zero, type);
  };
  const Value sums =
      sum_of_centred(conv, centred(in[0], in[3]), centred(in[1], along_filters(in[4], in[1])),
                     is_literal(in[2], 0) ? Value() : cast(in[2], type), shape);
  Value v = cast(cast(sums, ElementType::int64), ElementType::int32);
  auto next = in.begin() + IntegerConv::first_stage_operand;
  for (const auto& [residual_scale, rounds, low, high] : conv.stages) {
    v = cast(v, single_type) * next[0] + next[1];
    next += 2;
    if (residual_scale != 0) v = v + cast(*next++, single_type) * residual_scale;
    if (rounds) v = clip(call(Function::round_even, {v}), low, high);
  }
  if (!conv.stages.empty() && conv.stages.back().rounds)
    v = cast(v + conv.zero, ElementType::uint8);
  return conv.translates ? translated(v, in.back()) : v;
}

Value decompose_quantised(const Translate& /*table*/, const Values& in, const Shape& /*shape*/) {
  return translated(in[0], in[1]);
}

Value decompose_quantised(const BytePool& bytes, const Values& in, const Shape& shape) {
  const Value x = bytes.kind == Reduction::sum ? cast(in[0], single_type) - bytes.zero : in[0];
  return pool(bytes.kind, x, bytes.windows, {shape.begin() + 1, shape.end() - 1});
}

}  // namespace tenon::ir
