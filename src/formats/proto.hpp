// An ONNX TensorProto.
#pragma once

#include <memory>

#include "formats/source.hpp"
#include "system/byte_source.hpp"

namespace tenon::formats {

/// `raw_data` stays in the file. Values in the typed fields are read into memory at once.
std::unique_ptr<Source> open_proto(const std::shared_ptr<const ByteSource>& file);

/// Everything that comes before the bytes of the last field, `raw_data`, or before the labels.
std::string proto_header(const Contents& contents);
/// For each class, the encoded `string_data` field that holds its label.
std::vector<std::string> proto_labels(const std::vector<std::string>& classes);

}  // namespace tenon::formats
