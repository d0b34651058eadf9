// NumPy arrays as tensors, and tensors as NumPy arrays, without copying.
#pragma once

#include <nanobind/nanobind.h>

#include "tenon/tensor.hpp"

namespace tenon::python {

namespace nb = nanobind;

void import_numpy();

bool is_numpy_array(nb::handle object);

/// `view` is valid for as long as this is held.
struct HeldArray {
  nb::object array;
  TensorView view;
  nb::object owner;  ///< Keeps the elements alive, if `array` does not.
};

/// Anything that NumPy takes for an array. Only unaligned or byte-swapped elements are copied.
HeldArray readable_array(nb::handle object);
/// Throws unless results can be written straight into `object`.
HeldArray writable_array(nb::handle object);

/// The array shares the tensor's elements.
nb::object to_array(Tensor tensor);

/// An array of `str` objects: for each int64 of `positions`, that item of the list `classes`.
nb::object to_string_array(const Tensor& positions, nb::handle classes);

/// None for a type that has no dtype.
nb::object to_dtype(ElementType type);

}  // namespace tenon::python
