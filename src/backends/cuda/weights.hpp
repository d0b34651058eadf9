// How weights reach the device.
#pragma once

#include "backends/cuda/runtime/device.hpp"
#include "prepare/store.hpp"

namespace tenon::cuda {

// Where kernels are only compiled, each object below is a placeholder: an address with no memory.

/// A constant node's value, on the device.
prepare::Object device_constant(const Device& device, prepare::Store& store, const ir::Graph& graph,
                                ir::NodeId id);

/// For a packing that only moves elements: gives a strided view of the value whose row-major order
/// is the packed order.
using Rearrangement = std::function<TensorView(const TensorView& value)>;

/// Constant nodes' values, packed, on the device. With a `rearrangement`, the device can do the
/// packing, and `packing.pack` may be null.
prepare::Object device_weights(const Device& device, prepare::Store& store, const ir::Graph& graph,
                               std::span<const ir::NodeId> ids, prepare::Packing packing,
                               const Rearrangement& rearrangement = nullptr);

/// The eager path: `pack` of a constant node's value, made and copied now, and never cached or
/// evicted. `layout` names the packing, with every setting that affects it.
prepare::Object device_weights(const Device& device, prepare::Store& store, const ir::Graph& graph,
                               ir::NodeId id, const std::string& layout,
                               FunctionRef<Tensor(const Tensor&)> pack);

/// A copy of a contiguous tensor, which is complete when this returns.
Tensor uploaded(const Device& device, const Tensor& tensor);

}  // namespace tenon::cuda
