// Shields a run from the host's floating-point settings, and the host from the run's.
#pragma once

#if defined(__SSE2__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace tenon {

/// While it lives, no floating-point exception traps, results round to nearest and subnormals are
/// kept. It then restores the caller's settings and flags.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

#if defined(__SSE2__)
  // Writing the register stalls the pipeline, so it is written only when it differs.
  DefaultFloatEnvironment() : saved_(_mm_getcsr()) {
    if ((saved_ & ~flags) != all_masked) _mm_setcsr(all_masked);
  }
  ~DefaultFloatEnvironment() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned flags = 0x3F;
  static constexpr unsigned all_masked = 0x1F80;
  unsigned saved_;
#else
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace tenon
