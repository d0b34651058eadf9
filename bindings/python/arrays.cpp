// This uses NumPy's own C interface, which reads an array in a few loads and knows bfloat16.
#include "arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <optional>

#include "base/text.hpp"

namespace tenon::python {
namespace {

constexpr std::size_t type_codes = 256;

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

ElementType type_named(const std::string& name) {
  for (std::size_t code = 0; code < type_codes; ++code) {
    const auto type = static_cast<ElementType>(code);
    if ((is_supported(type) || is_narrow(type)) && to_string(type) == name) return type;
  }
  fail_input("the dtype {} is unsupported", printable(name));
}

ElementType type_of(nb::handle array) {
  // NumPy numbers its own numeric types from zero; a dtype's name is slow to make.
  static std::array<ElementType, NPY_HALF + 1> known{};
  const auto number = static_cast<std::size_t>(PyArray_TYPE(as_array(array)));
  if (number < known.size() && known[number] != ElementType::undefined) return known[number];
  const ElementType type = type_named(nb::str(array.attr("dtype").attr("name")).c_str());
  if (number < known.size()) known[number] = type;
  return type;
}

/// Empty unless the elements are in this machine's byte order, and on multiples of their size.
std::optional<TensorView> view_of(nb::handle object) {
  PyArrayObject* array = as_array(object);
  const ElementType type = type_of(object);
  const auto width = static_cast<npy_intp>(PyArray_ITEMSIZE(array));
  const int rank = PyArray_NDIM(array);
  TensorView view(PyArray_DATA(array), type, Dims(PyArray_DIMS(array), PyArray_DIMS(array) + rank),
                  {});
  auto offsets = reinterpret_cast<npy_intp>(view.data);
  for (int axis = 0; axis < rank; ++axis) {
    offsets |= PyArray_STRIDE(array, axis);
    view.strides.push_back(PyArray_STRIDE(array, axis) / width);
  }
  if ((offsets & (width - 1)) != 0 || PyArray_ISBYTESWAPPED(array)) return std::nullopt;
  return view;
}

/// Made once, and kept until the process ends.
nb::handle dtype_of(ElementType type) {
  static std::array<nb::handle, type_codes> known;
  nb::handle& dtype = known[static_cast<std::size_t>(type)];
  if (!dtype.is_valid()) {
    const std::string name = to_string(type);
    const nb::module_ numpy = nb::module_::import_("numpy");
    // Importing ml_dtypes teaches NumPy the names of the other types.
    if (type >= ElementType::bfloat16) nb::module_::import_("ml_dtypes");
    dtype = numpy.attr("dtype")(name.c_str()).release();
  }
  return dtype;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_numpy_array(nb::handle object) { return PyArray_Check(object.ptr()); }

HeldArray readable_array(nb::handle object) {
  nb::object array = nb::borrow(object);
  if (!PyArray_Check(object.ptr())) {
    try {
      array = checked(PyArray_FROM_O(object.ptr()));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      fail_input("it is not an array: {}", nb::str(error.value()).c_str());
    }
  }
  if (const auto view = view_of(array)) return {std::move(array), *view};
  array = array.attr("astype")(dtype_of(type_of(array)), "C");
  return {array, view_of(array).value()};
}

HeldArray writable_array(nb::handle object) {
  if (!PyArray_Check(object.ptr())) fail_input("it is not a NumPy array, and has no DLPack");
  if (!PyArray_ISWRITEABLE(as_array(object))) fail_input("the array is read-only");
  const auto view = view_of(object);
  if (!view) fail_input("the array is unaligned or byte-swapped");
  return {nb::borrow(object), *view};
}

nb::object to_array(Tensor tensor) {
  std::array<npy_intp, max_rank> shape{};
  std::copy(tensor.shape().begin(), tensor.shape().end(), shape.begin());
  auto* dtype = reinterpret_cast<PyArray_Descr*>(dtype_of(tensor.type()).inc_ref().ptr());
  nb::object array = checked(
      PyArray_NewFromDescr(&PyArray_Type, dtype, static_cast<int>(tensor.shape().size()),
                           shape.data(), nullptr, tensor.data(), NPY_ARRAY_CARRAY, nullptr));
  nb::capsule owner(new Tensor(std::move(tensor)),
                    [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::object to_string_array(const Tensor& positions, nb::handle classes) {
  std::array<npy_intp, max_rank> shape{};
  std::ranges::copy(positions.shape(), shape.begin());
  const auto rank = static_cast<int>(positions.shape().size());
  nb::object array = checked(PyArray_SimpleNew(rank, shape.data(), NPY_OBJECT));
  auto* element = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const std::int64_t position : positions.values<std::int64_t>())
    *element++ = checked(PySequence_GetItem(classes.ptr(), position)).release().ptr();
  return array;
}

nb::object to_dtype(ElementType type) {
  if (type == ElementType::text)
    return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_OBJECT)));
  return is_supported(type) || is_narrow(type) ? nb::borrow(dtype_of(type)) : nb::none();
}

}  // namespace tenon::python
