#include "formats/proto.hpp"

#include <protozero/pbf_writer.hpp>

#include "base/text.hpp"
#include "formats/array.hpp"
#include "formats/labels.hpp"
#include "onnx/reader.hpp"
#include "onnx/tensor_reader.hpp"
#include "system/memory.hpp"

namespace tenon::formats {
namespace {

enum Field : std::uint32_t { dims = 1, data_type = 2, string_data = 6, name = 8, raw_data = 9 };

/// Null unless the message is a tensor of strings.
std::unique_ptr<Source> open_strings(const onnx::Message& message) {
  bool are_strings = false;
  for (onnx::Message field = message; field.next();) {
    if (field.field() == data_type)
      are_strings = onnx::read_element_type(field) == ElementType::text;
  }
  if (!are_strings) return nullptr;
  const onnx::Initializer strings = onnx::TensorReader(nullptr, nullptr, {}).read(message);
  Labels labels;
  for (const std::string& label : strings.tensor->read().strings()) labels.add(label);
  std::unique_ptr<Source> source = labels.source(strings.tensor->shape());
  source->contents.name = strings.name;
  return source;
}

/// Null unless the message is a shape, a type, a name and as many raw bytes as those need.
std::unique_ptr<Source> open_raw_data(const std::shared_ptr<const ByteSource>& file,
                                      onnx::Message message) {
  Contents contents;
  std::vector<int64_t> sizes;
  std::string_view raw;
  while (message.next()) {
    // clang-format off
    switch (message.field()) {
      case dims: message.append_to(sizes); break;
      case data_type: contents.type = onnx::read_element_type(message); break;
      case name: contents.name = message.string(); break;
      case raw_data: raw = message.bytes(); break;
      default: return nullptr;
    }
    // clang-format on
  }
  contents.shape = Dims(sizes.begin(), sizes.end());
  if (raw.empty() || !is_supported(contents.type) ||
      raw.size() != byte_count(contents.type, contents.shape)) {
    return nullptr;
  }
  return open_array(file, contents, {.offset = message.offset_of(raw)});
}

}  // namespace

std::unique_ptr<Source> open_proto(const std::shared_ptr<const ByteSource>& file) try {
  const auto mapping = file->map();
  const std::string_view bytes(mapping.get(), file->size());
  if (auto source = open_raw_data(file, onnx::Message(bytes))) return source;
  if (auto source = open_strings(onnx::Message(bytes))) return source;
  const auto [name, tensor] = onnx::parse_tensor(bytes);
  return open_array(own_bytes({tensor.view().as<char>(), tensor.byte_size()}),
                    {tensor.type(), tensor.shape(), name}, {});
} catch (const Error& error) {
  if (error.kind() != ErrorKind::invalid_model) throw;
  fail_input("not a valid ONNX tensor: {}", error.what());
}

std::string proto_header(const Contents& contents) {
  std::string header;
  protozero::pbf_writer message(header);
  for (const std::int64_t size : contents.shape) message.add_int64(dims, size);
  message.add_int32(data_type, static_cast<int>(contents.shown_type()));
  message.add_string(name, contents.name);
  if (contents.classes) return header;
  protozero::add_varint_to_buffer(&header, raw_data << 3U | 2U);
  protozero::add_varint_to_buffer(&header, byte_count(contents.type, contents.shape));
  return header;
}

std::vector<std::string> proto_labels(const std::vector<std::string>& classes) {
  std::vector<std::string> fields;
  for (const std::string& label : classes) {
    protozero::pbf_writer(fields.emplace_back()).add_bytes(string_data, label);
  }
  return fields;
}

}  // namespace tenon::formats
