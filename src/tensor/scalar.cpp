#include "tensor/scalar.hpp"

#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "base/vector_loop.hpp"
#include "tensor/strided.hpp"

namespace tenon {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// An IEEE-style 16-bit float with the given number of stored fraction bits.
template <int fraction_bits>
struct Float16 {
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  static constexpr int one = 1 << fraction_bits;
  static constexpr int infinite = 0x8000 - one;
  std::uint16_t bits;

  explicit Float16(double value) : bits(std::signbit(value) ? 0x8000 : 0) {
    const double magnitude = std::abs(value);
    if (std::isnan(value)) {
      bits |= infinite | one / 2;
    } else if (magnitude >= power_of_two(bias + 1)) {
      bits |= infinite;
    } else {
      // A fraction that rounds up to 2 carries into the exponent, and at the top into infinity.
      const auto biased = static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52U);
      const int exponent = std::max(biased - 1023, 1 - bias);
      const double steps = std::rint(magnitude * power_of_two(fraction_bits - exponent));
      bits |= (exponent + bias - 1) * one + static_cast<int>(steps);
    }
  }

  explicit operator double() const {
    const int exponent = (bits & 0x7FFF) / one;
    const int fraction = bits % one;
    double magnitude = fraction == 0 ? infinity : std::nan("");
    if ((bits & infinite) != infinite) {
      magnitude = (exponent == 0 ? fraction : one + fraction) *
                  power_of_two(std::max(exponent, 1) - bias - fraction_bits);
    }
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
  }
};

struct Boolean {
  std::uint8_t byte;
  explicit Boolean(int64_t value) : byte(value != 0 ? 1 : 0) {}
  explicit operator int64_t() const { return byte != 0 ? 1 : 0; }
};

template <class Stored>
constexpr bool holds_integer = std::is_integral_v<Stored> || std::is_same_v<Stored, Boolean>;

template <class Stored>
Scalar widen(Stored value) {
  if constexpr (holds_integer<Stored>) {
    return Scalar::from_integer(static_cast<int64_t>(value));
  } else {
    return Scalar::from_real(static_cast<double>(value));
  }
}

template <class Stored>
Stored narrowed(Scalar value) {
  if constexpr (holds_integer<Stored>) {
    return static_cast<Stored>(value.integer());
  } else {
    return static_cast<Stored>(value.real());
  }
}

/// Calls `action.operator()<Stored>()` with the C++ type that stores `type`.
template <class Action>
void with_storage(ElementType type, Action action) {
  // clang-format off
  switch (type) {
    case ElementType::float32: return action.template operator()<float>();
    case ElementType::float64: return action.template operator()<double>();
    case ElementType::float16: return action.template operator()<Float16<10>>();
    case ElementType::bfloat16: return action.template operator()<Float16<7>>();
    case ElementType::boolean: return action.template operator()<Boolean>();
    case ElementType::int8: return action.template operator()<std::int8_t>();
    case ElementType::int16: return action.template operator()<std::int16_t>();
    case ElementType::int32: return action.template operator()<std::int32_t>();
    case ElementType::int64: return action.template operator()<std::int64_t>();
    case ElementType::uint8: return action.template operator()<std::uint8_t>();
    case ElementType::uint16: return action.template operator()<std::uint16_t>();
    case ElementType::uint32: return action.template operator()<std::uint32_t>();
    case ElementType::uint64: return action.template operator()<std::uint64_t>();
    default: fail_unsupported("the element type {} is unsupported", type);
  }
  // clang-format on
}

/// Saturates where C++ leaves the result undefined.
int64_t truncated(double value, ElementType to) {
  if (std::isnan(value)) return 0;
  if (to == ElementType::uint64 && value >= 0x1p63) {
    return value >= 0x1p64 ? -1 : static_cast<int64_t>(static_cast<std::uint64_t>(value));
  }
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

/// An integer as a double, such that rounding it to `to` gives the same as rounding the integer.
/// Above 2^53 the low bits are folded into a sticky bit, which avoids double rounding at a tie.
template <class Integer>
double as_real(Integer value, ElementType to) {
  const auto real = static_cast<double>(value);
  if (to == ElementType::float64 || std::abs(real) < 0x1p53) return real;
  constexpr Integer mark = 0x800;
  const Integer lost = value & (mark - 1);
  return static_cast<double>(lost == 0 ? value : (value - lost) | mark);
}

template <class Number>
std::vector<Number> converted(const ConstTensorView& tensor) {
  std::vector<Number> numbers;
  numbers.reserve(tensor.size());
  for_each_index<1>(tensor.shape, {&tensor.strides}, [&](const auto& at) {
    const Scalar value = convert(load(tensor, at[0]), tensor.type, element_type_of<Number>());
    numbers.push_back(narrowed<Number>(value));
  });
  return numbers;
}

template <class Number>
Tensor tensor_of(ElementType type, const Dims& shape, std::span<const Number> values) {
  if (std::ssize(values) != element_count(shape)) {
    fail_invalid("{} values cannot fill the shape {}", values.size(), shape);
  }
  Tensor tensor(type, shape);
  int64_t offset = 0;
  for (const Number value : values) {
    store(tensor.view(), offset++, convert(widen(value), element_type_of<Number>(), type));
  }
  return tensor;
}

}  // namespace

void convert(Scalar* values, int64_t count, ElementType from, ElementType to) {
  const auto each = [&](auto change) { std::transform(values, values + count, values, change); };
  if (is_float(from) && to == ElementType::boolean) {
    each([](Scalar x) { return Scalar::from_integer(x.real() != 0 ? 1 : 0); });
  } else if (is_float(from) && !is_float(to)) {
    each([&](Scalar x) { return Scalar::from_integer(truncated(x.real(), to)); });
  } else if (from == ElementType::uint64 && is_float(to)) {
    each([&](Scalar x) { return widen(as_real(narrowed<std::uint64_t>(x), to)); });
  } else if (!is_float(from) && is_float(to)) {
    each([&](Scalar x) { return widen(as_real(x.integer(), to)); });
  }
  narrow(to, values, count);
}

Scalar lowest_of(ElementType type) {
  if (is_float(type)) return Scalar::from_real(-infinity);
  return Scalar::from_integer(is_signed(type) ? -highest_of(type).integer() - 1 : 0);
}

Scalar highest_of(ElementType type) {
  if (is_float(type)) return Scalar::from_real(infinity);
  const int bits = type == ElementType::boolean ? 1 : bit_width(type) - (is_signed(type) ? 1 : 0);
  return Scalar::from_integer(static_cast<int64_t>(~std::uint64_t{0} >> (64 - bits)));
}

void narrow(ElementType type, Scalar* values, int64_t count) {
  with_storage(type, [&]<class Stored>() {
    vector_loop(count, [=](int64_t i) { values[i] = widen(narrowed<Stored>(values[i])); });
  });
}

void load(ElementType type, const void* data, int64_t offset, int64_t stride, int64_t count,
          Scalar* values) {
  with_storage(type, [&]<class Stored>() {
    const auto* first = static_cast<const Stored*>(data) + offset;
    if (stride == 1) return vector_loop(count, [=](int64_t i) { values[i] = widen(first[i]); });
    for (int64_t i = 0; i < count; ++i) values[i] = widen(first[i * stride]);
  });
}

void store(ElementType type, void* data, int64_t offset, int64_t stride, int64_t count,
           const Scalar* values) {
  with_storage(type, [&]<class Stored>() {
    auto* first = static_cast<Stored*>(data) + offset;
    if (stride == 1)
      return vector_loop(count, [=](int64_t i) { first[i] = narrowed<Stored>(values[i]); });
    for (int64_t i = 0; i < count; ++i) first[i * stride] = narrowed<Stored>(values[i]);
  });
}

std::vector<double> to_doubles(const ConstTensorView& tensor) { return converted<double>(tensor); }
std::vector<int64_t> to_integers(const ConstTensorView& tensor) {
  return converted<int64_t>(tensor);
}

Tensor tensor_of_reals(ElementType type, const Dims& shape, std::span<const double> values) {
  return tensor_of(type, shape, values);
}
Tensor tensor_of_integers(ElementType type, const Dims& shape, std::span<const int64_t> values) {
  return tensor_of(type, shape, values);
}

}  // namespace tenon
