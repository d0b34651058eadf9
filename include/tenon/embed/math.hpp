// The scalar functions and activations for float and double, on a host or a device.
#pragma once

#include "lanes.hpp"

namespace tenon::math {

#include "elementary.inc"
#include "formulas.inc"

}  // namespace tenon::math
