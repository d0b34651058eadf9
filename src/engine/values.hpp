// Between the values that users give and get, and the numbers that stand in for them in a run.
#pragma once

#include "engine/interface.hpp"
#include "tensor/heap.hpp"

namespace tenon::engine {

/// Throws if the input does not take the value. Nothing, for an input that is no optional, gives an
/// empty Tensor.
Tensor numbers_for(const TensorInfo& input, const AnyValue& value, Heap& heap);

/// For an output that `needs_values`. A handle, or the positions of strings, must be on the host.
AnyValue value_from(const TensorInfo& output, const Tensor& numbers, const Heap& heap);

}  // namespace tenon::engine
