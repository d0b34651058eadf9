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
  alignas(16) static constexpr std::uint8_t order[unit]{0, 2,  4,  6,  1, 3,  5,  7,
                                                        8, 10, 12, 14, 9, 11, 13, 15};
  const hn::FixedTag<std::uint8_t, unit> d;
  hn::StoreU(hn::TableLookupBytes(hn::LoadU(d, terms), hn::Load(d, order)), d, terms);
}

void round_row(const float* x, const Strips& weights, std::byte* target) {
  const int64_t depth = weights.depth;
  const int64_t block = weights.block;
  const int factor = weights.has_zeros ? 1 : -static_cast<int>(weights.zero);
  const FloatLanes d;
  const IntLanes ints;
  for (int64_t first = 0; first < depth;
       first += block, target += block + sizeof(RoundedBlockEnd)) {
    const auto terms = [&](int64_t k) HWY_ATTR {
      return first + k < depth ? load_first(d, x + first + k, depth - first - k) : hn::Zero(d);
    };
    // As integers the sizes keep their order, and NaN is the largest.
    Ints largest = hn::Zero(ints);
    for (int64_t k = 0; k < block; k += width)
      largest = hn::Max(largest, hn::BitCast(ints, hn::Abs(terms(k))));
    const Floats scale = hn::Div(hn::BitCast(d, hn::MaxOfLanes(ints, largest)), hn::Set(d, 127));
    auto* bytes = reinterpret_cast<std::uint8_t*>(target);
    Ints sum = hn::Zero(ints);
    for (int64_t k = 0; k < block; k += width) {
      const Ints steps =
          nearest(saturated(hn::Div(terms(k), scale), hn::Set(d, -127), hn::Set(d, 127)));
      sum = hn::Add(sum, steps);
      store_bytes(hn::And(steps, hn::Set(ints, 255)), bytes + k, width);
    }
    for (int64_t k = 0; k < block; k += unit) put_even_terms_first(bytes + k);
    const RoundedBlockEnd end{hn::GetLane(scale), factor * hn::GetLane(hn::SumOfLanes(ints, sum))};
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
  const std::byte* ahead;  ///< Memory to bring towards the cache, a little with each block.
  int64_t ahead_step;
};

#define TENON_EACH_STRIP TENON_UNROLL for (int j = 0; j < strips; ++j)

/// The integer sum that a block starts with, and what its total then adds to the float sum.
template <bool has_zeros>
struct BlockSums {
  static constexpr int64_t header = (has_zeros ? 2 : 1) * vector_bytes;

  TENON_INLINE static Ints start(const std::byte* end) {
    return has_zeros ? hn::Zero(IntLanes())
                     : broadcast<std::int32_t>(end + offsetof(RoundedBlockEnd, sum));
  }
  TENON_INLINE static Floats add(Floats total, Ints sum, const std::byte* weights,
                                 const std::byte* end) {
    const FloatLanes d;
    Floats centred = hn::ConvertTo(d, sum);
    if (has_zeros)
      centred = hn::NegMulAdd(
          load_floats(weights + vector_bytes),
          hn::ConvertTo(d, broadcast<std::int32_t>(end + offsetof(RoundedBlockEnd, sum))), centred);
    return hn::MulAdd(centred, hn::Mul(load_floats(weights), broadcast<float>(end)), total);
  }
};

TENON_INLINE Ints codes_in(Ints word, int half) {
  return hn::And(shifted_down(word, 4 * half), hn::Set(IntLanes(), 0x0f0f0f0f));
}

/// One row is all memory traffic. A single stream, fetched this far ahead into the first-level
/// cache, measured a third quicker than four strips side by side.
constexpr int64_t stream_ahead = 8192;

template <class Dots, class Sums>
void multiply_one_row(const std::byte* row, const Strips& weights, float* target) {
  const int64_t block = weights.block;
  for (int64_t strip = 0; strip * width < weights.columns; ++strip) {
    const std::byte* next = weights.strips[strip];
    const std::byte* x = row;
    Floats total = hn::Zero(FloatLanes());
    for (int64_t rest = weights.depth; rest > 0; rest -= block, x += sizeof(RoundedBlockEnd)) {
      const std::byte* header = next;
      TENON_UNROLL for (int64_t line = 0; line < Sums::header; line += 64)
          __builtin_prefetch(next + stream_ahead + line);
      next += Sums::header;
      const std::byte* end = x + block;
      Ints sums[2] = {Sums::start(end), hn::Zero(IntLanes())};
      do {
        TENON_UNROLL for (int i = 0; i < unit / 4; ++i) {
          if (i % 2 == 0 && i / 2 * vector_bytes % 64 == 0)
            __builtin_prefetch(next + stream_ahead + i / 2 * vector_bytes);
          sums[i % 2] =
              Dots::dot(sums[i % 2], codes_in(load_words(next + i / 2 * vector_bytes), i % 2),
                        broadcast<std::int32_t>(x + 4 * i));
        }
        next += unit / 8 * vector_bytes;
        x += unit;
      } while (x < end);
      total = Sums::add(total, hn::Add(sums[0], sums[1]), header, end);
    }
    hn::StoreU(total, FloatLanes(), target + strip * width);
  }
}

/// A tile's integer and float sums fit the registers together.
constexpr int strips_of(int rows) { return rows <= (has_32_registers ? 3 : 2) ? 4 : 2; }
constexpr int most_rows = has_32_registers ? 6 : 4;

template <class Dots, class Sums, int rows>
HWY_NOINLINE void multiply_tile(const Strips& weights, RoundedTile& tile) {
  constexpr int strips = strips_of(rows);
  const int64_t block = weights.block;
  const std::byte* ahead = tile.ahead;
  const int64_t ahead_step = tile.ahead_step;
  const std::byte* x = tile.x.data;
  const int64_t stride = tile.x.stride;
  Floats totals[rows][strips];
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    TENON_EACH_STRIP totals[i][j] = hn::Zero(FloatLanes());
  }
  int64_t position = 0;
  for (int64_t rest = weights.depth; rest > 0; rest -= block, x += sizeof(RoundedBlockEnd)) {
    for (int64_t line = 0; line < ahead_step; line += 64) __builtin_prefetch(ahead + line);
    ahead += ahead_step;
    const int64_t start = position;
    position += Sums::header;
    const std::byte* end = x + block;
    Ints sums[rows][strips];
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      TENON_EACH_STRIP sums[i][j] = Sums::start(end + i * stride);
    }
    do {
      TENON_UNROLL for (int half = 0; half < 2; ++half) {
        Ints codes[strips];
        TENON_EACH_STRIP codes[j] = codes_in(load_words(tile.strips[j] + position), half);
        TENON_UNROLL for (int i = 0; i < rows; ++i) {
          const Ints word = broadcast<std::int32_t>(x + i * stride + 4 * half);
          TENON_EACH_STRIP sums[i][j] = Dots::dot(sums[i][j], codes[j], word);
        }
      }
      position += vector_bytes;
      x += 8;
    } while (x < end);
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      TENON_EACH_STRIP totals[i][j] =
          Sums::add(totals[i][j], sums[i][j], tile.strips[j] + start, x + i * stride);
    }
  }
  tile.ahead = ahead;
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    TENON_EACH_STRIP hn::StoreU(totals[i][j], FloatLanes(), tile.sums[i] + j * width);
  }
}

#undef TENON_EACH_STRIP

template <class Dots, class Sums, int... index>
constexpr auto tile_functions(std::integer_sequence<int, index...> /*indices*/) {
  return std::array{multiply_tile<Dots, Sums, index + 2>...};
}

template <class Dots, class Sums>
void multiply_rows(Rows<const std::byte> x, int64_t row_count, const Strips& weights,
                   Rows<float> sums) {
  if (row_count == 1) return multiply_one_row<Dots, Sums>(x.data, weights, sums.data);
  static constexpr auto functions =
      tile_functions<Dots, Sums>(std::make_integer_sequence<int, most_rows - 1>());
  const int64_t count = ceil_divide(weights.columns, width);
  const int64_t tiles = ceil_divide(row_count, most_rows);
  const int64_t step =
      ceil_divide(weights.strips.stride, ceil_divide(weights.depth, weights.block) * tiles);
  RoundedTile tile;
  for (int64_t first = 0; first < count; first += 4) {
    tile.ahead = weights.strips[first + 4];
    for (int64_t i = 0, top = 0; i < tiles; ++i) {
      const int rows = static_cast<int>((row_count - top) / (tiles - i));
      const int strips = strips_of(rows);
      tile.ahead_step = strips * step;
      tile.x = x.from(top, 0);
      for (int64_t left = first; left < std::min(first + 4, count); left += strips) {
        // Beyond the last strip, that one is computed again.
        for (int j = 0; j < strips; ++j)
          tile.strips[j] = weights.strips[std::min(left + j, count - 1)];
        tile.sums = sums.from(top, left * width);
        functions[rows - 2](weights, tile);
      }
      top += rows;
    }
  }
}

template <class Dots>
void multiply_rounded(Rows<const std::byte> x, int64_t rows, const Strips& weights,
                      Rows<float> sums) {
  (weights.has_zeros ? multiply_rows<Dots, BlockSums<true>>
                     : multiply_rows<Dots, BlockSums<false>>)(x, rows, weights, sums);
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
