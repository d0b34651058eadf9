// A number for each of several samples, in SIMD lanes. Every formula works on it.
#pragma once

#include "vector.hpp"

namespace tenon::math {

#define TENON_EACH_PART(Result, expression)                                  \
  Result result;                                                             \
  TENON_UNROLL                                                               \
  for (int i = 0; i < Result::part_count; ++i) result.parts[i] = expression; \
  return result

template <class T, int lanes>
struct Pack {
  using Lane = T;
  static constexpr bool fills_vectors = lanes % vector_width<T> == 0;
  using Part = std::conditional_t<fills_vectors, Vector<T>, T>;
  static constexpr int part_count = fills_vectors ? lanes / vector_width<T> : lanes;
  struct Mask {
    static constexpr int part_count = Pack::part_count;
    decltype(Part() < Part()) parts[part_count];

    friend TENON_INLINE bool holds_everywhere(const Mask& condition) {
      bool holds = true;
      TENON_UNROLL
      for (int i = 0; i < part_count; ++i) holds &= holds_everywhere(condition.parts[i]);
      return holds;
    }
  };

  Part parts[part_count];

  Pack() = default;
  TENON_INLINE explicit Pack(T x) {
    TENON_UNROLL
    for (int i = 0; i < part_count; ++i) parts[i] = Part(x);
  }

  /// From and to `lanes` numbers, which need no more than their own alignment.
  TENON_INLINE static Pack load(const T* from) {
    if constexpr (std::is_same_v<Part, T>) {
      TENON_EACH_PART(Pack, from[i]);
    } else {
      TENON_EACH_PART(Pack, Part::load(from + i * vector_width<T>));
    }
  }
  TENON_INLINE void store(T* to) const {
    TENON_UNROLL
    for (int i = 0; i < part_count; ++i) {
      if constexpr (std::is_same_v<Part, T>) {
        to[i] = parts[i];
      } else {
        parts[i].store(to + i * vector_width<T>);
      }
    }
  }

  TENON_INLINE static constexpr int size() { return lanes; }
  TENON_INLINE T* data() { return reinterpret_cast<T*>(parts); }
  TENON_INLINE const T* data() const { return reinterpret_cast<const T*>(parts); }
  TENON_INLINE T& operator[](int lane) { return data()[lane]; }
  TENON_INLINE T operator[](int lane) const { return data()[lane]; }

  // clang-format off
  friend TENON_INLINE Pack operator+(const Pack& a, const Pack& b) { TENON_EACH_PART(Pack, a.parts[i] + b.parts[i]); }
  friend TENON_INLINE Pack operator-(const Pack& a, const Pack& b) { TENON_EACH_PART(Pack, a.parts[i] - b.parts[i]); }
  friend TENON_INLINE Pack operator*(const Pack& a, const Pack& b) { TENON_EACH_PART(Pack, a.parts[i] * b.parts[i]); }
  friend TENON_INLINE Pack operator/(const Pack& a, const Pack& b) { TENON_EACH_PART(Pack, a.parts[i] / b.parts[i]); }
  friend TENON_INLINE Pack operator-(const Pack& a) { TENON_EACH_PART(Pack, -a.parts[i]); }
  friend TENON_INLINE Mask operator<(const Pack& a, const Pack& b) { TENON_EACH_PART(Mask, a.parts[i] < b.parts[i]); }
  friend TENON_INLINE Mask operator<=(const Pack& a, const Pack& b) { TENON_EACH_PART(Mask, a.parts[i] <= b.parts[i]); }
  friend TENON_INLINE Mask operator==(const Pack& a, const Pack& b) { TENON_EACH_PART(Mask, a.parts[i] == b.parts[i]); }
  // clang-format on
};

template <class T, int lanes>
inline constexpr int lane_count<Pack<T, lanes>> = lanes;

template <class T, int lanes>
TENON_INLINE T number_in(const Pack<T, lanes>& x, int lane) {
  return x[lane];
}

template <class T, int lanes>
TENON_INLINE void copy_lane(Pack<T, lanes>& target, const Pack<T, lanes>& source, int lane) {
  target[lane] = source[lane];
}

template <class T, int lanes>
TENON_INLINE Pack<T, lanes> where(const typename Pack<T, lanes>::Mask& condition,
                                  const Pack<T, lanes>& yes, const Pack<T, lanes>& no) {
  using Result = Pack<T, lanes>;
  TENON_EACH_PART(Result, where(condition.parts[i], yes.parts[i], no.parts[i]));
}

template <class Function, class T, int lanes, class... More>
TENON_INLINE Pack<T, lanes> each_lane(Function function, Pack<T, lanes> x, const More&... more) {
  for (int lane = 0; lane < lanes; ++lane) x[lane] = function(x[lane], more[lane]...);
  return x;
}

template <class T, int lanes>
TENON_INLINE Pack<T, lanes> in_registers(const Pack<T, lanes>& x) {
  using Result = Pack<T, lanes>;
  TENON_EACH_PART(Result, in_registers(x.parts[i]));
}

#define TENON_BY_PARTS(name)                                                       \
  template <class T, int lanes, class... More>                                     \
  TENON_INLINE Pack<T, lanes> name(const Pack<T, lanes>& x, const More&... more) { \
    using Result = Pack<T, lanes>;                                                 \
    TENON_EACH_PART(Result, name(x.parts[i], more.parts[i]...));                   \
  }
TENON_BY_PARTS(mul_add)
TENON_BY_PARTS(at_least)
TENON_BY_PARTS(at_most)
TENON_BY_PARTS(absolute)
TENON_BY_PARTS(with_sign_of)
TENON_BY_PARTS(square_root)
TENON_BY_PARTS(round_down)
TENON_BY_PARTS(round_up)
TENON_BY_PARTS(round_even)
TENON_BY_PARTS(power_of_two)
TENON_BY_PARTS(exponent_of)
TENON_BY_PARTS(fraction_of)
#undef TENON_BY_PARTS
#undef TENON_EACH_PART

}  // namespace tenon::math
