// The functions of transcendental.inc, from the C library. They serve a GPU, whose library is made
// for it, and the number types that are references.

// clang-format off
template <class T> TENON_INLINE T power(T a, T b) { return each_lane([](auto x, auto y) { return std::pow(x, y); }, a, b); }
template <class T> TENON_INLINE T sin(T a) { return each_lane([](auto x) { return std::sin(x); }, a); }
template <class T> TENON_INLINE T cos(T a) { return each_lane([](auto x) { return std::cos(x); }, a); }
template <class T> TENON_INLINE T tan(T a) { return each_lane([](auto x) { return std::tan(x); }, a); }
template <class T> TENON_INLINE T asin(T a) { return each_lane([](auto x) { return std::asin(x); }, a); }
template <class T> TENON_INLINE T acos(T a) { return each_lane([](auto x) { return std::acos(x); }, a); }
template <class T> TENON_INLINE T atan(T a) { return each_lane([](auto x) { return std::atan(x); }, a); }
template <class T> TENON_INLINE T sinh(T a) { return each_lane([](auto x) { return std::sinh(x); }, a); }
template <class T> TENON_INLINE T cosh(T a) { return each_lane([](auto x) { return std::cosh(x); }, a); }
template <class T> TENON_INLINE T asinh(T a) { return each_lane([](auto x) { return std::asinh(x); }, a); }
template <class T> TENON_INLINE T acosh(T a) { return each_lane([](auto x) { return std::acosh(x); }, a); }
template <class T> TENON_INLINE T atanh(T a) { return each_lane([](auto x) { return std::atanh(x); }, a); }
// clang-format on
