// The sums that only fused regions need.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/regions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

/// Takes as many whole V as there are from `column` on, and gives the column after them.
template <class V, class T>
TENON_INLINE int64_t add_run(Rows<const T> source, T* target, int64_t rows, int64_t column,
                             int64_t columns) {
  for (; column + V::size <= columns; column += V::size) {
    V total = V::load(target + column);
    for (int64_t i = 0; i < rows; ++i) total = total + V::load(source[i] + column);
    total.store(target + column);
  }
  return column;
}

template <class T>
void add_rows(Rows<const T> source, const int64_t* receivers, Rows<T> target, int64_t rows,
              int64_t columns) {
  for (int64_t first = 0, last = 0; first < rows; first = last) {
    while (last < rows && receivers[last] == receivers[first]) ++last;
    const Rows<const T> run = source.from(first, 0);
    T* total = target[receivers[first]];
    int64_t column = add_run<Vector<Full<T>, 4>>(run, total, last - first, 0, columns);
    column = add_run<Vector<Full<T>>>(run, total, last - first, column, columns);
    add_run<Vector<Single<T>>>(run, total, last - first, column, columns);
  }
}

/// Likewise.
template <class V, class T>
TENON_INLINE int64_t sum_some_chains(Rows<const T> x, Rows<const T> y, T* target, int64_t rows,
                                     int64_t column, int64_t columns) {
  for (; column + V::size <= columns; column += V::size) {
    V total(0);
    for (int64_t top = 0; top < rows; top += embed::block_terms) {
      V block(0);
      for (int64_t i = top; i < std::min(rows, top + embed::block_terms); ++i)
        block = block + chain(V::load(x[i] + column), V::load(y[i] + column));
      total = block + total;
    }
    total.store(target + column);
  }
  return column;
}

template <class T>
void sum_chains(Rows<const T> x, Rows<const T> y, T* target, int64_t rows, int64_t columns) {
  const int64_t wide = sum_some_chains<Vector<Full<T>, 3>>(x, y, target, rows, 0, columns);
  sum_some_chains<Vector<Single<T>>>(x, y, target, rows, wide, columns);
}

template <class T>
void install(DenseRoutines<T>& routines) {
  routines.add_rows = add_rows<T>;
  routines.sum_chains = sum_chains<T>;
}

}  // namespace

void install_regions(Isa& isa) {
  install(isa.f32);
  install(isa.f64);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_regions)
#endif
