// Between strings and numbers, on the host.
#pragma once

#include "ops/node.hpp"

namespace tenon::ops {

/// A cast in which either type may be `text`. Strings are given and returned as their positions.
Tensor cast_on_host(const ConstTensorView& x, ElementType from, ElementType to, Heap& heap);

}  // namespace tenon::ops
