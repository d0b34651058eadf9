// Elements as the device holds them: a float as a float32, and anything else as an int32.
#pragma once

#include "backends/webgpu/runtime/heap.hpp"
#include "prepare/store.hpp"
#include "tensor/scalar.hpp"

namespace tenon::webgpu {

ElementType word_type(ElementType type);

/// Throws if a 64-bit integer would lose its value in a word.
void check_fits(Scalar value, ElementType type);

/// Writes a tensor of the host to `target`, in row-major order.
void upload(const Heap& heap, const ConstTensorView& source, const void* target);
/// The same, to memory of its own.
Tensor uploaded(Heap& heap, const ConstTensorView& source);
/// Fills a tensor of the host from the row-major words that `take` gives.
void download(const TensorView& target, FunctionRef<void(std::span<Word>)> take);

/// Declares constant nodes' values, packed, on the device.
prepare::Object device_weights(Heap& heap, prepare::Store& store, const ir::Graph& graph,
                               std::span<const ir::NodeId> ids, prepare::Packing packing);

}  // namespace tenon::webgpu
