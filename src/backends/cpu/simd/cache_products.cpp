// The two products of attention for a few queries, which read the keys and values where they lie.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/cache_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

/// Asks for the next `step` bytes.
TENON_INLINE void fetch(Lookahead& ahead) {
  for (std::uintptr_t line = 0; line < ahead.step; line += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(ahead.next + line));
  ahead.next += ahead.step;
}

/// Lane j of the result is the sum of the lanes of sums[j].
template <class T, int count>
TENON_INLINE hn::Vec<Full<T>> sums_across(hn::Vec<Full<T>> (&sums)[count]) {
#if HWY_TARGET != HWY_SCALAR
  TENON_UNROLL for (int left = count / 2; left > 0; left /= 2) {
    TENON_UNROLL for (int i = 0; i < left; ++i) {
      sums[i] = hn::Add(hn::ConcatEven(Full<T>(), sums[2 * i + 1], sums[2 * i]),
                        hn::ConcatOdd(Full<T>(), sums[2 * i + 1], sums[2 * i]));
    }
  }
#endif
  return sums[0];
}

/// For one vector of keys. Beyond key `last`, that one is read again.
template <class T, bool is_whole>
TENON_INLINE void score_group(const T* q, Rows<const T> keys, int64_t last, int64_t depth,
                              Lookahead& ahead, T* scores) {
  const Full<T> d;
  hn::Vec<Full<T>> sums[lanes<T>];
  TENON_UNROLL for (int j = 0; j < lanes<T>; ++j) sums[j] = hn::Zero(d);
  for (int64_t k = 0; k < depth; k += lanes<T>) {
    fetch(ahead);
    const auto query = hn::LoadU(d, q + k);
    const T* key = keys.data + k;
    TENON_UNROLL for (int j = 0; j < lanes<T>; ++j) {
      sums[j] = hn::MulAdd(query, hn::LoadU(d, key), sums[j]);
      if (is_whole || j < last) key += keys.stride;
    }
  }
  hn::StoreU(sums_across<T>(sums), d, scores);
}

template <class T>
void score_keys(Rows<const T> q, int64_t rows, Rows<const T> keys, int64_t count, int64_t depth,
                Rows<T> scores, Lookahead ahead) {
  ahead.step = ceil_divide(static_cast<int64_t>(ahead.step) * lanes<T>,
                           rows * std::max<int64_t>(depth / lanes<T>, 1));
  for (int64_t first = 0; first < count; first += lanes<T>) {
    for (int64_t i = 0; i < rows; ++i) {
      if (first + lanes<T> <= count) {
        score_group<T, true>(q[i], keys.from(first, 0), 0, depth, ahead, scores[i] + first);
      } else {
        score_group<T, false>(q[i], keys.from(first, 0), count - 1 - first, depth, ahead,
                              scores[i] + first);
      }
    }
  }
}

template <class T, int rows, int vectors>
void weigh_tile(Rows<const T> weights, Rows<const T> values, int64_t count, Rows<T> result,
                Lookahead ahead) {
  using V = Vector<Full<T>, vectors>;
  V sums[rows];
  TENON_UNROLL for (int i = 0; i < rows; ++i) sums[i] = V(0);
  for (int64_t j = 0; j < count; ++j) {
    fetch(ahead);
    const V value = V::load(values[j]);
    TENON_UNROLL for (int i = 0; i < rows; ++i) sums[i] =
        mul_add(V::all(weights[i][j]), value, sums[i]);
  }
  TENON_UNROLL for (int i = 0; i < rows; ++i) sums[i].store(result[i]);
}

template <class T, int vectors>
constexpr std::array weigh_tiles{weigh_tile<T, 1, vectors>, weigh_tile<T, 2, vectors>,
                                 weigh_tile<T, 3, vectors>, weigh_tile<T, 4, vectors>};

template <class T>
void weigh_values(Rows<const T> weights, int64_t rows, Rows<const T> values, int64_t count,
                  int64_t width, Rows<T> result, Lookahead ahead) {
  constexpr int vectors = has_32_registers ? 4 : 2;
  ahead.step = ceil_divide(static_cast<int64_t>(ahead.step),
                           ceil_divide(rows, 4) * ceil_divide(width, vectors * lanes<T>));
  for (int64_t top = 0; top < rows; top += 4) {
    for (int64_t left = 0; left < width; ahead.next += count * ahead.step) {
      const bool is_wide = left + vectors * lanes<T> <= width;
      (is_wide ? weigh_tiles<T, vectors> : weigh_tiles<T, 1>)[std::min<int64_t>(rows - top, 4) - 1](
          weights.from(top, 0), values.from(0, left), count, result.from(top, left), ahead);
      left += (is_wide ? vectors : 1) * lanes<T>;
    }
  }
}

}  // namespace

void install_cache_products(Isa& isa) {
  isa.f32.score_keys = score_keys<float>;
  isa.f32.weigh_values = weigh_values<float>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_cache_products)
#endif
