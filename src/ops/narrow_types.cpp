#include "ops/narrow_types.hpp"

#include <cmath>

#include "ir/weight_formats.hpp"
#include "ops/precision.hpp"

namespace tenon::ops {
namespace {

constexpr ElementType exponent_only = ElementType::float8_e8m0fnu;

float value_of_code(ElementType type, unsigned code) {
  if (const WeightFormat* format = format_of(type)) return format->value(code);
  if (type == exponent_only)
    return code == 255 ? NAN : std::ldexp(1.0F, static_cast<int>(code) - 127);
  const auto [fraction_bits, bias] =
      type == ElementType::float6_e2m3fn ? std::pair(3, 1) : std::pair(2, 3);
  const unsigned one = 1U << fraction_bits;
  const unsigned size = code % 32;
  const int exponent = static_cast<int>(std::max(size / one, 1U)) - bias - fraction_bits;
  return (code < 32 ? 1.0F : -1.0F) *
         std::ldexp(static_cast<float>(size < one ? size : one + size % one), exponent);
}

/// What encoding needs to know of a float with a sign, all found from the values of its codes.
struct FloatCodes {
  explicit FloatCodes(ElementType type) : sign(1U << (bit_width(type) - 1)), largest(sign - 1) {
    const auto value = [type](unsigned code) { return value_of_code(type, code); };
    while (!std::isfinite(value(largest))) --largest;
    // The step between codes first doubles after two binades of the subnormals' step.
    while (value(2 * one + 1) - value(2 * one) == value(1)) one *= 2;
    smallest_normal = value(one);
    has_minus_zero = !std::isnan(value(sign));
    overflow = largest + 1 == sign && has_minus_zero ? largest : largest + 1;
    // A type with no NaN takes -0 in its place.
    not_a_number = std::isnan(value(sign - 1)) ? sign - 1 : sign;
  }

  unsigned sign;
  unsigned largest;
  unsigned one = 1;  ///< The code of the smallest normal number, and the length of a binade.
  double smallest_normal = 0;
  bool has_minus_zero = true;
  unsigned overflow = 0;  ///< Infinity, or else NaN, or else the largest.
  unsigned not_a_number = 0;
};

/// Finds the largest n up to the sum of `steps` with base 2^n <= size, or 0, and size / (base 2^n).
std::pair<Value, Value> split_exponent(const Value& size, double base,
                                       std::initializer_list<int> steps) {
  Value exponent = size.builder().literal(0, size.type());
  Value rest = size;
  for (const int step : steps) {
    const Value reaches = rest >= std::ldexp(base, step);
    rest = select(reaches, rest * std::ldexp(1.0, -step), rest);
    exponent = exponent + cast(reaches, size.type()) * step;
  }
  return {exponent, rest * (1 / base)};
}

Value encode_float(const Value& x, ElementType type, bool saturates) {
  const FloatCodes codes(type);
  const auto [exponent, ratio] =
      split_exponent(absolute(x), codes.smallest_normal, {16, 8, 4, 2, 1});
  Value size = exponent * codes.one + call(Function::round_even, {ratio * codes.one});
  size = select(size <= codes.largest, size, saturates ? codes.largest : codes.overflow);
  const Value is_negative = codes.has_minus_zero
                                ? logical_or(x < 0, 1 / x < 0)
                                : logical_and(x < 0, logical_and(size > 0, size < codes.sign));
  return select(equal(x, x), select(is_negative, size + codes.sign, size), codes.not_a_number);
}

Value encode_exponent(const Node& node, const Value& x, bool saturates) {
  const auto [exponent, ratio] =
      split_exponent(absolute(x), 0x1p-126, {64, 64, 64, 32, 16, 8, 4, 2, 1});
  // Code 0 stands for half the smallest normal float32.
  const Value is_least = ratio < 1;
  const Value fraction = select(is_least, 2 * ratio, ratio);
  const int mode = node.choice<int>("round_mode", {"up", "down", "nearest"});
  const Value rises = mode == 0 ? fraction > 1 : mode == 1 ? fraction < 0 : fraction >= 1.5;
  const Value code = select(is_least, 0, exponent + 1) + cast(rises, x.type());
  if (saturates) return select(equal(x, x), minimum(code, 254), 255);
  return select(logical_and(fraction >= 1, code <= 254), code, 255);
}

}  // namespace

Value regroup_bits(const Value& words, int width, int new_width, const Size& count) {
  const ElementType type =
      std::max(width, new_width) > 32 ? ElementType::uint64 : ElementType::uint32;
  const auto places = [&](int bits) { return words.builder().iota(bits, type); };
  const Value moved =
      call(Function::shift_right, {unsqueeze(cast(words, type), -1), places(width)});
  const Value stream =
      flatten(call(Function::bit_and, {moved, 1}), words.rank() - 1, words.rank() + 1);
  const Value fitted = pad(stream, -1, 0, count * new_width - stream.size(-1), 0);
  const Value bits =
      call(Function::shift_left, {unflatten(fitted, -1, {count, new_width}), places(new_width)});
  return squeeze(reduce(Reduction::sum, bits, {-1}), -1);
}

Value stored_value(Builder& builder, const std::shared_ptr<const StoredTensor>& tensor) {
  if (!tensor->codes()) return builder.stored(tensor);
  const int width = bit_width(tensor->type());
  Value codes = builder.stored(tensor->codes());
  if (width < 8)
    codes = cast(regroup_bits(codes, 8, width, element_count(tensor->shape())), codes.type());
  return reshape(codes, shape_of(tensor->shape()));
}

Value decode(const Value& codes, ElementType type) {
  // A caller's bytes may have anything above their codes.
  std::vector<double> values(256);
  for (unsigned byte = 0; byte < values.size(); ++byte)
    values[byte] = value_of_code(type, byte % (1U << bit_width(type)));
  const Value table =
      codes.builder().constant(tensor_of_reals(ElementType::float32, {256}, values));
  return gather(table, cast(codes, ElementType::int64), 0);
}

Value decoded_input(const Node& node, int position) {
  const Value x = node.input(position);
  const ElementType type = node.stated_input(position).type;
  return is_narrow(type) && !is_float(x.type()) ? decode(x, type) : x;
}

bool is_narrow_integer(ElementType type) {
  const WeightFormat* format = format_of(type);
  return is_narrow(type) && format != nullptr &&
         format->decoding == WeightFormat::Decoding::integer;
}

std::pair<double, double> range_of(ElementType type) {
  const double lowest = -static_cast<double>(format_of(type)->sign_bit);
  return {lowest, lowest + (1U << bit_width(type)) - 1};
}

Value encode(const Node& node, const Value& x, ElementType type) {
  if (is_narrow_integer(type)) {
    const auto [lowest, highest] = range_of(type);
    const Value fitting =
        is_float(x.type()) ? select(logical_and(x > lowest - 1, x < highest + 1), x, 0) : x;
    const Value whole = cast(fitting, ElementType::int32);
    return cast(call(Function::bit_and, {whole, (1U << bit_width(type)) - 1.0}),
                ElementType::uint8);
  }
  const Value real = x.type() == ElementType::float64 ? x : cast(x, ElementType::float32);
  const bool saturates = node.flag("saturate", true);
  return cast(type == exponent_only ? encode_exponent(node, real, saturates)
                                    : encode_float(real, type, saturates),
              ElementType::uint8);
}

}  // namespace tenon::ops
