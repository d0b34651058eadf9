// Kernels that are templates over their element type: choosing one, and their scalar arithmetic.
#pragma once

#include <bit>
#include <cmath>
#include <memory>

#include "ir/primitives.hpp"
#include "plan/kernel.hpp"

namespace tenon::cpu {

/// Kernel<float> or Kernel<double>, as `type` says.
template <template <class> class Kernel, class... Arguments>
std::unique_ptr<plan::Kernel> float_kernel(ElementType type, Arguments&&... arguments) {
  if (type == ElementType::float32)
    return std::make_unique<Kernel<float>>(std::forward<Arguments>(arguments)...);
  return std::make_unique<Kernel<double>>(std::forward<Arguments>(arguments)...);
}

/// `visit(T())` for an integer type, or for bool, which is held in a uint8_t.
template <class Visit>
auto with_integer_type(ElementType type, Visit visit) {
  // clang-format off
  switch (type) {
    case ElementType::int8: return visit(std::int8_t());
    case ElementType::int16: return visit(std::int16_t());
    case ElementType::int32: return visit(std::int32_t());
    case ElementType::int64: return visit(std::int64_t());
    case ElementType::uint16: return visit(std::uint16_t());
    case ElementType::uint32: return visit(std::uint32_t());
    case ElementType::uint64: return visit(std::uint64_t());
    default: return visit(std::uint8_t());
  }
  // clang-format on
}

/// The same for any type that kernels compute in. The passes have widened 16-bit floats.
template <class Visit>
auto with_number_type(ElementType type, Visit visit) {
  if (type == ElementType::float32) return visit(float());
  if (type == ElementType::float64) return visit(double());
  return with_integer_type(type, visit);
}

template <template <class> class Kernel, class... Arguments>
std::unique_ptr<plan::Kernel> number_kernel(ElementType type, const Arguments&... arguments) {
  return with_number_type(type, [&]<class T>(T) -> std::unique_ptr<plan::Kernel> {
    return std::make_unique<Kernel<T>>(arguments...);
  });
}

/// Integers wrap, and a NaN reaches the result.
template <ir::Reduction kind>
struct Combine {
  template <class T>
  T operator()(T a, T b) const {
    using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    using Sum = std::conditional_t<std::is_integral_v<T>, Bits, T>;
    if constexpr (kind == ir::Reduction::sum) {
      return static_cast<T>(static_cast<Sum>(a) + static_cast<Sum>(b));
    } else if constexpr (kind == ir::Reduction::product) {
      return static_cast<T>(static_cast<Sum>(a) * static_cast<Sum>(b));
    } else {
      const bool takes_b = kind == ir::Reduction::maximum ? a < b : b < a;
      if constexpr (std::is_floating_point_v<T>) return takes_b || std::isnan(b) ? b : a;
      return takes_b ? b : a;
    }
  }
};

/// `visit(Combine<kind>())`. Truth values stay 0 or 1.
template <class Visit>
auto with_combination(ir::Reduction kind, ElementType type, Visit visit) {
  using enum ir::Reduction;
  const bool is_truth = type == ElementType::boolean;
  if (kind == sum && !is_truth) return visit(Combine<sum>());
  if (kind == product && !is_truth) return visit(Combine<product>());
  return kind == maximum || kind == sum ? visit(Combine<maximum>()) : visit(Combine<minimum>());
}

template <class T>
T identity_as(ir::Reduction kind, ElementType type) {
  const Scalar value = identity_of(kind, type);
  return std::is_integral_v<T> ? static_cast<T>(value.integer()) : static_cast<T>(value.real());
}

/// An unsigned key that orders as the numbers do, with both zeros equal and NaN largest. Flipping
/// every bit reverses the order.
template <class T>
auto rank_of(T value) {
  using Rank = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr int top = 8 * sizeof(Rank) - 1;
  constexpr Rank sign = Rank{1} << top;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Rank>(value + T(0));
    return std::isnan(value) ? ~Rank() : bits ^ (sign | (Rank() - (bits >> top)));
  } else {
    return std::is_signed_v<T> ? static_cast<Rank>(value) ^ sign : static_cast<Rank>(value);
  }
}

}  // namespace tenon::cpu
