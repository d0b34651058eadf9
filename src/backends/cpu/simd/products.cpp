// The matrix product, with lanes across its columns.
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

// 6 x 2 accumulators and their operands fill 16 registers; twice as many fill 32.
constexpr int panel_vectors = has_32_registers ? 4 : 2;
constexpr int most_vectors = 12;

/// One or two rows need several panels at once to hide the latency of a multiply-add.
constexpr int strip_vectors(int64_t rows) {
  return rows == 1 ? most_vectors : rows == 2 ? 4 : panel_vectors;
}

/// Six sums are too few to hide that latency, so a strip of one vector has taller tiles. Of 8, 9,
/// 10 and 12 rows, 12 was quickest on narrow convolutions.
constexpr int tall_rows = 12;

template <class T>
constexpr int panel_width = panel_vectors* lanes<T>;

/// Steps of k between prefetches. Asking again for a line that is on its way stalls some cores, so
/// a narrow panel asks less often.
constexpr int prefetch_period(int64_t vectors) {
  if (sizeof(float) * panel_width<float> <= 64) return 4;
  return vectors < panel_vectors ? 2 : 1;
}

/// As `store_all`, where a row's last vector has only `lanes_used` elements in the target.
template <int vectors, class V, int count, class T>
TENON_INLINE void store_ragged(const V (&sums)[count], Rows<T> target, int lanes_used) {
  TENON_UNROLL for (int i = 0; i < count; ++i) {
    T* place = target[i / vectors] + i % vectors * V::size;
    if (i % vectors + 1 < vectors) {
      sums[i].store(place);
    } else if constexpr (HWY_TARGET == HWY_AVX3) {
      hn::BlendedStore(sums[i].parts[0], hn::FirstN(Full<T>(), lanes_used), Full<T>(), place);
    } else {
      T whole[V::size];
      sums[i].store(whole);
      TENON_UNROLL for (int lane = 0; lane < static_cast<int>(V::size); ++lane) {
        if (lane < lanes_used) place[lane] = whole[lane];
      }
    }
  }
}

/// Blocks of a product, one below another, each of which fits in the registers. The operands start
/// at the first one's corner, and are whole vectors wide.
template <class T>
struct Tiles {
  int64_t row;
  int64_t count;
  int last_lanes;  ///< The columns that a row's last vector has.
  const T* panel;
  Rows<const T> earlier;
  Rows<const T> bias;
  std::span<const Adjustment<T>> adjustments;  ///< None is uniform.
  Rows<T> c;
  /// Memory to bring towards the cache, a little with each prefetch.
  const char* ahead;
  int64_t ahead_step;
};

/// A row of b, across the panels of a tile. The last panel may be narrower than the others.
template <class V, int vectors, class T>
struct PanelRow {
  static constexpr int whole_panels = vectors / panel_vectors;
  static constexpr int last_width = vectors % panel_vectors * V::size;

  const T* whole;
  const T* last;
  int64_t panel_stride;

  TENON_INLINE PanelRow(const T* panels, int64_t stride, int64_t row)
      : whole(panels + row * panel_width<T>),
        last(panels + whole_panels * stride + row * last_width),
        panel_stride(stride) {}

  TENON_INLINE V operator[](int j) const {
    const int panel = j / panel_vectors;
    return V::load((panel < whole_panels ? whole + panel * panel_stride : last) +
                   j % panel_vectors * V::size);
  }
  TENON_INLINE void advance() {
    whole += panel_width<T>;
    last += last_width;
  }
};

/// Adds the terms of one k, and moves `b` to the next.
template <int vectors, class V, int rows, class T>
TENON_INLINE void tile_step(V (&sums)[rows * vectors], const T* (&a)[rows], int64_t k,
                            PanelRow<V, vectors, T>& b) {
  TENON_UNROLL for (int i = 0; i < rows; ++i) {
    const V x = V::all(a[i][k]);
    TENON_UNROLL for (int j = 0; j < vectors; ++j) sums[i * vectors + j] =
        mul_add(x, b[j], sums[i * vectors + j]);
  }
  b.advance();
}

/// Adds `count` terms, and moves `b` and `ahead` past them.
template <int vectors, class V, int rows, class T>
TENON_INLINE void tile_steps(V (&sums)[rows * vectors], const T* (&a)[rows], int64_t count,
                             PanelRow<V, vectors, T>& b, const char*& ahead, int64_t ahead_step) {
  constexpr bool prefetches = vectors <= panel_vectors && rows < tall_rows;
  constexpr int period = prefetch_period(vectors);
  // AVX-512 broadcasts within a multiply-add, but that is one micro-operation only if the address
  // has no index. So each row's pointer advances by itself, and an empty asm keeps the compiler
  // from turning them back into one shared index.
  constexpr bool advances = HWY_TARGET == HWY_AVX3 && vectors == 1 && rows > 1 && rows < tall_rows;
  constexpr int unrolled = advances ? 4 : prefetches ? std::max(2, period) : 2;
  int64_t k = 0;
  for (; k + unrolled <= count; k += unrolled) {
    TENON_UNROLL for (int u = 0; u < unrolled; ++u) {
      if (prefetches && u % period == 0) {
        __builtin_prefetch(ahead, 0, 2);
        ahead += ahead_step;
      }
      tile_step<vectors>(sums, a, advances ? u : k + u, b);
    }
    if constexpr (advances) {
      TENON_UNROLL for (int i = 0; i < rows; ++i) asm("" : "=r"(a[i]) : "0"(a[i] + unrolled));
    }
  }
  const int64_t passed = advances ? k : 0;
  _Pragma("GCC unroll 1") for (; k < count; ++k) tile_step<vectors>(sums, a, k - passed, b);
}

/// A tile's running totals, kept in memory between blocks of terms: that of the current span, and
/// that of the finished spans. tenon/embed/summation.hpp defines blocks and spans.
template <class T, int size>
struct Carried {
  alignas(64) T span[size];
  alignas(64) T spans[size];
  int64_t terms = 0;

  HWY_NOINLINE void close_span() {
    for (int i = 0; i < size; ++i)
      spans[i] = terms == embed::span_terms ? span[i] : span[i] + spans[i];
  }
};

/// The sums of the tile that starts `top` rows below the first.
template <int rows, int vectors, class V, class T>
TENON_INLINE void sum_tile(V (&sums)[rows * vectors], const ProductCall<T>& call,
                           const Tiles<T>& tiles, int64_t top, const char*& ahead) {
  using Vectors = VectorsIn<V, vectors, T>;
  constexpr int width = vectors * V::size;
  const int64_t row = tiles.row + top;
  Carried<T, rows * width> carried;
  Rows<const T> earlier = tiles.earlier.from(top, 0);
  PanelRow<V, vectors, T> b(tiles.panel, call.panels.stride, call.first_term);
  int piece = 0;
  int64_t k = 0;
  while (true) {
    TENON_UNROLL for (V& sum : sums) sum = V(0);
    for (int64_t room = embed::block_terms; room > 0 && piece < call.piece_count;) {
      const T* a[rows];
      if (has_graph_kernels && call.pieces.data != nullptr) {
        TENON_UNROLL for (int i = 0; i < rows; ++i) a[i] = call.pieces[piece][row + i] + k;
      } else {
        TENON_UNROLL for (int i = 0; i < rows; ++i) a[i] = call.a[row + i] + k;
      }
      const int64_t count = std::min(room, call.depth - k);
      tile_steps<vectors>(sums, a, count, b, ahead, tiles.ahead_step);
      room -= count;
      k += count;
      if (k == call.depth) {
        k = 0;
        ++piece;
      }
    }
    if (earlier.data != nullptr) adjust_all(sums, ir::Function::add, Vectors{earlier});
    if (piece == call.piece_count) break;
    store_all<vectors>(sums, Rows<T>{carried.span, width});
    earlier = {carried.span, width};
    carried.terms += embed::block_terms;
    if (HWY_UNLIKELY(carried.terms % embed::span_terms == 0)) {
      carried.close_span();
      earlier = {};
    }
  }
  if (HWY_UNLIKELY(carried.terms >= embed::span_terms))
    adjust_all(sums, ir::Function::add, Vectors{{carried.spans, width}});
}

/// The vectors of one row, for each row of a tile.
template <class V, int vectors, class T>
struct VectorsInRow {
  const T* row;

  TENON_INLINE V operator()(int i) const { return V::load(row + i % vectors * V::size); }
};

template <class T, int rows, int vectors>
HWY_NOINLINE void multiply_tiles(const ProductCall<T>& call, Tiles<T>& tiles) {
  using V = Vector<Full<T>>;
  using Vectors = VectorsIn<V, vectors, T>;
  using Shared = VectorsInRow<V, vectors, T>;
  const char* ahead = tiles.ahead;
  for (int64_t top = 0; top < tiles.count * rows; top += rows) {
    V sums[rows * vectors];
    sum_tile<rows, vectors>(sums, call, tiles, top, ahead);
    if (has_graph_kernels && tiles.bias.stride != 0) {
      adjust_all(sums, ir::Function::add, Vectors{{tiles.bias[top], tiles.bias.stride}});
    } else if (tiles.bias.data != nullptr) {
      adjust_all(sums, ir::Function::add, Shared{tiles.bias.data});
    }
    for (const auto& [function, operand, is_uniform] : tiles.adjustments) {
      if constexpr (!has_graph_kernels) break;
      if (operand.stride == 0) {
        adjust_all(sums, function, Shared{operand.data});
      } else {
        adjust_all(sums, ir::Function::add, Vectors{{operand[top], operand.stride}});
      }
    }
    clamp_all(sums, call.finish);
    const Rows<T> c{tiles.c[top], tiles.c.stride};
    if (tiles.last_lanes == V::size) {
      store_all<vectors>(sums, c);
    } else {
      store_ragged<vectors>(sums, c, tiles.last_lanes);
    }
  }
  tiles.ahead = ahead;
}

template <class T>
using TileFunction = void (*)(const ProductCall<T>&, Tiles<T>&);

/// tiles[vectors - 1], for one number of rows.
template <class T, int rows, int... index>
constexpr std::array<TileFunction<T>, most_vectors> tiles_of(
    std::integer_sequence<int, index...> /*indices*/) {
  return {multiply_tiles<T, rows, index + 1>...};
}

template <class T, int... index>
constexpr auto all_tiles(std::integer_sequence<int, index...> /*indices*/) {
  return std::array{
      tiles_of<T, index + 1>(std::make_integer_sequence<int, strip_vectors(index + 1)>())...};
}

template <class T>
TileFunction<T> tile_function(int64_t rows, int64_t vectors) {
  if (rows == tall_rows) return multiply_tiles<T, tall_rows, 1>;
  static constexpr auto tiles = all_tiles<T>(std::make_integer_sequence<int, product_rows>());
  return tiles[rows - 1][vectors - 1];
}

/// Gives the tiles of one strip their part of an operand, in whole vectors. A strip that ends
/// inside a vector works on padded copies.
template <class T>
class StripOperand {
 public:
  static constexpr int capacity = std::max(most_vectors * lanes<T>, product_rows* panel_width<T>);

  void start(Rows<const T> source, bool is_uniform, int64_t width) {
    source_ = source;
    width_ = width;
    padded_ = tenon::round_up(width, lanes<T>);
    is_ragged_ = padded_ != width && source.data != nullptr;
    if (is_uniform) {
      std::fill_n(copy_, padded_, *source.data);
      source_ = {copy_, 0};
    } else if (source.stride == 0) {
      source_ = {rows_from(0, 1).data, 0};
    }
    is_ragged_ = is_ragged_ && source_.stride != 0;
  }

  /// Whether rows are copied, so that `rows_from` can give only one tile's rows at a time.
  bool is_copied() const { return is_ragged_; }

  TENON_INLINE Rows<const T> rows_from(int64_t row, int64_t count) {
    if (!is_ragged_) return source_.from(row, 0);
    for (int64_t i = 0; i < count; ++i) {
      Vector<Full<T>>(1).store(copy_ + (i + 1) * padded_ - lanes<T>);
      copy_few(source_[row + i], copy_ + i * padded_, width_);
    }
    return {copy_, padded_};
  }

 private:
  alignas(64) T copy_[capacity];
  Rows<const T> source_;
  int64_t width_;
  int64_t padded_;
  bool is_ragged_;
};

/// Runs the tiles of one strip of columns, from top to bottom.
template <class T>
void multiply_strip(const ProductCall<T>& call, int64_t column, int64_t width) {
  const int64_t vectors = ceil_divide(width, lanes<T>);
  Tiles<T> tiles{.last_lanes = static_cast<int>(width - (vectors - 1) * lanes<T>),
                 .panel = call.panels[column / panel_width<T>]};

  // Each tile fetches its share of the next panel, so that the first to use it does not stall.
  const int period = prefetch_period(vectors);
  const T* ahead = tiles.panel + call.panels.stride + call.first_term * panel_width<T>;
  tiles.ahead_step = std::min<int64_t>(
      64, ceil_divide(period * sizeof(T) * panel_width<T>, ceil_divide(call.rows, product_rows)));
  // A partly empty panel is the last, so there is no next one to prefetch. If it is also the first,
  // a tile does so little with each row of `a` that it would wait for those rows, so they are
  // prefetched instead.
  const bool is_last = vectors < panel_vectors;
  const bool fetches_rows = is_last && column == 0 && call.pieces.data == nullptr;
  if (is_last) {
    ahead = tiles.panel;
    tiles.ahead_step = fetches_rows ? period * sizeof(T) * product_rows : 0;
  }
  tiles.ahead = reinterpret_cast<const char*>(ahead);
  if (call.upcoming != nullptr && !is_last) {
    tiles.ahead =
        reinterpret_cast<const char*>(call.upcoming) + 2 * call.first_term * panel_width<T>;
    tiles.ahead_step = ceil_divide(tiles.ahead_step, 2);
  }

  StripOperand<T> earlier;
  StripOperand<T> bias;
  earlier.start(call.earlier.from(0, column), false, width);
  bias.start(call.bias.from(0, column), false, width);
  bool goes_singly =
      earlier.is_copied() || bias.is_copied() || (fetches_rows && call.a.stride != call.depth);
  std::array<StripOperand<T>, most_adjustments> operands;
  std::array<Adjustment<T>, most_adjustments> adjustments;
  tiles.adjustments = {adjustments.data(), call.finish.adjustments.size()};
  for (size_t i = 0; i < tiles.adjustments.size(); ++i) {
    const Adjustment<T>& whole = adjustments[i] = call.finish.adjustments[i];
    operands[i].start(call.finish.operand_of(whole).from(0, whole.is_uniform ? 0 : column),
                      whole.is_uniform, width);
    goes_singly = goes_singly || operands[i].is_copied();
  }

  while (tiles.row < call.rows) {
    // The last two tiles divide their rows evenly, as a very short tile cannot hide the latency of
    // a multiply-add.
    const int64_t left = call.rows - tiles.row;
    const bool is_tall = vectors == 1 && left >= tall_rows && !goes_singly;
    const int64_t rows = is_tall                    ? tall_rows
                         : left >= 2 * product_rows ? product_rows
                         : left > product_rows      ? (left + 1) / 2
                                                    : left;
    const int64_t whole =
        is_tall ? left / tall_rows : left / product_rows - (left % product_rows != 0 ? 1 : 0);
    tiles.count = goes_singly ? 1 : std::max<int64_t>(whole, 1);
    tiles.earlier = earlier.rows_from(tiles.row, rows);
    tiles.bias = bias.rows_from(tiles.row, rows);
    for (size_t i = 0; i < tiles.adjustments.size(); ++i)
      adjustments[i].operand = operands[i].rows_from(tiles.row, rows);
    tiles.c = call.c.from(tiles.row, column);
    if (fetches_rows) tiles.ahead = reinterpret_cast<const char*>(call.a[tiles.row + rows]);
    tile_function<T>(rows, vectors)(call, tiles);
    tiles.row += tiles.count * rows;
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
  // For one sample of a small layer, dividing the work would take longer than doing it.
  const bool is_one_tile = call.rows == 1 && call.columns % lanes<T> == 0 && call.columns > 0 &&
                           call.columns <= most_vectors * lanes<T> &&
                           call.finish.adjustments.empty();
  if (!is_one_tile) return multiply_strips(call);
  const T* panel = call.panels.data;
  Tiles<T> tile{.count = 1,
                .last_lanes = lanes<T>,
                .panel = panel,
                .earlier = call.earlier,
                .bias = call.bias,
                .c = call.c,
                .ahead = reinterpret_cast<const char*>(panel)};
  tile_function<T>(1, call.columns / lanes<T>)(call, tile);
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
  routines.product = product<T>;
}

}  // namespace

void install_products(Isa& isa) {
  install(isa.f32);
  if constexpr (has_float64_kernels) install(isa.f64);
  isa.graph.saturate = saturate;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_products)
#endif
