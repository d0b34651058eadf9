#include "formats/tensor_file.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "base/byte_source.hpp"
#include "base/text.hpp"
#include "base/write_file.hpp"
#include "formats/npy.hpp"
#include "onnx/reader.hpp"

namespace tenon::formats {
namespace {

enum class Format { raw, npy, proto };

Format format_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension().string();
  for (char& letter : extension) letter = std::tolower(static_cast<unsigned char>(letter));
  if (extension == ".f32") return Format::raw;
  if (extension == ".npy") return Format::npy;
  if (extension == ".pb") return Format::proto;
  fail_input("the name must end in .f32, .npy or .pb, which gives the format");
}

/// Four letters are a valid float32, so a text file would otherwise be read as numbers.
void refuse_other_formats(std::string_view start, Format format) {
  if (start.starts_with("version https://git-lfs")) {
    fail_input("this is a Git LFS pointer, not data; fetch the file with `git lfs pull`");
  }
  if (format != Format::npy && start.starts_with(npy_magic)) {
    fail_input("this is a NumPy file; its name must end in .npy");
  }
  const bool is_text = start.find_first_not_of("0123456789+-.,;eE \t\r\n") == std::string::npos &&
                       start.size() >= 16 && start.find_first_of(",; \t\n") != std::string::npos;
  if (is_text) fail_input("this file holds numbers as text, but its format is binary");
}

Tensor read_raw(const ByteSource& file) {
  if (file.size() % sizeof(float) != 0) {
    fail_input("its {} bytes are not a whole number of float32 values", file.size());
  }
  Tensor tensor(ElementType::float32, {static_cast<std::int64_t>(file.size() / sizeof(float))});
  file.read(0, file.size(), tensor.data());
  return tensor;
}

TensorFile read_proto(const ByteSource& file) {
  try {
    const auto bytes = file.map();
    const onnx::NamedTensor parsed = onnx::parse_tensor({bytes.get(), file.size()});
    return {parsed.tensor, parsed.name};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_model) throw;
    fail_input("not a valid ONNX tensor: {}", error.what());
  }
}

/// A TensorProto, up to the bytes of its last field, `raw_data`.
std::string proto_header(const Tensor& tensor, const std::string& name) {
  std::string header;
  protozero::pbf_writer message(header);
  for (const std::int64_t size : tensor.shape()) message.add_int64(1, size);
  message.add_int32(2, static_cast<int>(tensor.type()));
  message.add_string(8, name);
  protozero::add_varint_to_buffer(&header, 9U << 3U | 2U);
  protozero::add_varint_to_buffer(&header, tensor.byte_size());
  return header;
}

}  // namespace

TensorFile read_tensor(const std::string& path) try {
  const auto file = open_file(path);
  const Format format = format_of(path);
  std::string start(std::min<std::uint64_t>(file->size(), 256), '\0');
  file->read(0, start.size(), start.data());
  refuse_other_formats(start, format);
  if (format == Format::raw) return {.tensor = read_raw(*file), .has_shape = false};
  return format == Format::npy ? TensorFile{read_npy(*file)} : read_proto(*file);
} catch (const Error& error) {
  throw error.at(printable(path));
}

void expect_writable(const std::string& path, ElementType type) try {
  const Format format = format_of(path);
  if (format == Format::raw && type != ElementType::float32) {
    fail_input("a .f32 file cannot hold {}; use .npy or .pb", type);
  }
  if (format == Format::npy && npy_type_code(type).empty()) {
    fail_input("a .npy file cannot hold {}; use .pb", type);
  }
} catch (const Error& error) {
  throw error.at(printable(path));
}

void write_tensor(const std::string& path, const Tensor& tensor, const std::string& name) {
  expect_writable(path, tensor.type());
  std::string header;
  if (format_of(path) == Format::npy) header = npy_header(tensor.type(), tensor.shape());
  if (format_of(path) == Format::proto) header = proto_header(tensor, name);
  try {
    write_file(path, {header, {tensor.view().as<char>(), tensor.byte_size()}});
  } catch (const Error& error) {
    throw error.at(printable(path));
  }
}

}  // namespace tenon::formats
