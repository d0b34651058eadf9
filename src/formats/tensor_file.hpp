// Users' data files. The extension gives the format: raw float32 (.f32), NumPy (.npy) or an ONNX
// TensorProto (.pb). Errors start with the path.
#pragma once

#include <string>

#include "tenon/tensor.hpp"

namespace tenon::formats {

struct TensorFile {
  Tensor tensor;
  std::string name;       ///< Only a .pb file can hold one.
  bool has_shape = true;  ///< A raw file has none, and is read as one axis.
};

TensorFile read_tensor(const std::string& path);

/// Throws unless the format of `path` can hold elements of `type`.
void expect_writable(const std::string& path, ElementType type);

/// Writes the whole file or nothing.
void write_tensor(const std::string& path, const Tensor& tensor, const std::string& name);

}  // namespace tenon::formats
