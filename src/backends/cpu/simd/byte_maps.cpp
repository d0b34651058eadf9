// The work on bytes that is no product: tables, pools, and conversion to and from floats.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_maps.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"
// It needs the one above.
#include "backends/cpu/simd/bytes.inc"

void translate(const std::uint8_t* x, std::uint8_t* target, int64_t count,
               const std::uint8_t* table) {
  int64_t i = 0;
#if HWY_TARGET == HWY_AVX3
  // The table is 128 pairs of bytes. Bits 1 to 7 of a byte choose the pair, and bit 0 its half.
  const hn::Rebind<std::uint8_t, Full<std::uint16_t>> bytes;
  __m512i pairs[4];
  std::memcpy(pairs, table, sizeof pairs);
  for (; i < count; i += lanes<std::uint16_t>) {
    const __m512i byte = _mm512_cvtepu8_epi16(load_first(bytes, x + i, count - i).raw);
    const __m512i index = _mm512_srli_epi16(byte, 1);
    const __m512i pair =
        _mm512_mask_blend_epi16(_mm512_test_epi16_mask(byte, _mm512_set1_epi16(128)),
                                _mm512_permutex2var_epi16(pairs[0], index, pairs[1]),
                                _mm512_permutex2var_epi16(pairs[2], index, pairs[3]));
    const __m512i entry =
        _mm512_mask_srli_epi16(pair, _mm512_test_epi16_mask(byte, _mm512_set1_epi16(1)), pair, 8);
    store_first({_mm512_maskz_cvtepi16_epi8(~0U, entry)}, bytes, target + i, count - i);
  }
#elif HWY_TARGET == HWY_AVX2
  // A shuffle reads 16 entries, and gives 0 for an index from 128 on.
  const Full<std::uint8_t> bytes;
  for (; i + vector_bytes <= count; i += vector_bytes) {
    auto index = hn::LoadU(bytes, x + i);
    auto entry = hn::Zero(bytes);
    TENON_UNROLL for (int first = 0; first < 256; first += 16) {
      entry = hn::Or(entry, hn::TableLookupBytesOr0(hn::LoadDup128(bytes, table + first),
                                                    hn::SaturatedAdd(index, hn::Set(bytes, 112))));
      index = hn::Sub(index, hn::Set(bytes, 16));
    }
    hn::StoreU(entry, bytes, target + i);
  }
#endif
  for (; i < count; ++i) target[i] = table[x[i]];
}

void maximum_pool(const ByteWindow& window, std::uint8_t* target) {
  const auto [rows, height, taps, pixel_stride, channels] = window;
  const Full<std::uint8_t> bytes;
  for (int64_t c = 0; c < channels; c += lanes<std::uint8_t>) {
    auto largest = hn::Zero(bytes);
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < taps; ++x)
        largest = hn::Max(largest, load_first(bytes, rows[y] + x * pixel_stride + c, channels - c));
    }
    store_first(largest, bytes, target + c, channels - c);
  }
}

void sum_pool(const ByteWindow& window, int zero, float* target) {
  const auto [rows, height, taps, pixel_stride, channels] = window;
  for (int64_t c = 0; c < channels; c += width) {
    Ints sum = hn::Set(IntLanes(), static_cast<std::int32_t>(-zero * height * taps));
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < taps; ++x)
        sum = hn::Add(sum, load_bytes(rows[y] + x * pixel_stride + c, channels - c));
    }
    store_first(hn::ConvertTo(FloatLanes(), sum), FloatLanes(), target + c, channels - c);
  }
}

/// Calls `body(row, column, count)` for each vector, with a count that the compiler knows if it is
/// whole.
template <class Body>
TENON_INLINE void for_each_vector(int64_t rows, int64_t columns, Body body) {
  for (int64_t i = 0; i < rows; ++i) {
    int64_t j = 0;
    for (; j + width <= columns; j += width) body(i, j, width);
    if (j < columns) body(i, j, columns - j);
  }
}

void dequantise(Rows<const std::uint8_t> x, Rows<float> target, int64_t rows, int64_t columns,
                ByteScale by) {
  for_each_vector(rows, columns, [=](int64_t i, int64_t j, int64_t count) HWY_ATTR {
    const FloatLanes d;
    const Floats steps =
        hn::Sub(hn::ConvertTo(d, load_bytes(x[i] + j, count)), hn::Set(d, by.zero));
    store_first(hn::Mul(steps, hn::Set(d, by.scale)), d, target[i] + j, count);
  });
}

void quantise(Rows<const float> x, Rows<std::uint8_t> target, int64_t rows, int64_t columns,
              ByteScale by) {
  for_each_vector(rows, columns, [=](int64_t i, int64_t j, int64_t count) HWY_ATTR {
    const FloatLanes d;
    const Floats steps = hn::Div(load_first(d, x[i] + j, count), hn::Set(d, by.scale));
    const Ints whole = nearest(saturated(steps, hn::Set(d, -by.zero), hn::Set(d, 255 - by.zero)));
    store_bytes(hn::Add(whole, hn::Set(IntLanes(), static_cast<std::int32_t>(by.zero))),
                target[i] + j, count);
  });
}

}  // namespace

void install_byte_maps(Isa& isa) {
  isa.bytes.translate = translate;
  isa.bytes.maximum_pool = maximum_pool;
  isa.bytes.sum_pool = sum_pool;
  isa.bytes.dequantise = dequantise;
  isa.bytes.quantise = quantise;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_byte_maps)
#endif
