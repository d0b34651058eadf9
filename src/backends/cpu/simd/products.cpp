// The matrix products: lanes across neurons, and lanes across samples.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

// 6 x 2 or 4 x 3 accumulators and their operands fill 16 registers; twice as many fill 32.
constexpr int panel_vectors = has_32_registers ? 4 : 2;
constexpr int neuron_block = has_32_registers ? 8 : 4;
constexpr int sample_vectors = 3;
constexpr int most_vectors = 12;

/// One or two rows need several panels at once to hide the latency of a multiply-add.
constexpr int strip_vectors(int64_t rows) {
  return rows == 1 ? most_vectors : rows == 2 ? 4 : panel_vectors;
}

template <class T>
constexpr int panel_width = panel_vectors* lanes<T>;

/// Steps of k between prefetches. Asking again for a line that is on its way stalls some cores, so
/// a narrow panel asks less often.
constexpr int prefetch_period(int64_t vectors) {
  if (sizeof(float) * panel_width<float> <= 64) return 4;
  return vectors < panel_vectors ? 2 : 1;
}

template <class V, int rows, int vectors, class T>
TENON_INLINE void store_clamped(V (&sums)[rows][vectors], const Finish<T>& finish, Rows<T> target) {
  if (finish.clamp != Finish<T>::Clamp::none) {
    const V low = V::all(finish.low);
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      TENON_UNROLL for (int j = 0; j < vectors; ++j) sums[i][j] = at_least(sums[i][j], low);
    }
  }
  if (finish.clamp == Finish<T>::Clamp::both) {
    const V high = V::all(finish.high);
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      TENON_UNROLL for (int j = 0; j < vectors; ++j) sums[i][j] = at_most(sums[i][j], high);
    }
  }
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    TENON_UNROLL for (int j = 0; j < vectors; ++j) sums[i][j].store(target[i] + j * V::size);
  }
}

/// A block of a product that fits in the registers, and is whole vectors wide.
template <class T>
struct Tile {
  int64_t row;
  const T* panel;
  Rows<const T> start;
  Rows<const T> residual;
  Rows<T> c;
  /// Memory to bring towards the cache, a little with each prefetch.
  const char* ahead;
  int64_t ahead_step;
};

/// Adds the terms of one k, whose row of the first panel is `b`.
template <class V, int rows, int vectors, class T>
TENON_INLINE void tile_step(V (&sums)[rows][vectors], const T* (&a)[rows], int64_t k, const T* b,
                            int64_t panel_stride) {
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    const V x = V::all(a[i][k]);
    TENON_UNROLL for (int j = 0; j < vectors; ++j) {
      const V w = V::load(b + j / panel_vectors * panel_stride + j % panel_vectors * V::size);
      sums[i][j] = mul_add(x, w, sums[i][j]);
    }
  }
}

template <class T, int rows, int vectors>
HWY_NOINLINE void multiply_tile(const ProductCall<T>& call, const Tile<T>& tile) {
  using V = Vector<Full<T>>;
  constexpr bool prefetches = vectors <= panel_vectors;
  constexpr int period = prefetch_period(vectors);
  // AVX-512 broadcasts within a multiply-add, but that is one micro-operation only if the address
  // has no index. So each pointer advances, behind an asm that keeps them from sharing one.
  constexpr bool advances = HWY_TARGET == HWY_AVX3 && vectors == 1 && rows > 1;
  constexpr int unrolled = advances ? 4 : prefetches ? std::max(2, period) : 2;
  V sums[rows][vectors];
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    TENON_UNROLL for (int j = 0; j < vectors; ++j) sums[i][j] =
        V::load(tile.start[i] + j * V::size);
  }

  const T* b = tile.panel;
  const char* ahead = tile.ahead;
  const int64_t ahead_step = tile.ahead_step;
  const int64_t depth = call.depth;
  const int64_t panel_stride = call.panels.stride;
  for (int piece = 0; piece < call.piece_count; ++piece) {
    const T* a[rows];
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      a[i] = call.pieces.data != nullptr ? call.pieces[piece][tile.row + i] : call.a[tile.row + i];
    }
    int64_t k = 0;
    for (; k + unrolled <= depth; k += unrolled) {
      TENON_UNROLL for (int u = 0; u < unrolled; ++u, b += panel_width<T>) {
        if (prefetches && u % period == 0) {
          __builtin_prefetch(ahead, 0, 2);
          ahead += ahead_step;
        }
        tile_step(sums, a, advances ? u : k + u, b, panel_stride);
      }
      if constexpr (advances) {
        TENON_UNROLL for (int i = 0; i < rows; ++i) asm("" : "=r"(a[i]) : "0"(a[i] + unrolled));
      }
    }
    const int64_t passed = advances ? k : 0;
    _Pragma("GCC unroll 1") for (; k < depth; ++k, b += panel_width<T>)
        tile_step(sums, a, k - passed, b, panel_stride);
  }

  if (tile.residual.data != nullptr) {
    TENON_UNROLL for (int i = 0; i < rows; ++i) {
      TENON_UNROLL for (int j = 0; j < vectors; ++j) sums[i][j] =
          sums[i][j] + V::load(tile.residual[i] + j * V::size);
    }
  }
  store_clamped(sums, call.finish, tile.c);
}

template <class T>
using TileFunction = void (*)(const ProductCall<T>&, const Tile<T>&);

/// tiles[vectors - 1], for one number of rows.
template <class T, int rows, int... index>
constexpr std::array<TileFunction<T>, most_vectors> tiles_of(
    std::integer_sequence<int, index...> /*indices*/) {
  return {multiply_tile<T, rows, index + 1>...};
}

template <class T, int... index>
constexpr auto all_tiles(std::integer_sequence<int, index...> /*indices*/) {
  return std::array{
      tiles_of<T, index + 1>(std::make_integer_sequence<int, strip_vectors(index + 1)>())...};
}

template <class T>
TileFunction<T> tile_function(int64_t rows, int64_t vectors) {
  static constexpr auto tiles = all_tiles<T>(std::make_integer_sequence<int, product_rows>());
  return tiles[rows - 1][vectors - 1];
}

/// Runs the tiles of one strip of columns, from top to bottom.
template <class T>
void multiply_strip(const ProductCall<T>& call, int64_t column, int64_t width) {
  constexpr int widest = most_vectors * lanes<T>;
  alignas(64) static constexpr T zeros[widest] = {};
  const int64_t vectors = ceil_divide(width, lanes<T>);
  const int64_t padded = vectors * lanes<T>;
  Tile<T> tile{.panel = call.panels[column / panel_width<T>]};

  // Each tile fetches its share of the next panel, so that the first to use it does not stall.
  const int64_t tiles = ceil_divide(call.rows, product_rows);
  tile.ahead = reinterpret_cast<const char*>(tile.panel + call.panels.stride);
  const int period = prefetch_period(vectors);
  tile.ahead_step = std::min<int64_t>(64, ceil_divide(period * sizeof(T) * panel_width<T>, tiles));
  // No panel follows one that is part empty. If it is also the first, it does so little with each
  // row of `a` that those are what it would wait for.
  const bool is_last = padded < panel_width<T>;
  const bool fetches_rows = is_last && column == 0 && call.pieces.data == nullptr;
  if (is_last) {
    tile.ahead = reinterpret_cast<const char*>(tile.panel);
    tile.ahead_step = fetches_rows ? period * sizeof(T) * product_rows : 0;
  }

  // A strip that ends inside a vector works on padded copies.
  alignas(64) T start_copy[std::max(widest, product_rows * panel_width<T>)];
  alignas(64) T result_copy[std::max(widest, product_rows * panel_width<T>)];
  const auto padded_copy = [&](Rows<const T> source, T* copy, int64_t rows) {
    for (int64_t i = 0; i < rows; ++i) {
      Vector<Full<T>>(0).store(copy + (i + 1) * padded - lanes<T>);
      copy_few(source[i], copy + i * padded, width);
    }
    return Rows<const T>{copy, source.stride == 0 ? 0 : padded};
  };
  const bool is_ragged = padded != width;
  const bool has_one_start = call.start.stride == 0;
  tile.start = call.start.data == nullptr ? Rows<const T>{zeros} : call.start.from(0, column);
  if (is_ragged && has_one_start) tile.start = padded_copy(tile.start, start_copy, 1);

  for (int64_t rows = 0; tile.row < call.rows; tile.row += rows) {
    // The last two tiles share their rows, as a very short one cannot hide the latency.
    const int64_t left = call.rows - tile.row;
    rows = left >= 2 * product_rows ? product_rows : left > product_rows ? (left + 1) / 2 : left;
    const Rows<T> c = call.c.from(tile.row, column);
    if (!has_one_start) tile.start = call.start.from(tile.row, column);
    tile.residual = call.finish.residual.from(tile.row, column);
    tile.c = c;
    if (fetches_rows) tile.ahead = reinterpret_cast<const char*>(call.a[tile.row + rows]);
    if (is_ragged) {
      if (!has_one_start) tile.start = padded_copy(tile.start, start_copy, rows);
      if (tile.residual.data != nullptr)
        tile.residual = padded_copy(tile.residual, result_copy, rows);
      tile.c = {result_copy, padded};
    }
    tile_function<T>(rows, vectors)(call, tile);
    for (int64_t i = 0; is_ragged && i < rows; ++i) copy_few<T>(tile.c[i], c[i], width);
    tile.ahead += tile.ahead_step * (call.depth / period) * call.piece_count;
  }
}

template <class T>
HWY_NOINLINE void multiply_strips(const ProductCall<T>& call) {
  int64_t width = panel_width<T>;
  if (call.rows <= 2) {
    const int64_t strips = ceil_divide(call.columns, strip_vectors(call.rows) * lanes<T>);
    width = tenon::round_up(strips <= 1 ? call.columns : ceil_divide(call.columns, strips),
                            panel_width<T>);
  }
  for (int64_t column = 0; column < call.columns; column += width) {
    multiply_strip(call, column, std::min(width, call.columns - column));
  }
}

template <class T>
void product(const ProductCall<T>& call) {
  // For one sample of a small layer, cutting up the work would take longer than doing it.
  const bool is_one_tile = call.rows == 1 && call.columns % lanes<T> == 0 && call.columns > 0 &&
                           call.columns <= most_vectors * lanes<T> && call.start.data != nullptr;
  if (!is_one_tile) return multiply_strips(call);
  const T* panel = call.panels.data;
  const Tile<T> tile{
      0, panel, call.start, call.finish.residual, call.c, reinterpret_cast<const char*>(panel), 0};
  tile_function<T>(1, call.columns / lanes<T>)(call, tile);
}

/// Adds one input's terms.
template <class V, int neurons, class T>
TENON_INLINE void layer_step(V (&sums)[neurons][sample_vectors], const T* weights,
                             const T* features) {
  TENON_UNROLL for (int n = 0; n < neurons; ++n) {
    const V w = V::all(weights[n]);
    TENON_UNROLL for (int s = 0; s < sample_vectors; ++s) sums[n][s] =
        mul_add(V::load(features + s * V::size), w, sums[n][s]);
  }
}

template <class T, int neurons>
TENON_INLINE void layer_tile(const LayerCall<T>& call, const T* packed, int64_t neuron,
                             int64_t sample) {
  using V = Vector<Full<T>>;
  V sums[neurons][sample_vectors];
  TENON_UNROLL for (int n = 0; n < neurons; ++n) {
    TENON_UNROLL for (int s = 0; s < sample_vectors; ++s) sums[n][s] = V::all(packed[n]);
  }
  const T* features = call.x.data + sample;
  const int64_t stride = call.x.stride;
  auto [first, first_step] = call.ahead[0];
  auto [second, second_step] = call.ahead[1];
  for (int64_t k = call.inputs; k >= 2;
       k -= 2, packed += 2 * neuron_block, features += 2 * stride) {
    __builtin_prefetch(reinterpret_cast<const void*>(first += first_step), 0, 2);
    layer_step(sums, packed + neuron_block, features);
    __builtin_prefetch(reinterpret_cast<const void*>(second += second_step), 0, 2);
    layer_step(sums, packed + 2 * neuron_block, features + stride);
  }
  call.ahead[0].next = first;
  call.ahead[1].next = second;
  if (call.inputs % 2 != 0) layer_step(sums, packed + neuron_block, features);
  store_clamped(sums, call.finish, {call.y[neuron] + sample, call.y.stride});
}

/// The neurons from `first` on, which are fewer than a block.
template <class T, int neurons = neuron_block - 1>
TENON_INLINE void layer_rest(const LayerCall<T>& call, const T* packed, int64_t first,
                             int64_t sample) {
  if (call.outputs - first == neurons) return layer_tile<T, neurons>(call, packed, first, sample);
  if constexpr (neurons > 1) layer_rest<T, neurons - 1>(call, packed, first, sample);
}

template <class T>
void layer(const LayerCall<T>& call) {
  for (int64_t sample = 0; sample < call.samples; sample += sample_vectors * lanes<T>) {
    const T* block = call.packed;
    int64_t n = 0;
    for (; n + neuron_block <= call.outputs;
         n += neuron_block, block += (call.inputs + 1) * neuron_block) {
      layer_tile<T, neuron_block>(call, block, n, sample);
    }
    layer_rest<T>(call, block, n, sample);
  }
}

double saturate(int64_t rounds) {
  using V = Vector<Full<float>, 12>;
  float values[V::size];
  for (int i = 0; i < V::size; ++i) values[i] = static_cast<float>(rounds + i);
  V sums = V::load(values);
  for (int64_t round = 0; round < rounds; ++round) sums = mul_add(sums, V(0.5), V(1));
  sums.store(values);
  // Using the results keeps the compiler from dropping the work.
  return *std::min_element(values, values + V::size) > 0
             ? 2.0 * V::size * static_cast<double>(rounds)
             : 0;
}

template <class T>
void install(DenseRoutines<T>& routines) {
  routines.panel_width = panel_width<T>;
  routines.neuron_block = neuron_block;
  routines.sample_group = sample_vectors * lanes<T>;
  routines.product = product<T>;
  routines.layer = layer<T>;
}

}  // namespace

void install_products(Isa& isa) {
  install(isa.f32);
  install(isa.f64);
  isa.graph.saturate = saturate;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_products)
#endif
