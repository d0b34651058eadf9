// The scalar functions and activations for float and double, on a host or a device.
#pragma once

#include "lanes.hpp"

namespace tenon::math {

#include "elementary.inc"
#include "formulas.inc"
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#include "c_library.inc"
#else
#include "transcendental.inc"
#endif

}  // namespace tenon::math
