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

template <class T>
void transpose_singly(Rows<const T> source, Rows<T> target, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) std::memcpy(target[j] + i, source[i] + j, sizeof(T));
  }
}

#if HWY_TARGET == HWY_SCALAR
void transpose(Rows<const float> source, Rows<float> target, int64_t rows, int64_t columns) {
  transpose_singly(source, target, rows, columns);
}
#else

using D = Full<float>;
using V = hn::Vec<D>;

/// Four floats from `first`, then four from `first + stride`, and so on to fill the vector.
template <class Tag>
TENON_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* first, int64_t stride) {
  if constexpr (lanes_of<Tag> == 4) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, first + lanes_of<Tag> / 8 * stride, stride),
                       load_quads(half, first, stride));
  }
}

template <class Tag>
TENON_INLINE void store_quads(Tag tag, hn::Vec<Tag> quads, float* first, int64_t stride) {
  if constexpr (lanes_of<Tag> == 4) {
    hn::StoreU(quads, tag, first);
  } else {
    const hn::Half<Tag> half;
    store_quads(half, hn::LowerHalf(half, quads), first, stride);
    store_quads(half, hn::UpperHalf(half, quads), first + lanes_of<Tag> / 8 * stride, stride);
  }
}

/// Transposes a 4 x 4 square in each 128 bits of the vectors.
TENON_INLINE void transpose_quads(V (&v)[4]) {
  const D d;
  const V low02 = hn::InterleaveLower(d, v[0], v[2]);
  const V high02 = hn::InterleaveUpper(d, v[0], v[2]);
  const V low13 = hn::InterleaveLower(d, v[1], v[3]);
  const V high13 = hn::InterleaveUpper(d, v[1], v[3]);
  v[0] = hn::InterleaveLower(d, low02, low13);
  v[1] = hn::InterleaveUpper(d, low02, low13);
  v[2] = hn::InterleaveLower(d, high02, high13);
  v[3] = hn::InterleaveUpper(d, high02, high13);
}

void transpose_tall(Rows<const float> source, Rows<float> target, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; i = next_block(i, lanes<float>, rows)) {
    for (int64_t j = 0; j < columns; j = next_block(j, 4, columns)) {
      V v[4];
      TENON_UNROLL for (int q = 0; q < 4; ++q) v[q] =
          load_quads(D(), source[i + q] + j, 4 * source.stride);
      transpose_quads(v);
      TENON_UNROLL for (int q = 0; q < 4; ++q) hn::StoreU(v[q], D(), target[j + q] + i);
    }
  }
}

void transpose_wide(Rows<const float> source, Rows<float> target, int64_t rows, int64_t columns) {
  for (int64_t j = 0; j < columns; j = next_block(j, lanes<float>, columns)) {
    for (int64_t i = 0; i < rows; i = next_block(i, 4, rows)) {
      V v[4];
      TENON_UNROLL for (int q = 0; q < 4; ++q) v[q] = hn::LoadU(D(), source[i + q] + j);
      transpose_quads(v);
      TENON_UNROLL for (int q = 0; q < 4; ++q)
          store_quads(D(), v[q], target[j + q] + i, 4 * target.stride);
    }
  }
}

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

void transpose(Rows<const float> source, Rows<float> target, int64_t rows, int64_t columns) {
  if ((columns == 1 && source.stride == 1) || (rows == 1 && target.stride == 1)) {
    std::memcpy(target.data, source.data, rows * columns * sizeof(float));
  } else if (rows >= lanes<float> && columns >= 4 && (rows >= columns || columns < lanes<float>)) {
    transpose_tall(source, target, rows, columns);
  } else if (columns >= lanes<float> && rows >= 4) {
    transpose_wide(source, target, rows, columns);
  } else if (rows >= lanes<float> && columns > 1 && source.stride == columns) {
    separate(source.data, target, rows, columns);
  } else if (columns >= lanes<float> && rows > 1 && target.stride == rows) {
    interleave(source, target.data, columns, rows);
  } else {
    transpose_singly(source, target, rows, columns);
  }
}

#endif

}  // namespace

void install_movements(Isa& isa) {
  isa.f32.transpose = transpose;
  isa.f64.transpose = transpose_singly<double>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_movements)
#endif
