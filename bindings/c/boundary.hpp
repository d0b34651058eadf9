// What crosses between C and C++: errors, pointers that may be null, and tensors.
#pragma once

#include <vector>

#include "base/text.hpp"
#include "tenon/tenon.h"
#include "tenon/tenon.hpp"

namespace tenon::c {

/// Keeps the text for `tenon_error_message`.
void record_message(const char* text) noexcept;
/// The same for the current exception. Call it in a handler.
tenon_status record_failure() noexcept;

/// The body of every function that returns a status.
template <class Body>
tenon_status guarded(Body body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (...) {
    return record_failure();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail_input("the argument `{}` is null", name);
  return pointer;
}

/// Stores the handle that `make` returns, or null if it throws.
template <class Handle, class Make>
tenon_status create(Handle** handle, const char* name, Make make) noexcept {
  return guarded([&] {
    *required(handle, name) = nullptr;
    *handle = make();
  });
}

/// Throws for a rank, a type or a location that does not exist.
void check(const tenon_tensor& tensor);

/// C has only numbers, so strings are the numbers of their classes.
inline ElementType numeric_type(ElementType type) {
  return type == ElementType::text ? ElementType::int64 : type;
}

tenon_tensor to_c(const ConstTensorView& view);

/// A Context that takes C's tensors.
struct Caller {
  explicit Caller(const Engine& engine) : context(engine.context()) {}

  void run(std::span<const tenon_tensor> given_inputs, std::span<const tenon_tensor> given_outputs);
  std::span<const ConstTensorView> compute(std::span<const tenon_tensor> given_inputs);

  Context context;
  Stream stream;
  bool has_bindings = false;
  std::vector<ConstTensorView> inputs;
  std::vector<TensorView> outputs;
};

}  // namespace tenon::c
