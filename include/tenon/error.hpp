// The one exception type that Tenon throws.
#pragma once

#include <stdexcept>
#include <string>

namespace tenon {

enum class ErrorKind {
  invalid_model,  ///< The model breaks the ONNX specification.
  unsupported,    ///< The model is valid, but needs something that Tenon lacks.
  invalid_input,  ///< An argument is wrong: an option, or a tensor's name, type, shape or values.
  system,         ///< A file, the memory or a device failed.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

  /// The same error, with the place where it happened in front: "place: message".
  Error at(const std::string& place) const { return {kind_, place + ": " + what()}; }

 private:
  ErrorKind kind_;
};

}  // namespace tenon
