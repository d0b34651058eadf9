#include "dlpack.hpp"

#include <nanobind/ndarray.h>

#include "backends/devices.hpp"
#include "base/text.hpp"
#include "engine/state.hpp"

namespace tenon::python {
namespace {

using Code = nb::dlpack::dtype_code;

// DLPack's numbers for the default stream, and for "do not wait".
constexpr std::intptr_t default_stream = 1;
constexpr std::intptr_t no_stream = -1;

std::intptr_t number_of(Stream stream) {
  const auto number = reinterpret_cast<std::intptr_t>(stream.handle.value_or(nullptr));
  return number == 0 ? default_stream : number;
}

nb::dlpack::dtype dlpack_type(ElementType type) {
  const Code code = type == ElementType::boolean    ? Code::Bool
                    : type == ElementType::bfloat16 ? Code::Bfloat
                    : is_float(type)                ? Code::Float
                    : is_signed(type)               ? Code::Int
                                                    : Code::UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * byte_width(type)), 1};
}

ElementType element_type(nb::dlpack::dtype given) {
  for (int code = 1; code <= static_cast<int>(ElementType::bfloat16); ++code) {
    const auto type = static_cast<ElementType>(code);
    if (is_supported(type) && dlpack_type(type) == given) return type;
  }
  fail_input("its DLPack type, of code {} and {} bits, is unsupported", given.code, given.bits);
}

Location location_of(nb::handle object) {
  const int kind = nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return Location::host;
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value)
    return Location::device;
  fail_input("it is on a device that is not CUDA's (DLPack's number {})", kind);
}

/// Only version 1 of the protocol can say that a tensor is read-only, and older libraries lack it.
/// A library may hand over a copy unless that is forbidden, and results written there would be
/// lost.
nb::object capsule_of(nb::handle object, nb::handle stream, bool is_written) try {
  const nb::object may_copy = is_written ? nb::object(nb::bool_(false)) : nb::none();
  return object.attr("__dlpack__")(nb::arg("stream") = stream, nb::arg("copy") = may_copy,
                                   nb::arg("max_version") = nb::make_tuple(1, 0));
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_TypeError)) throw;
  return object.attr("__dlpack__")(nb::arg("stream") = stream);
}

TensorView checked_view(const void* data, nb::dlpack::dtype type, std::size_t rank,
                        const std::int64_t* shape, const std::int64_t* strides) {
  const TensorView view(const_cast<void*>(data), element_type(type), Dims(shape, shape + rank),
                        Dims(strides, strides + rank));
  if (reinterpret_cast<std::uintptr_t>(data) % byte_width(view.type) != 0)
    fail_input("its elements are unaligned");
  return view;
}

template <class Array>
HeldArray held(nb::handle object, nb::handle capsule, Location location) {
  auto array = std::make_unique<Array>();
  if (!nb::try_cast(capsule, *array, false)) fail_input("it is read-only, or no DLPack tensor");
  const TensorView view = checked_view(array->data(), array->dtype(), array->ndim(),
                                       array->shape_ptr(), array->stride_ptr());
  // The object is what a caller gets back, and the imported tensor keeps the memory.
  return {
      nb::borrow(object), view.at(location),
      nb::capsule(array.release(), [](void* kept) noexcept { delete static_cast<Array*>(kept); })};
}

HeldArray through_methods(nb::handle object, Stream stream, bool is_written) {
  const Location location = location_of(object);
  const nb::object capsule = capsule_of(
      object, location == Location::host ? nb::none() : nb::cast(number_of(stream)), is_written);
  return is_written ? held<nb::ndarray<>>(object, capsule, location)
                    : held<nb::ndarray<nb::ro>>(object, capsule, location);
}

/// DLPack's DLManagedTensorVersioned. Its flags say that it is read-only, a copy, or packed.
struct Managed {
  std::uint32_t major, minor;
  void* context;
  void (*release)(Managed*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

/// DLPack's DLPackExchangeAPI: functions in C that a type may offer beside its methods.
struct Exchange {
  std::uint32_t major, minor;
  const void* older;
  void (*allocate)();
  int (*from_object)(void* object, Managed** result);
  void (*to_object)();
  void (*borrow_from_object)();
  int (*current_stream)(int device_kind, std::int32_t device, void** result);
};

/// A subclass may keep its elements elsewhere, so only the type that has the functions counts.
const Exchange* exchange_of(nb::handle object) {
  PyObject* const members = Py_TYPE(object.ptr())->tp_dict;
  PyObject* const capsule =
      members != nullptr ? PyDict_GetItemString(members, "__dlpack_c_exchange_api__") : nullptr;
  constexpr const char* name = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule, name));
  return exchange->major == 1 ? exchange : nullptr;
}

/// The fast path, through DLPack's C functions: PyTorch's `__dlpack__` takes longer than a small
/// network's kernel. Empty for another stream, a flag or a failed export, which `through_methods`
/// then handles.
std::optional<HeldArray> through_exchange(nb::handle object, Stream stream) {
  const Exchange* exchange = exchange_of(object);
  if (exchange == nullptr || nb::getattr(object, "requires_grad", nb::none()).is(Py_True))
    return std::nullopt;
  Managed* managed = nullptr;
  if (exchange->from_object(object.ptr(), &managed) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  nb::capsule owner(managed, [](void* kept) noexcept {
    auto* tensor = static_cast<Managed*>(kept);
    if (tensor->release != nullptr) tensor->release(tensor);
  });
  if (managed->major != 1 || managed->flags != 0) return std::nullopt;
  const auto& [data, device, rank, type, shape, strides, offset] = managed->tensor;
  const bool is_on_host = device.device_type == nb::device::cpu::value;
  void* current = nullptr;
  const bool is_ready = is_on_host || (device.device_type == nb::device::cuda::value &&
                                       exchange->current_stream(device.device_type,
                                                                device.device_id, &current) == 0 &&
                                       current == stream.handle.value_or(nullptr));
  if (!is_ready || strides == nullptr) {
    PyErr_Clear();
    return std::nullopt;
  }
  const TensorView view =
      checked_view(static_cast<std::byte*>(data) + offset, type, rank, shape, strides);
  return HeldArray{nb::borrow(object), view.at(is_on_host ? Location::host : Location::device),
                   std::move(owner)};
}

nb::object to_numpy(const DeviceArray& array) {
  Tensor copy;
  {
    const nb::gil_scoped_release released;
    copy = array.engine.copy_to(Location::host, array.tensor, array.stream);
  }
  return to_array(std::move(copy));
}

/// An Engine with no nodes, which only copies. It is kept until the process ends.
const Engine& copier_for(int ordinal) {
  static auto& engines = *new std::map<int, Engine>;
  if (!engines.contains(ordinal)) {
    const Options options{.device = formatted("cuda:{}", ordinal)};
    engines.emplace(ordinal, Engine(engine::load("a copy", options, [] { return onnx::Model(); })));
  }
  return engines.at(ordinal);
}

DeviceArray device_array_of(nb::handle array, int ordinal) {
  const Engine& engine = copier_for(ordinal);
  DeviceArray copy{engine.copy_to(Location::device, readable_array(array).view), engine, ordinal};
  engine.synchronize();
  return copy;
}

/// The caller's own memory, with the type and the shape of the array `like`.
DeviceArray device_array_at(std::uintptr_t address, nb::handle like, int ordinal) {
  const TensorView layout = readable_array(like).view;
  const std::shared_ptr<void> unowned(std::shared_ptr<void>(), reinterpret_cast<void*>(address));
  return {{layout.type, layout.shape, unowned, Location::device}, copier_for(ordinal), ordinal};
}

nb::tuple device_of(const DeviceArray& array) {
  return nb::make_tuple(nb::device::cuda::value, array.ordinal);
}

nb::object to_capsule(const DeviceArray& array, const nb::kwargs& request) {
  const nb::object stream = request.attr("get")("stream");
  const nb::object copy = request.attr("get")("copy");
  const nb::object device = request.attr("get")("dl_device");
  if (!device.is_none() && !device.equal(device_of(array))) {
    if (!device.equal(nb::make_tuple(nb::device::cpu::value, 0)) || copy.is(nb::bool_(false)))
      throw nb::buffer_error("a DeviceArray leaves its GPU only as a copy on the host");
    return to_numpy(array).attr("__dlpack__")(**request);
  }
  if (copy.is(nb::bool_(true)))
    throw nb::buffer_error("on its GPU a DeviceArray is only exported without a copy");
  const auto consumer = stream.is_none() ? default_stream : number_of(stream_from(stream));
  if (consumer != no_stream && consumer != number_of(array.stream)) {
    backends::find_device("cuda").order_streams(
        array.ordinal, array.stream.handle.value_or(nullptr), reinterpret_cast<void*>(consumer));
  }
  const Tensor& tensor = array.tensor;
  const nb::capsule owner(new Tensor(tensor),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::ndarray<>(tensor.data(), shape.size(), shape.data(), owner, nullptr,
                       dlpack_type(tensor.type()), nb::device::cuda::value, array.ordinal)
      .cast(nb::rv_policy::reference);
}

}  // namespace

Stream stream_from(nb::handle object) {
  if (object.is_none()) return {};
  nb::object address = nb::borrow(object);
  for (const char* name : {"cuda_stream", "ptr"}) address = nb::getattr(address, name, address);
  std::intptr_t number = 0;
  if (!nb::try_cast(address, number))
    fail_input("the stream must be a CUDA stream's address, or a PyTorch or CuPy stream");
  return Stream(reinterpret_cast<void*>(number == default_stream ? 0 : number));
}

std::optional<HeldArray> shared_array(nb::handle object, Stream stream, bool is_written) try {
  if (is_numpy_array(object) || !nb::hasattr(object, "__dlpack_device__")) return std::nullopt;
  std::optional<HeldArray> array = through_exchange(object, stream);
  if (!array) array = through_methods(object, stream, is_written);
  const TensorView& view = array->view;
  for (std::size_t axis = 0; is_written && axis < view.rank(); ++axis) {
    if (view.strides[axis] == 0 && view.shape[axis] > 1 && view.size() > 0)
      fail_input("its elements overlap");
  }
  return array;
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  fail_input("it cannot be shared through DLPack: {}", nb::str(error.value()).c_str());
}

void define_device_array(nb::module_& module) {
  nb::class_<DeviceArray>(module, "DeviceArray", "A result on a GPU, for `from_dlpack`.")
      .def_prop_ro("shape",
                   [](const DeviceArray& self) {
                     nb::list sizes;
                     for (const std::int64_t size : self.tensor.shape()) sizes.append(size);
                     return nb::tuple(sizes);
                   })
      .def_prop_ro("dtype", [](const DeviceArray& self) { return to_dtype(self.tensor.type()); })
      .def_prop_ro("address",
                   [](const DeviceArray& self) {
                     return reinterpret_cast<std::uintptr_t>(self.tensor.data());
                   })
      .def("numpy", to_numpy, "Waits for it, and copies it to the host.")
      .def("__dlpack__", to_capsule)
      .def("__dlpack_device__", device_of);
  module.def("device_array_of", device_array_of);
  module.def("device_array_at", device_array_at);
}

}  // namespace tenon::python
