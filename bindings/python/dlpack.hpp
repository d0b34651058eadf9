// Tensors that pass to and from other libraries through DLPack, on the host or on a GPU.
#pragma once

#include "arrays.hpp"
#include "tenon/tenon.hpp"

namespace tenon::python {

/// An address, or an object such as torch.cuda.Stream that has one. None gives no stream.
Stream stream_from(nb::handle object);

/// Imports a tensor through DLPack. Empty for a NumPy array, and for an object without DLPack. On a
/// GPU, the exporting library orders its pending work on the tensor before `stream`.
std::optional<HeldArray> shared_array(nb::handle object, Stream stream, bool is_written);

/// A result that is on the device, or will be when the stream's work has run.
struct DeviceArray {
  Tensor tensor;
  Engine engine;
  int ordinal;
  Stream stream;
};

void define_device_array(nb::module_& module);

}  // namespace tenon::python
