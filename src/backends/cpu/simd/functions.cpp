// One loop for each scalar function.
#include "backends/cpu/simd/targets.hpp"
#include "ir/kept_functions.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/functions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

/// Where a source's next vectors are. A uniform source reads the same few again and again.
template <class T, int interleave>
struct Cursor {
  const T* next;
  int64_t step;
  T* repeated;

  TENON_INLINE void start(const typename MapCall<T>::Source& source, int64_t row) {
    next = source.is_uniform ? repeated : source.rows[row];
    step = source.is_uniform ? 0 : 1;
    if (source.is_uniform) Vector<Full<T>, interleave>::all(*source.rows[row]).store(repeated);
  }
  template <class V>
  TENON_INLINE V take() {
    const V value = V::load(next);
    next += step * V::size;
    return value;
  }
};

template <class Formula, class T>
void map(const MapCall<T>& call) {
  constexpr int interleave =
      Formula::is_interleaved && lanes<T> * sizeof(T) >= (sizeof(T) == 4 ? 16 : 32) ? 3 : 1;
  const auto [rows, columns, target, sources] = call;
  alignas(64) T repeated[3][interleave * lanes<T>];
  Cursor<T, interleave> x{.repeated = repeated[0]};
  Cursor<T, interleave> y{.repeated = repeated[1]};
  Cursor<T, interleave> z{.repeated = repeated[2]};
  for (int64_t row = 0; row < rows; ++row) {
    x.start(sources[0], row);
    if constexpr (Formula::arity > 1) y.start(sources[1], row);
    if constexpr (Formula::arity > 2) z.start(sources[2], row);
    T* out = target[row];
    int64_t column = 0;
    using Wide = Vector<Full<T>, interleave>;
    for (; column + Wide::size <= columns; column += Wide::size)
      Formula::template of<Wide>(x, y, z).store(out + column);
    if constexpr (interleave > 1) {
      for (; column < columns; column += lanes<T>)
        Formula::template of<Vector<Full<T>>>(x, y, z).store(out + column);
    }
  }
}

/// These formulas are so long, or so rare, that interleaving them is not worth the code.
constexpr bool goes_singly(ir::Function function) {
  return function == ir::Function::modulo || function == ir::Function::power ||
         (function >= ir::Function::tan && function <= ir::Function::atanh);
}

#define TENON_ARGUMENTS_1 x.template take<V>()
#define TENON_ARGUMENTS_2 TENON_ARGUMENTS_1, y.template take<V>()
#define TENON_ARGUMENTS_3 TENON_ARGUMENTS_2, z.template take<V>()
#define TENON_FLOAT_FUNCTION(name, count, family)                                  \
  struct name##_formula {                                                          \
    static constexpr int arity = count;                                            \
    static constexpr bool is_interleaved = !goes_singly(ir::Function::name);       \
    template <class V, class C>                                                    \
    TENON_INLINE static V of(C& x, [[maybe_unused]] C& y, [[maybe_unused]] C& z) { \
      return name(TENON_ARGUMENTS_##count);                                        \
    }                                                                              \
  };
#include "ir/float_functions.inc"

template <class T>
void install(DenseRoutines<T>& routines) {
  routines.lanes = lanes<T>;
#define TENON_FLOAT_FUNCTION(name, count, family) \
  if constexpr (ir::is_kept(ir::Function::name))  \
    routines.map[static_cast<int>(ir::Function::name)] = map<name##_formula, T>;
#include "ir/float_functions.inc"
}

}  // namespace

void install_functions(Isa& isa) {
  install(isa.f32);
  if constexpr (has_float64_kernels) install(isa.f64);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_functions)
#endif
