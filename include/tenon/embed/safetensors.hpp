// Reads and writes Safetensors files: the length of a JSON header, the header, and the data.
// Failures are std::runtime_error, with the cause and without the path.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "json.hpp"

namespace tenon::embed {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Safetensors data is little-endian");

struct Safetensors {
  struct Tensor {
    std::string type;  ///< "F32", "I32", ...
    std::vector<std::uint64_t> shape;
    std::string bytes;
  };

  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

/// "[2, 3]"
inline std::string list_text(const std::vector<std::uint64_t>& numbers) {
  std::string text;
  for (const std::uint64_t number : numbers)
    text.append(text.empty() ? "" : ", ").append(std::to_string(number));
  return '[' + text + ']';
}

/// Zero for a type that this reader does not know.
inline std::size_t element_bytes(const std::string& type) {
  if (type == "F64" || type == "I64" || type == "U64") return 8;
  if (type == "F32" || type == "I32" || type == "U32") return 4;
  if (type == "F16" || type == "BF16" || type == "I16" || type == "U16") return 2;
  return type == "I8" || type == "U8" || type == "BOOL" ? 1 : 0;
}

/// Reads one tensor's entry, and returns the range of `data` that it takes.
inline std::vector<std::uint64_t> parse_tensor(JsonReader& header, const std::string& name,
                                               std::string_view data, Safetensors::Tensor& tensor) {
  const auto fail = [&](const std::string& problem) {
    throw std::runtime_error("tensor " + json_string(name) + " " + problem);
  };
  std::vector<std::uint64_t> range;
  for (std::string key; header.next_key(key);) {
    if (key == "dtype") {
      tensor.type = header.string();
    } else if (key == "shape" || key == "data_offsets") {
      (key == "shape" ? tensor.shape : range) = header.numbers();
    } else {
      fail("has the unknown field " + json_string(key));
    }
  }
  std::uint64_t size = element_bytes(tensor.type);
  if (size == 0) fail("has the unknown type " + json_string(tensor.type));
  for (const std::uint64_t extent : tensor.shape) {
    if (extent != 0 && size > UINT64_MAX / extent) fail("is too large");
    size *= extent;
  }
  if (range.size() != 2 || range[1] < range[0] || range[1] - range[0] != size) {
    fail("has offsets that do not match its type and shape");
  }
  if (range[1] > data.size()) fail("ends after the end of the file, which is truncated");
  tensor.bytes = data.substr(range[0], size);
  return range;
}

inline Safetensors parse_safetensors(std::string_view bytes) {
  std::uint64_t length = 0;
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{') {
    throw std::runtime_error("it is not a Safetensors file");
  }
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  if (length > bytes.size()) throw std::runtime_error("it is truncated within its header");
  const std::string_view data = bytes.substr(length);

  Safetensors file;
  std::multimap<std::uint64_t, std::uint64_t> ranges;
  std::uint64_t total = 0;
  JsonReader header(bytes.substr(0, length));
  for (std::string name; header.next_key(name);) {
    if (name == "__metadata__") {
      for (std::string key; header.next_key(key);) file.metadata[key] = header.string();
      continue;
    }
    if (file.tensors.count(name) > 0)
      throw std::runtime_error("it has two tensors " + json_string(name));
    const std::vector<std::uint64_t> range = parse_tensor(header, name, data, file.tensors[name]);
    if (range[0] < range[1]) ranges.emplace(range[0], range[1]);
    if ((total += range[1] - range[0]) > data.size())
      throw std::runtime_error("its tensors overlap");
  }
  header.finish();
  std::uint64_t covered = 0;
  for (const auto& [begin, end] : ranges) covered = begin == covered ? end : covered;
  if (covered != data.size()) throw std::runtime_error("it has data that belongs to no tensor");
  return file;
}

inline std::string serialise(const Safetensors& file) {
  std::string header = "{\"__metadata__\":{";
  for (const auto& [key, value] : file.metadata) {
    header.append(header.back() == '{' ? "" : ",")
        .append(json_string(key) + ':' + json_string(value));
  }
  header += '}';
  std::string data;
  // The widest types come first, so that every tensor is aligned.
  for (std::size_t width = 8; width > 0; width /= 2) {
    for (const auto& [name, tensor] : file.tensors) {
      if (element_bytes(tensor.type) != width) continue;
      header += ',' + json_string(name) + ":{\"dtype\":" + json_string(tensor.type) +
                ",\"shape\":" + list_text(tensor.shape) +
                ",\"data_offsets\":" + list_text({data.size(), data.size() + tensor.bytes.size()}) +
                '}';
      data += tensor.bytes;
    }
  }
  header += '}';
  const std::uint64_t length = (header.size() + 7) / 8 * 8;
  header.resize(length, ' ');
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

inline Safetensors read_safetensors(const std::string& path) {
  const auto close = [](std::FILE* opened) { std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  std::string bytes;
  char part[1 << 12];
  // Reading stops early in a file of another kind, which may be of any size.
  while (file && (bytes.size() <= 8 || bytes[8] == '{')) {
    const std::size_t count = std::fread(part, 1, sizeof part, file.get());
    if (count == 0) break;
    bytes.append(part, count);
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw std::runtime_error(std::string("cannot read it: ") + std::strerror(errno));
  }
  return parse_safetensors(bytes);
}

/// An existing file is replaced only once the new one is complete.
inline void write_safetensors(const std::string& path, const Safetensors& content) {
  const std::string bytes = serialise(content);
  std::string draft;
  std::FILE* file = nullptr;
  for (int attempt = 0; file == nullptr && (attempt == 0 || errno == EEXIST); ++attempt) {
    draft = path + ".part" + std::to_string(attempt);
    file = std::fopen(draft.c_str(), "wbx");
  }
  const bool is_open = file != nullptr;
  const bool is_whole = is_open && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (is_open && std::fclose(file) == 0 && is_whole &&
      std::rename(draft.c_str(), path.c_str()) == 0)
    return;
  const std::string cause = std::strerror(errno);
  if (is_open) std::remove(draft.c_str());
  throw std::runtime_error("cannot write it: " + cause);
}

}  // namespace tenon::embed
