// One loop for each scalar function of integers, which the compiler vectorises for each target.
#include "backends/cpu/simd/targets.hpp"
#include "base/vector_loop.hpp"
#include "ir/integer_functions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/integers.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Integer, ir::Function function, int arity>
void map_integers(const std::array<const Scalar*, 3>& x, int64_t count, Scalar* result) {
  vector_loop(count, [x, result](int64_t i) HWY_ATTR {
    const auto at = [&](int k) HWY_ATTR {
      return static_cast<Integer>(k < arity ? x[k][i].integer() : 0);
    };
    const std::uint64_t bits = ir::evaluate_integer<function>(at(0), at(1), at(2));
    result[i] = Scalar::from_integer(static_cast<int64_t>(bits));
  });
}

template <class Integer>
void install(IntegerRoutines& routines) {
#define TENON_FUNCTION(name, arity, family)             \
  if constexpr (ir::Family::family != ir::Family::real) \
    routines[static_cast<int>(ir::Function::name)] =    \
        map_integers<Integer, ir::Function::name, arity>;
#include "ir/functions.inc"
}

}  // namespace

void install_integers(Isa& isa) {
  install<int64_t>(isa.signed_integers);
  install<std::uint64_t>(isa.unsigned_integers);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_integers)
#endif
