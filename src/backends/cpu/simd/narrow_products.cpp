// Products of floats and narrow weights, which are decoded in registers or a panel at a time.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/narrow_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"
// It needs the one above.
#include "backends/cpu/simd/bytes.inc"

constexpr int unit = Strips::term_unit;
constexpr int most_strips = 4;  // In a panel.

// Each of these decodes term k of the `unit` terms whose codes start at `codes`.

template <int code_bits>
struct IntegerCodes {
  static constexpr int bits = code_bits;

  TENON_INLINE static Ints code(const std::byte* codes, int k) {
    const int shift = k * bits % 32;
    const Ints high = shifted_down(load_words(codes + k * bits / 32 * vector_bytes), shift);
    return shift + bits == 32 ? high : hn::And(high, hn::Set(IntLanes(), (1 << bits) - 1));
  }
  TENON_INLINE static Floats value(const std::byte* codes, int k, const float* /*values*/) {
    return hn::ConvertTo(FloatLanes(), code(codes, k));
  }
};

template <int code_bits>
struct TableCodes {
  static constexpr int bits = code_bits;

  TENON_INLINE static Floats value(const std::byte* codes, int k, const float* values) {
    const FloatLanes d;
    const Ints code = IntegerCodes<bits>::code(codes, k);
    if constexpr (bits == 4 && width >= 8) {
      const auto index = hn::IndicesFromVec(d, hn::And(code, hn::Set(IntLanes(), width - 1)));
      const Floats low = hn::TableLookupLanes(hn::LoadU(d, values), index);
      if constexpr (width == 16) return low;
      return hn::IfThenElse(
          hn::RebindMask(d, hn::Eq(hn::And(code, hn::Set(IntLanes(), 8)), hn::Zero(IntLanes()))),
          low, hn::TableLookupLanes(hn::LoadU(d, values + 8), index));
    } else {
      return hn::GatherIndex(d, values, code);
    }
  }
};

TENON_INLINE auto load_halves(const std::byte* codes, int k) {
  return hn::LoadU(hn::Rebind<std::uint16_t, IntLanes>(),
                   reinterpret_cast<const std::uint16_t*>(codes) + k * width);
}

struct BrainFloats {
  static constexpr int bits = 16;

  TENON_INLINE static Floats value(const std::byte* codes, int k, const float* /*values*/) {
    return hn::BitCast(FloatLanes(),
                       hn::ShiftLeft<16>(hn::PromoteTo(IntLanes(), load_halves(codes, k))));
  }
};

struct HalfFloats {
  static constexpr int bits = 16;

  TENON_INLINE static Floats value(const std::byte* codes, int k, const float* /*values*/) {
    const FloatLanes d;
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
    return hn::PromoteTo(
        d, hn::BitCast(hn::Rebind<hwy::float16_t, FloatLanes>(), load_halves(codes, k)));
#else
    // Highway's own emulation knows no infinity.
    const auto all = [](int number) HWY_ATTR { return hn::Set(IntLanes(), number); };
    const Ints half = hn::PromoteTo(IntLanes(), load_halves(codes, k));
    const Ints size = hn::And(half, all(0x7fff));
    const Ints normal =
        hn::Add(hn::ShiftLeft<13>(size),
                hn::IfThenElse(hn::Lt(size, all(0x7c00)), all(112 << 23), all(224 << 23)));
    const Ints tiny =
        hn::BitCast(IntLanes(), hn::Mul(hn::ConvertTo(d, size), hn::Set(d, 0x1p-24F)));
    return hn::BitCast(d, hn::Or(hn::IfThenElse(hn::Lt(size, all(0x400)), tiny, normal),
                                 hn::ShiftLeft<16>(hn::Xor(half, size))));
#endif
  }
};

/// Walks down a strip, `unit` terms at a time.
template <class Codes>
struct StripReader {
  static constexpr int step = unit * Codes::bits / 8 * width;

  const std::byte* next;
  Floats scale;
  Floats zero;

  TENON_INLINE StripReader() {}
  TENON_INLINE void start_block(const Strips& weights) {
    if constexpr (Codes::bits < 16) {
      scale = load_floats(next);
      zero = weights.has_zeros ? load_floats(next + vector_bytes)
                               : hn::Set(FloatLanes(), weights.zero);
      next += (weights.has_zeros ? 2 : 1) * vector_bytes;
    }
  }
  TENON_INLINE Floats weight(int k, const float* values) const {
    const Floats value = Codes::value(next, k, values);
    if constexpr (Codes::bits < 16) return hn::Mul(hn::Sub(value, zero), scale);
    return value;
  }
};

template <class Codes>
void decode(const Strips& given, Rows<float> panels, int panel_width) {
  const Strips weights = given;
  for (int64_t left = 0; left < weights.columns; left += panel_width) {
    const int64_t strips =
        ceil_divide(std::min<int64_t>(panel_width, weights.columns - left), width);
    const int64_t stride = strips * width;
    float* target = panels[left / panel_width];
    StripReader<Codes> readers[most_strips];
    for (int j = 0; j < strips; ++j) readers[j].next = weights.strips[left / width + j];
    // The panel is written in order, so that the processor can prefetch it.
    for (int64_t top = 0; top < weights.depth; top += weights.block) {
      for (int j = 0; j < strips; ++j) readers[j].start_block(weights);
      for (int64_t k = std::min(weights.block, weights.depth - top); k > 0;
           k -= unit, target += unit * stride) {
        for (int j = 0; j < strips; ++j) {
          const StripReader<Codes> strip = readers[j];
          __builtin_prefetch(strip.next + 2 * strip.step);
          TENON_UNROLL for (int i = 0; i < unit; ++i) {
            __builtin_prefetch(target + (unit + i) * stride + j * width, 1);
            hn::StoreU(strip.weight(i, weights.values), FloatLanes(),
                       target + i * stride + j * width);
          }
          readers[j].next += strip.step;
        }
      }
    }
  }
}

/// Brings the next `bytes` towards the cache.
template <int bytes>
TENON_INLINE void fetch(const std::byte*& ahead) {
  TENON_UNROLL for (int i = 0; i < bytes; i += 64) __builtin_prefetch(ahead + i);
  ahead += bytes;
}

#define TENON_EACH_STRIP TENON_UNROLL for (int j = 0; j < strips; ++j)

template <class Codes>
void multiply_row(const float* x, const Strips& given, float* target) {
  constexpr int strips = 4;
  const FloatLanes d;
  const Strips weights = given;
  const int64_t count = ceil_divide(weights.columns, width);
  for (int64_t first = 0; first < count; first += strips) {
    // Beyond the last strip, that one is computed again.
    StripReader<Codes> readers[strips];
    TENON_EACH_STRIP readers[j].next = weights.strips[std::min(first + j, count - 1)];
    const std::byte* ahead = weights.strips[first + strips];
    Floats totals[2][strips];  // Of the current span, and of the finished ones.
    TENON_EACH_STRIP totals[0][j] = totals[1][j] = hn::Zero(d);
    int64_t block_end = 0;
    for (int64_t k = 0; k < weights.depth;) {
      Floats sums[strips];
      TENON_EACH_STRIP sums[j] = hn::Zero(d);
      for (const int64_t end = std::min(k + embed::block_terms, weights.depth); k < end;
           k += unit) {
        if (k == block_end) {
          TENON_EACH_STRIP readers[j].start_block(weights);
          if constexpr (Codes::bits < 16) fetch<strips * vector_bytes>(ahead);
          block_end += weights.block;
        }
        fetch<strips * StripReader<Codes>::step>(ahead);
        TENON_UNROLL for (int i = 0; i < unit; ++i) {
          TENON_EACH_STRIP sums[j] =
              hn::MulAdd(hn::Set(d, x[k + i]), readers[j].weight(i, weights.values), sums[j]);
        }
        TENON_EACH_STRIP readers[j].next += readers[j].step;
      }
      TENON_EACH_STRIP totals[0][j] = hn::Add(sums[j], totals[0][j]);
      if (k % embed::span_terms != 0 && k < weights.depth) continue;
      TENON_EACH_STRIP totals[1][j] = hn::Add(totals[0][j], totals[1][j]);
      TENON_EACH_STRIP totals[0][j] = hn::Zero(d);
    }
    TENON_EACH_STRIP hn::StoreU(totals[1][j], d, target + std::min(first + j, count - 1) * width);
  }
}

template <class Codes>
constexpr NarrowRoutines::Decoder decoder{decode<Codes>, multiply_row<Codes>};

NarrowRoutines::Decoder decoder_of(const ir::WeightFormat& format) {
  using enum ir::WeightFormat::Decoding;
  if (format.decoding == float16) return decoder<HalfFloats>;
  if (format.decoding == bfloat16) return decoder<BrainFloats>;
  if (format.decoding == table)
    return format.bits == 4 ? decoder<TableCodes<4>> : decoder<TableCodes<8>>;
  return format.bits == 2   ? decoder<IntegerCodes<2>>
         : format.bits == 4 ? decoder<IntegerCodes<4>>
                            : decoder<IntegerCodes<8>>;
}

#undef TENON_EACH_STRIP

template <class Codes>
void widen(const std::uint16_t* x, float* target, int64_t count) {
  const auto from = [](const std::uint16_t* codes) HWY_ATTR {
    return Codes::value(reinterpret_cast<const std::byte*>(codes), 0, nullptr);
  };
  int64_t i = 0;
  for (; i + width <= count; i += width) hn::StoreU(from(x + i), FloatLanes(), target + i);
  if (i == count) return;
  std::uint16_t rest[width]{};
  std::copy(x + i, x + count, rest);
  store_first(from(rest), FloatLanes(), target + i, count - i);
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
void to_float16(const float* x, std::uint16_t* target, int64_t count) {
  const hn::Rebind<std::uint16_t, FloatLanes> bits;
  for (int64_t i = 0; i < count; i += width) {
    const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatLanes>(),
                                     load_first(FloatLanes(), x + i, count - i));
    store_first(hn::BitCast(bits, halves), bits, target + i, count - i);
  }
}
#else
constexpr std::nullptr_t to_float16 = nullptr;
#endif

}  // namespace

void install_narrow_products(Isa& isa) {
  if constexpr (has_graph_kernels) isa.narrow.decoder_of = decoder_of;
  isa.f32.from_float16 = widen<HalfFloats>;
  isa.f32.from_bfloat16 = widen<BrainFloats>;
  isa.f32.to_float16 = to_float16;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_narrow_products)
#endif
