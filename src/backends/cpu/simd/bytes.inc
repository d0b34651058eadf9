// Vectors of 32-bit lanes that are loaded from bytes, and their dot products. It is included in each
// target's namespace, after vector.inc.

using IntLanes = Full<std::int32_t>;
using FloatLanes = Full<float>;
using ByteLanes = hn::Rebind<std::uint8_t, IntLanes>;
using Ints = hn::Vec<IntLanes>;
using Floats = hn::Vec<FloatLanes>;
constexpr int width = lanes<float>;
constexpr int vector_bytes = 4 * width;

template <class D>
TENON_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
  if (count >= lanes_of<D>) return hn::LoadU(d, from);
  if constexpr (HWY_TARGET == HWY_AVX3) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, from);
  } else {
    hn::TFromD<D> copy[lanes_of<D>]{};
    if (count > 0) std::memcpy(copy, from, count * sizeof *from);
    return hn::LoadU(d, copy);
  }
}

template <class D>
TENON_INLINE void store_first(hn::Vec<D> x, D d, hn::TFromD<D>* to, int64_t count) {
  if (count >= lanes_of<D>) return hn::StoreU(x, d, to);
  if constexpr (HWY_TARGET == HWY_AVX3) {
    hn::BlendedStore(x, hn::FirstN(d, count), d, to);
  } else {
    hn::TFromD<D> copy[lanes_of<D>];
    hn::StoreU(x, d, copy);
    if (count > 0) std::memcpy(to, copy, count * sizeof *to);
  }
}

TENON_INLINE Ints load_bytes(const std::uint8_t* from, int64_t count) {
  return hn::PromoteTo(IntLanes(), load_first(ByteLanes(), from, count));
}

/// Each lane is from 0 to 255.
TENON_INLINE void store_bytes(Ints x, std::uint8_t* to, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  store_first({_mm512_maskz_cvtepi32_epi8(0xffff, x.raw)}, ByteLanes(), to, count);
#else
  store_first(hn::DemoteTo(ByteLanes(), x), ByteLanes(), to, count);
#endif
}

TENON_INLINE Ints load_words(const std::byte* from) {
  return hn::LoadU(IntLanes(), reinterpret_cast<const std::int32_t*>(from));
}

TENON_INLINE Floats load_floats(const std::byte* from) {
  return hn::LoadU(FloatLanes(), reinterpret_cast<const float*>(from));
}

template <class T>
TENON_INLINE hn::Vec<Full<T>> broadcast(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return hn::Set(Full<T>(), value);
}

TENON_INLINE Ints shifted_down(Ints x, int bits) {
  return hn::BitCast(IntLanes(), hn::ShiftRightSame(hn::BitCast(Full<std::uint32_t>(), x), bits));
}

/// x within [low, high], and `low` for NaN.
TENON_INLINE Floats saturated(Floats x, Floats low, Floats high) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128) return hn::Min(hn::Max(x, low), high);
  return lowered(hn::IfThenElse(hn::Lt(low, x), x, low), high);
}

/// For |x| below 2^22. A tie goes to the even number.
TENON_INLINE Ints nearest(Floats x) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_cvtps_epi32(0xffff, x.raw)};
#else
  const Floats shift = hn::Set(FloatLanes(), 0x1.8p23F);
  return hn::Sub(hn::BitCast(IntLanes(), hn::Add(x, shift)), hn::BitCast(IntLanes(), shift));
#endif
}

/// Two int16 terms in a word. x86 also multiplies bytes in pairs, but those sums saturate.
struct Pairs {
  static constexpr int terms = 2;
  static constexpr int offset = 0;

#if HWY_TARGET == HWY_SCALAR
  TENON_INLINE static Ints load_weights(const std::byte* from) {
    return hn::Set(IntLanes(), static_cast<std::int8_t>(from[1]) * 65536 + (static_cast<std::int8_t>(from[0]) & 0xffff));
  }
  TENON_INLINE static Ints dot(Ints sum, Ints x, Ints w) {
    const auto low = [](Ints word) { return static_cast<std::int16_t>(word.raw); };
    return hn::Add(sum, Ints(low(x) * low(w) + (x.raw >> 16) * (w.raw >> 16)));
  }
#else
  using Terms = Full<std::int16_t>;

  TENON_INLINE static Ints load_weights(const std::byte* from) {
    const auto bytes = hn::LoadU(hn::Rebind<std::int8_t, Terms>(), reinterpret_cast<const std::int8_t*>(from));
    return hn::BitCast(IntLanes(), hn::PromoteTo(Terms(), bytes));
  }
  TENON_INLINE static Ints dot(Ints sum, Ints x, Ints w) {
    Ints second = hn::Zero(IntLanes());
    const Ints first = hn::ReorderWidenMulAccumulate(IntLanes(), hn::BitCast(Terms(), x), hn::BitCast(Terms(), w), hn::Zero(IntLanes()), second);
    sum = hn::Add(sum, hn::RearrangeToOddPlusEven(first, second));
#if HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128
    asm("" : "+v"(sum.raw));  // GCC would reorder the additions, and run out of registers.
#endif
    return sum;
  }
#endif
};

// Highway has no target with these instructions that leaves all the others as they are.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
/// Four bytes in a word. The weights are signed, and on Arm so is x.
struct Quads {
  static constexpr int terms = 4;
  static constexpr int offset = HWY_ARCH_X86 ? 0 : 128;

  TENON_INLINE static Ints load_weights(const std::byte* from) { return load_words(from); }
  TENON_INLINE static Ints dot(Ints sum, Ints x, Ints w) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(w.raw));
#else
    asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(x.raw), "w"(w.raw));
#endif
    return sum;
  }
};
#else
using Quads = Pairs;
#endif
