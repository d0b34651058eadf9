// Transposition, which turns rows of features into lanes of samples and back.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/movements.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

template <class T, class Source>
void transpose_singly(Source source, Rows<T> target, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) std::memcpy(target[j] + i, source[i] + j, sizeof(T));
  }
}

#if HWY_TARGET == HWY_SCALAR
template <class T>
void transpose(Rows<const T> source, Rows<T> target, int64_t rows, int64_t columns) {
  transpose_singly(source, target, rows, columns);
}

template <class T>
void transpose_rows(const T* const* source, Rows<T> target, int64_t rows, int64_t columns) {
  transpose_singly(source, target, rows, columns);
}
#else

/// The side of a square whose rows are 128 bits.
template <class T>
constexpr int side = 16 / sizeof(T);

/// 128 bits from one row, then 128 from the row a square's side below, and so on to fill the
/// vector.
template <class Tag, class Source, class T = hn::TFromD<Tag> >
TENON_INLINE hn::Vec<Tag> load_blocks(Tag tag, Source source, int64_t row, int64_t column) {
  if constexpr (lanes_of<Tag> == side<T>) {
    return hn::LoadU(tag, source[row] + column);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, source, row + lanes_of<Tag> / 2, column),
                       load_blocks(half, source, row, column));
  }
}

template <class Tag, class T>
TENON_INLINE void store_blocks(Tag tag, hn::Vec<Tag> blocks, T* first, int64_t stride) {
  if constexpr (lanes_of<Tag> == side<T>) {
    hn::StoreU(blocks, tag, first);
  } else {
    const hn::Half<Tag> half;
    store_blocks(half, hn::LowerHalf(half, blocks), first, stride);
    store_blocks(half, hn::UpperHalf(half, blocks), first + lanes_of<Tag> / side<T> / 2 * stride,
                 stride);
  }
}

/// Transposes a square in each 128 bits of the vectors.
template <class D, class V, int count>
TENON_INLINE void transpose_squares(D d, V (&v)[count]) {
  TENON_UNROLL for (int round = 1; round < count; round *= 2) {
    V mixed[count];
    TENON_UNROLL for (int i = 0; i < count / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, v[i], v[i + count / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + count / 2]);
    }
    TENON_UNROLL for (int i = 0; i < count; ++i) v[i] = mixed[i];
  }
}

/// Asks for a line of each row in the next group, unless the rows are evenly spaced. A line at a
/// time keeps the loads in step with the work, where a burst of them would stall it.
template <class D, class Source>
TENON_INLINE void prefetch_below(Source source, int64_t row, int64_t column) {
  if constexpr (std::is_pointer_v<Source>) {
    TENON_UNROLL for (int i = 0; i < lanes_of<D>; ++i)
        __builtin_prefetch(source[row + lanes_of<D> + i] + column);
  }
}

/// Transposes the 4 x 4 blocks of 128 bits that four vectors hold.
template <class D, class V>
TENON_INLINE void transpose_blocks(D d, V& first, V& second, V& third, V& fourth) {
  const V even[]{hn::ConcatLowerLower(d, third, first), hn::ConcatUpperUpper(d, third, first)};
  const V odd[]{hn::ConcatLowerLower(d, fourth, second), hn::ConcatUpperUpper(d, fourth, second)};
  first = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(odd[0]), even[0]);
  second = hn::OddEvenBlocks(odd[0], hn::SwapAdjacentBlocks(even[0]));
  third = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(odd[1]), even[1]);
  fourth = hn::OddEvenBlocks(odd[1], hn::SwapAdjacentBlocks(even[1]));
}

/// For vectors of 512 bits, which `load_blocks` would fill with four loads each.
template <class T, class Source, class D>
void transpose_whole_vectors(D d, Source source, Rows<T> target, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; i = next_block(i, lanes_of<D>, rows)) {
    for (int64_t j = 0; j < columns; j += lanes_of<D>) {
      prefetch_below<D>(source, i, j);
      hn::Vec<D> v[4][side<T>];
      TENON_UNROLL for (int q = 0; q < side<T>; ++q) {
        TENON_UNROLL for (int b = 0; b < 4; ++b) v[b][q] =
            hn::LoadU(d, source[i + b * side<T> + q] + j);
        transpose_blocks(d, v[0][q], v[1][q], v[2][q], v[3][q]);
      }
      TENON_UNROLL for (int b = 0; b < 4; ++b) {
        transpose_squares(d, v[b]);
        TENON_UNROLL for (int q = 0; q < side<T>; ++q)
            hn::StoreU(v[b][q], d, target[j + b * side<T> + q] + i);
      }
    }
  }
}

template <class T, class Source, class D = Full<T> >
void transpose_tall(Source source, Rows<T> target, int64_t rows, int64_t columns) {
  if constexpr (lanes_of<D> == 4 * side<T>) {
    if (columns % lanes_of<D> == 0)
      return transpose_whole_vectors(D(), source, target, rows, columns);
  }
  for (int64_t i = 0; i < rows; i = next_block(i, lanes_of<D>, rows)) {
    for (int64_t j = 0; j < columns; j = next_block(j, side<T>, columns)) {
      if (j % (4 * side<T>) == 0) prefetch_below<D>(source, i, j);
      hn::Vec<D> v[side<T>];
      TENON_UNROLL for (int q = 0; q < side<T>; ++q) v[q] = load_blocks(D(), source, i + q, j);
      transpose_squares(D(), v);
      TENON_UNROLL for (int q = 0; q < side<T>; ++q) hn::StoreU(v[q], D(), target[j + q] + i);
    }
  }
}

template <class T, class D = Full<T> >
void transpose_wide(Rows<const T> source, Rows<T> target, int64_t rows, int64_t columns) {
  for (int64_t j = 0; j < columns; j = next_block(j, lanes<T>, columns)) {
    for (int64_t i = 0; i < rows; i = next_block(i, side<T>, rows)) {
      hn::Vec<D> v[side<T>];
      TENON_UNROLL for (int q = 0; q < side<T>; ++q) v[q] = hn::LoadU(D(), source[i + q] + j);
      transpose_squares(D(), v);
      TENON_UNROLL for (int q = 0; q < side<T>; ++q)
          store_blocks(D(), v[q], target[j + q] + i, side<T> * target.stride);
    }
  }
}

template <class T>
void transpose_rows(const T* const* source, Rows<T> target, int64_t rows, int64_t columns) {
  if (columns >= side<T>) return transpose_tall(source, target, rows, columns);
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) target[j][i] = source[i][j];
  }
}

using D = Full<float>;
using V = hn::Vec<D>;

/// From adjacent pairs or triples to two or three rows.
void separate(const float* source, Rows<float> target, int64_t count, int64_t fields) {
  for (int64_t i = 0; i < count; i = next_block(i, lanes<float>, count)) {
    V v[3];
    if (fields == 2) {
      hn::LoadInterleaved2(D(), source + 2 * i, v[0], v[1]);
    } else {
      hn::LoadInterleaved3(D(), source + 3 * i, v[0], v[1], v[2]);
      hn::StoreU(v[2], D(), target[2] + i);
    }
    hn::StoreU(v[0], D(), target[0] + i);
    hn::StoreU(v[1], D(), target[1] + i);
  }
}

void interleave(Rows<const float> source, float* target, int64_t count, int64_t fields) {
  for (int64_t i = 0; i < count; i = next_block(i, lanes<float>, count)) {
    const V first = hn::LoadU(D(), source[0] + i);
    const V second = hn::LoadU(D(), source[1] + i);
    if (fields == 2) {
      hn::StoreInterleaved2(first, second, D(), target + 2 * i);
    } else {
      hn::StoreInterleaved3(first, second, hn::LoadU(D(), source[2] + i), D(), target + 3 * i);
    }
  }
}

template <class T>
void transpose(Rows<const T> source, Rows<T> target, int64_t rows, int64_t columns) {
  if ((columns == 1 && source.stride == 1) || (rows == 1 && target.stride == 1)) {
    std::memcpy(target.data, source.data, rows * columns * sizeof(T));
    return;
  }
  if (rows >= lanes<T> && columns >= side<T> && (rows >= columns || columns < lanes<T>))
    return transpose_tall(source, target, rows, columns);
  if (columns >= lanes<T> && rows >= side<T>) return transpose_wide(source, target, rows, columns);
  if constexpr (std::is_same_v<T, float>) {
    if (rows >= lanes<T> && columns > 1 && source.stride == columns)
      return separate(source.data, target, rows, columns);
    if (columns >= lanes<T> && rows > 1 && target.stride == rows)
      return interleave(source, target.data, columns, rows);
  }
  transpose_singly(source, target, rows, columns);
}

#endif

}  // namespace

void install_movements(Isa& isa) {
#if HWY_TARGET == HWY_SCALAR
  isa.bytes.transpose = transpose<std::uint8_t>;
#else
  isa.bytes.transpose = transpose_tall<std::uint8_t, Rows<const std::uint8_t>,
                                       hn::FixedTag<std::uint8_t, ByteRoutines::square> >;
#endif
  isa.f32.transpose = transpose<float>;
  isa.f64.transpose = transpose<double>;
  isa.f32.transpose_rows = transpose_rows<float>;
  isa.f64.transpose_rows = transpose_rows<double>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_movements)
#endif
