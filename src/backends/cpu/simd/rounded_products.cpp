// Products of 4-bit weights and activations that are rounded to 8 bits, with a scale for each block
// of either. A block's sum is an exact integer.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/rounded_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"
// It needs the one above.
#include "backends/cpu/simd/bytes.inc"

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)

constexpr int unit = Strips::term_unit;

/// The low halves of a word's bytes are its even terms, and the high halves its odd ones.
TENON_INLINE void put_even_terms_first(std::uint8_t* terms) {
  alignas(16) static constexpr std::uint8_t order[unit]{0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
  const hn::FixedTag<std::uint8_t, unit> d;
  hn::StoreU(hn::TableLookupBytes(hn::LoadU(d, terms), hn::Load(d, order)), d, terms);
}

void round_row(const float* x, int64_t depth, int64_t block, std::byte* target) {
  const FloatLanes d;
  const IntLanes ints;
  for (int64_t first = 0; first < depth; first += block, target += block + sizeof(RoundedBlockEnd)) {
    const auto terms = [&](int64_t k) HWY_ATTR { return first + k < depth ? load_first(d, x + first + k, depth - first - k) : hn::Zero(d); };
    // As integers the sizes keep their order, and NaN is the largest.
    Ints largest = hn::Zero(ints);
    for (int64_t k = 0; k < block; k += width) largest = hn::Max(largest, hn::BitCast(ints, hn::Abs(terms(k))));
    const Floats scale = hn::Div(hn::BitCast(d, hn::MaxOfLanes(ints, largest)), hn::Set(d, 127));
    auto* bytes = reinterpret_cast<std::uint8_t*>(target);
    Ints sum = hn::Zero(ints);
    for (int64_t k = 0; k < block; k += width) {
      const Ints steps = nearest(saturated(hn::Div(terms(k), scale), hn::Set(d, -127), hn::Set(d, 127)));
      sum = hn::Add(sum, steps);
      store_bytes(hn::And(steps, hn::Set(ints, 255)), bytes + k, width);
    }
    for (int64_t k = 0; k < block; k += unit) put_even_terms_first(bytes + k);
    const RoundedBlockEnd end{hn::GetLane(scale), static_cast<float>(hn::GetLane(hn::SumOfLanes(ints, sum)))};
    std::memcpy(target + block, &end, sizeof end);
  }
}

#if HWY_ARCH_X86
/// A code is below 16, so these pairs cannot saturate.
struct SmallQuads {
  TENON_INLINE static Ints dot(Ints sum, Ints codes, Ints x) {
#if HWY_TARGET == HWY_AVX3
    const Ints pairs{_mm512_maddubs_epi16(codes.raw, x.raw)};
#else
    const Ints pairs{_mm256_maddubs_epi16(codes.raw, x.raw)};
#endif
    return Pairs::dot(sum, pairs, hn::Set(IntLanes(), 0x10001));
  }
};
#endif

struct RoundedTile {
  Rows<const std::byte> x;
  const std::byte* strips[4];
  Rows<float> sums;
  const std::byte* ahead;  ///< Memory to bring towards the cache, a little with each word.
  int64_t ahead_step;
};

#define TENON_EACH_STRIP TENON_UNROLL for (int j = 0; j < strips; ++j)

constexpr int strips_of(int rows) { return has_32_registers || rows <= 2 ? 4 : 2; }
constexpr int most_rows = has_32_registers ? 5 : 4;

template <class Dots, int rows>
HWY_NOINLINE void multiply_tile(const Strips& weights, RoundedTile& tile) {
  constexpr int strips = strips_of(rows);
  const FloatLanes d;
  const Ints low_bits = hn::Set(IntLanes(), 0x0f0f0f0f);
  const int64_t block = weights.block;
  const int64_t header = (weights.has_zeros ? 2 : 1) * vector_bytes;
  const std::byte* ahead = tile.ahead;
  const int64_t ahead_step = tile.ahead_step;
  const std::byte* x = tile.x.data;
  const int64_t stride = tile.x.stride;
  Floats totals[rows][strips];
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    TENON_EACH_STRIP totals[i][j] = hn::Zero(d);
  }
  int64_t position = 0;
  for (int64_t rest = weights.depth; rest > 0; rest -= block, x += sizeof(RoundedBlockEnd)) {
    const int64_t start = position;
    position += header;
    Ints sums[rows][strips];
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      TENON_EACH_STRIP sums[i][j] = hn::Zero(IntLanes());
    }
    const std::byte* end = x + block;
    do {
      TENON_UNROLL for (int line = 0; line < (rows <= 2 ? strips * vector_bytes / 64 + 1 : 1); ++line) __builtin_prefetch(ahead + 64 * line, 0, 2);
      ahead += ahead_step;
      TENON_UNROLL for (int half = 0; half < 2; ++half) {
        Ints codes[strips];
        TENON_EACH_STRIP codes[j] = hn::And(shifted_down(load_words(tile.strips[j] + position), 4 * half), low_bits);
        TENON_UNROLL for (int i = 0; i < rows; ++i) {
          const Ints word = broadcast<std::int32_t>(x + i * stride + 4 * half);
          TENON_EACH_STRIP sums[i][j] = Dots::dot(sums[i][j], codes[j], word);
        }
      }
      position += vector_bytes;
      x += 8;
    } while (x < end);
    TENON_EACH_STRIP {
      const Floats scale = load_floats(tile.strips[j] + start);
      const Floats zero = weights.has_zeros ? load_floats(tile.strips[j] + start + vector_bytes) : hn::Set(d, weights.zero);
      TENON_UNROLL for (int i = 0; i < rows; ++i) {
        const Floats centred = hn::NegMulAdd(zero, broadcast<float>(x + i * stride + offsetof(RoundedBlockEnd, sum)), hn::ConvertTo(d, sums[i][j]));
        totals[i][j] = hn::MulAdd(centred, hn::Mul(scale, broadcast<float>(x + i * stride)), totals[i][j]);
      }
    }
  }
  tile.ahead = ahead;
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    TENON_EACH_STRIP hn::StoreU(totals[i][j], d, tile.sums[i] + j * width);
  }
}

#undef TENON_EACH_STRIP

template <class Dots, int... index>
constexpr auto tile_functions(std::integer_sequence<int, index...> /*indices*/) {
  return std::array{multiply_tile<Dots, index + 1>...};
}

template <class Dots>
void multiply_rounded(Rows<const std::byte> x, int64_t row_count, const Strips& weights, Rows<float> sums) {
  static constexpr auto functions = tile_functions<Dots>(std::make_integer_sequence<int, most_rows>());
  const int64_t count = ceil_divide(weights.columns, width);
  const int64_t tiles = ceil_divide(row_count, most_rows);
  const int64_t words = ceil_divide(weights.depth, weights.block) * weights.block / 8;
  RoundedTile tile;
  for (int64_t first = 0; first < count; first += 4) {
    tile.ahead = weights.strips[first + 4];
    for (int64_t i = 0, top = 0; i < tiles; ++i) {
      const int rows = static_cast<int>((row_count - top) / (tiles - i));
      const int strips = strips_of(rows);
      tile.ahead_step = ceil_divide(strips * weights.strips.stride, words * tiles);
      tile.x = x.from(top, 0);
      for (int64_t left = first; left < std::min(first + 4, count); left += strips) {
        // Beyond the last strip, that one is computed again.
        for (int j = 0; j < strips; ++j) tile.strips[j] = weights.strips[std::min(left + j, count - 1)];
        tile.sums = sums.from(top, left * width);
        functions[rows - 1](weights, tile);
      }
      top += rows;
    }
  }
}

void install(Isa& isa) {
  isa.narrow.round_row = round_row;
#if HWY_ARCH_X86
  isa.narrow.multiply_rounded = multiply_rounded<SmallQuads>;
#endif
  if (isa.has_dot_products) isa.narrow.multiply_rounded = multiply_rounded<Quads>;
}

#else

void install(Isa& /*isa*/) {}

#endif

}  // namespace

void install_rounded_products(Isa& isa) { install(isa); }

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_rounded_products)
#endif
