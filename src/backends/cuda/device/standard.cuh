// The few parts of the standard library that kernels use. NVRTC has no standard headers, so this
// file stands in for each of them. The mathematical functions themselves are built in.
#pragma once

#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FC00000)

namespace std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using size_t = unsigned long;
using ptrdiff_t = long;
using uintptr_t = unsigned long;

using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atanh, ::ceil, ::copysign, ::cos, ::cosh, ::erf;
using ::fabs, ::floor, ::fma, ::fmod, ::pow, ::rint, ::sin, ::sinh, ::sqrt, ::tan;

// clang-format off
template <class T, T constant> struct integral_constant { static constexpr T value = constant; };
template <bool truth> using bool_constant = integral_constant<bool, truth>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;

template <class A, class B> inline constexpr bool is_same_v = false;
template <class A> inline constexpr bool is_same_v<A, A> = true;
template <class T> inline constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;

template <class T> struct remove_const { using type = T; };
template <class T> struct remove_const<const T> { using type = T; };
template <class T> using remove_const_t = typename remove_const<T>::type;

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool condition, class T = void> using enable_if_t = typename enable_if<condition, T>::type;

template <bool, class Yes, class No> struct conditional { using type = No; };
template <class Yes, class No> struct conditional<true, Yes, No> { using type = Yes; };
template <bool condition, class Yes, class No> using conditional_t = typename conditional<condition, Yes, No>::type;

template <class T> struct numeric_limits {
  static constexpr T min() { return sizeof(T) == 4 ? T(0x1p-126) : T(0x1p-1022); }
  // Before 12.3 NVRTC has no builtin that gives these as constants.
  static constexpr T infinity() { return 1.0F / 0.0F; }
  static constexpr T quiet_NaN() { return -(0.0F / 0.0F); }
};
// clang-format on

}  // namespace std
