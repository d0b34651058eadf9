#include "boundary.hpp"

namespace tenon::c {
namespace {

static_assert(TENON_MAX_RANK == max_rank);

thread_local std::string kept_message;
thread_local const char* message = "";

tenon_status record(tenon_status status, const char* text) noexcept {
  record_message(text);
  return status;
}

tenon_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_model:
      return TENON_INVALID_MODEL;
    case ErrorKind::unsupported:
      return TENON_UNSUPPORTED;
    case ErrorKind::invalid_input:
      return TENON_INVALID_INPUT;
    case ErrorKind::system:
      break;
  }
  return TENON_SYSTEM_ERROR;
}

template <class View>
void assign(std::vector<View>& views, std::span<const tenon_tensor> tensors, bool takes_none) {
  views.resize(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const tenon_tensor& tensor = tensors[i];
    if (takes_none && tensor.type == tenon_none().type) {
      views[i] = {};
      continue;
    }
    check(tensor);
    views[i].data = tensor.data;
    views[i].type = static_cast<ElementType>(tensor.type);
    views[i].location = tensor.location == TENON_HOST ? Location::host : Location::device;
    views[i].shape = Dims(tensor.shape, tensor.shape + tensor.rank);
    views[i].strides = Dims(tensor.strides, tensor.strides + tensor.rank);
  }
}

}  // namespace

void record_message(const char* text) noexcept {
  try {
    message = kept_message.assign(text).c_str();
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  }
}

tenon_status record_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return record(TENON_SYSTEM_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return record(TENON_SYSTEM_ERROR, error.what());
  } catch (...) {
    return record(TENON_SYSTEM_ERROR, "an exception of an unknown type");
  }
}

void check(const tenon_tensor& tensor) {
  if (tensor.rank < 0 || tensor.rank > TENON_MAX_RANK)
    fail_input("a tensor's rank is {}, but must be from 0 to {}", tensor.rank, max_rank);
  if (tensor.type < TENON_FLOAT32 || tensor.type > TENON_BFLOAT16)
    fail_input("a tensor's type is {}, which is not an element type", tensor.type);
  if (tensor.location != TENON_HOST && tensor.location != TENON_DEVICE)
    fail_input("a tensor's location is {}, not TENON_HOST or TENON_DEVICE", tensor.location);
}

tenon_tensor to_c(const ConstTensorView& view) {
  tenon_tensor tensor{const_cast<void*>(view.data), static_cast<int32_t>(view.type),
                      view.location == Location::host ? TENON_HOST : TENON_DEVICE,
                      static_cast<int32_t>(view.rank())};
  std::ranges::copy(view.shape, tensor.shape);
  std::ranges::copy(view.strides, tensor.strides);
  return tensor;
}

void Caller::run(std::span<const tenon_tensor> given_inputs,
                 std::span<const tenon_tensor> given_outputs) {
  assign(inputs, given_inputs, has_bindings);
  assign(outputs, given_outputs, has_bindings);
  context.run(inputs, outputs, stream);
}

std::span<const ConstTensorView> Caller::compute(std::span<const tenon_tensor> given_inputs) {
  assign(inputs, given_inputs, has_bindings);
  return context.run(inputs, stream);
}

}  // namespace tenon::c

const char* tenon_error_message() { return tenon::c::message; }

const char* tenon_version() { return tenon::version(); }

tenon_tensor tenon_none() { return {}; }

tenon_tensor tenon_view(const void* data, int32_t type, int32_t rank, const int64_t* shape) {
  tenon_tensor tensor{const_cast<void*>(data), type, TENON_HOST, rank};
  if (rank > 0 && shape == nullptr) tensor.rank = -1;
  if (rank > TENON_MAX_RANK) return tensor;
  uint64_t stride = 1;
  for (int axis = tensor.rank; axis > 0; --axis) {
    tensor.shape[axis - 1] = shape[axis - 1];
    tensor.strides[axis - 1] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(shape[axis - 1]);
  }
  return tensor;
}
