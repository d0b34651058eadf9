#include "onnx/tensor_reader.hpp"

#include <cstring>
#include <filesystem>
#include <optional>

#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "system/memory.hpp"
#include "tensor/scalar.hpp"
#include "tensor/strided.hpp"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

// Shapes, axes and scalars are copied while parsing, so that compiling needs no file.
constexpr size_t eager_bytes = 512;
constexpr size_t most_skipped_bytes = size_t{16} << 20U;

std::uint64_t parse_count(const std::map<std::string, std::string>& entries, const std::string& key,
                          std::uint64_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  const std::string& text = entry->second;
  const auto value = number_in<std::uint64_t>(text);
  if (!value)
    fail_invalid("its external {} is {}, which is not a byte count", key, in_quotes(text));
  return *value;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  // A path that could not be resolved is empty.
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

/// The real folder of `path`, and then of each link's target on the way to its file.
std::vector<fs::path> folders_along(fs::path path) {
  constexpr size_t most_links = 40;  // As Linux allows.
  std::vector<fs::path> folders;
  for (std::error_code is_no_link; !is_no_link && folders.size() <= most_links;) {
    std::error_code ignored;
    folders.push_back(fs::weakly_canonical(path.parent_path(), ignored));
    path = folders.back() / fs::read_symlink(path, is_no_link);
  }
  return folders;
}

/// In the Hugging Face cache a model and its data are links into CACHE/REPOSITORY/blobs. An entry
/// there is the file, or a link to CACHE/blobs/XX/HASH, which all repositories share.
bool belongs_to(const fs::path& model, const fs::path& data, const fs::path& real_data) {
  const std::vector<fs::path> of_model = folders_along(model);
  if (is_inside(real_data, of_model.front())) return true;
  for (const fs::path& blobs : of_model) {
    if (blobs.filename() != "blobs") continue;
    const fs::path shared = blobs.parent_path().parent_path() / "blobs";
    if (real_data.parent_path().parent_path() == shared) {
      return std::ranges::count(folders_along(data), blobs) > 0;
    }
    if (real_data.parent_path() == blobs) return true;
  }
  return is_inside(real_data, of_model.back());
}

[[noreturn]] void fail_byte_count(size_t bytes, ElementType type, const Dims& shape) {
  fail_invalid("it has {} bytes of data, but {}{} needs {}", bytes, type, shape,
               byte_count(type, shape));
}

/// A list has one code of 6 bits in each entry, where other narrow types have whole bytes.
std::vector<int64_t> packed_sixes(const std::vector<int64_t>& codes) {
  std::vector<int64_t> bytes((codes.size() * 6 + 7) / 8);
  for (size_t bit = 0; bit < codes.size() * 6; ++bit)
    bytes[bit / 8] |= (codes[bit / 6] >> bit % 6 & 1) << bit % 8;
  return bytes;
}

[[noreturn]] void refuse_location(const std::string& location) {
  fail_invalid("its external data {} is outside the model's folder", in_quotes(location));
}

}  // namespace

struct TensorReader::Fields {
  ElementType type = ElementType::undefined;
  Dims shape;
  std::optional<std::string_view> raw;
  std::uint64_t raw_offset = 0;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  bool is_external = false;
  std::map<std::string, std::string> external;

  Tensor string_values() const {
    if (std::ssize(strings) != element_count(shape)) {
      fail_invalid("it has {} strings, but its shape {} needs {}", strings.size(), shape,
                   element_count(shape));
    }
    return Tensor::of_strings(shape, strings);
  }

  Tensor typed_values() const {
    const size_t count = type == ElementType::float32   ? floats.size()
                         : type == ElementType::float64 ? doubles.size()
                                                        : integers.size();
    if (static_cast<int64_t>(count) != element_count(shape)) {
      fail_invalid("it has {} values, but its shape {} needs {}", count, shape,
                   element_count(shape));
    }
    if (type == ElementType::float32) return Tensor::copy_of({floats.data(), shape});
    if (type == ElementType::float64) return Tensor::copy_of({doubles.data(), shape});
    // Narrower floats are stored as their bits, so every other type is an integer's low bytes.
    Tensor tensor(type, shape);
    const size_t width = byte_width(type);
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(tensor.view().as<char>() + i * width, &integers[i], width);
    }
    return tensor;
  }
};

ElementType read_element_type(const Message& field) {
  const int64_t code = field.integer();
  if (code < 0 || code > 255) field.fail(formatted("{} is not an element type", code));
  return static_cast<ElementType>(code);
}

std::pair<std::string, std::string> read_entry(Message message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    if (message.field() == 1) entry.first = message.string();
    if (message.field() == 2) entry.second = message.string();
  }
  return entry;
}

Initializer TensorReader::read(Message message) {
  const Message start = message;
  Fields fields;
  std::string name;
  std::vector<int64_t> dims;
  while (message.next()) {
    // clang-format off
    switch (message.field()) {
      case 1: message.append_to(dims); break;
      case 2: fields.type = read_element_type(message); break;
      case 3: message.fail("tensors stored in segments are unsupported");
      case 4: message.append_to(fields.floats); break;
      case 5: case 7: case 11: message.append_to(fields.integers); break;
      case 6: fields.strings.push_back(message.string()); break;
      case 8: name = message.string(); break;
      case 9: fields.raw = message.bytes(); fields.raw_offset = message.offset_of(*fields.raw); break;
      case 10: message.append_to(fields.doubles); break;
      case 13: fields.external.insert(read_entry(message.message())); break;
      case 14: fields.is_external = message.integer() == 1; break;
      default: break;
    }
    // clang-format on
  }
  try {
    fields.shape = shape_of(dims);
    return {name, store(fields)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_model) throw error.at("tensor " + in_quotes(name));
    start.fail(formatted("tensor {}: {}", in_quotes(name), error.what()));
  }
}

Dims TensorReader::shape_of(const std::vector<int64_t>& dims) const {
  if (std::ssize(dims) > limits_.rank)
    fail_limit(limits_, &Limits::rank, formatted("it has {} axes", dims.size()));
  return {dims.begin(), dims.end()};
}

std::shared_ptr<StoredTensor> TensorReader::store(const Fields& fields) {
  if (fields.type == ElementType::undefined) fail_invalid("it has no element type");
  const size_t bytes = byte_count(fields.type, fields.shape);
  if (fields.type == ElementType::text)
    return std::make_shared<StoredTensor>(fields.string_values(), "strings");
  if (is_narrow(fields.type)) {
    if (fields.raw && fields.raw->size() != bytes)
      fail_byte_count(fields.raw->size(), fields.type, fields.shape);
    Fields codes = fields;
    codes.type = ElementType::uint8;
    codes.shape = {static_cast<int64_t>(bytes)};
    if (bit_width(fields.type) == 6) codes.integers = packed_sixes(fields.integers);
    return std::make_shared<StoredTensor>(fields.type, fields.shape, store(codes));
  }
  // A placeholder that is never read: the node that uses this tensor reports the unsupported type.
  if (!is_supported(fields.type)) {
    return std::make_shared<StoredTensor>(fields.type, fields.shape, nullptr, 0, "unsupported");
  }
  if (fields.is_external) return store_external(fields, bytes);
  if (!fields.raw) return std::make_shared<StoredTensor>(fields.typed_values(), next_identity());

  if (fields.raw->size() != bytes) fail_byte_count(fields.raw->size(), fields.type, fields.shape);
  if (bytes <= eager_bytes || !source_) {
    const Tensor tensor(fields.type, fields.shape);
    fields.raw->copy(tensor.view().as<char>(), bytes);
    return std::make_shared<StoredTensor>(tensor, next_identity());
  }
  // The system maps up to 2 MiB around each byte that is touched, and counts it as resident.
  if ((skipped_bytes_ += bytes) > most_skipped_bytes) {
    source_->drop_pages(fields.raw->data() - fields.raw_offset);
    skipped_bytes_ = 0;
  }
  return unread_.emplace_back(std::make_shared<StoredTensor>(fields.type, fields.shape, source_,
                                                             fields.raw_offset, next_identity()));
}

std::shared_ptr<StoredTensor> TensorReader::store_external(const Fields& fields, size_t bytes) {
  const auto entry = fields.external.find("location");
  if (entry == fields.external.end()) fail_invalid("its external data has no location");
  const std::string& location = entry->second;
  const std::uint64_t offset = parse_count(fields.external, "offset", 0);
  const std::uint64_t length = parse_count(fields.external, "length", bytes);
  if (length != bytes) {
    fail_invalid("it has {} bytes of external data, but {}{} needs {}", length, fields.type,
                 fields.shape, bytes);
  }
  auto& file = external_files_[location];
  if (!file) file = open_external(location);
  if (offset > file->size() || bytes > file->size() - offset) {
    fail_invalid("it needs {} bytes from byte {} of {}, which has only {}; it may be truncated",
                 bytes, offset, in_quotes(location), file->size());
  }
  auto tensor =
      std::make_shared<StoredTensor>(fields.type, fields.shape, file, offset, next_identity());
  if (bytes <= eager_bytes) tensor->detach();
  return bytes <= eager_bytes ? tensor : unread_.emplace_back(tensor);
}

std::shared_ptr<const ByteSource> TensorReader::open_external(const std::string& location) {
  if (!open_external_) fail_unsupported("external data needs the model to be loaded from a file");
  const fs::path relative(location);
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0 ||
      location.find('\0') != std::string::npos) {
    refuse_location(location);
  }
  return open_external_(location);
}

OpenExternalData files_beside(const std::string& model_path) {
  return [model_path](const std::string& location) {
    const fs::path model = fs::absolute(model_path);
    const fs::path path = model.parent_path() / location;
    std::error_code ignored;
    const fs::path real = fs::weakly_canonical(path, ignored);
    if (!belongs_to(model, path, real)) refuse_location(location);
    try {
      return open_file(real.string());
    } catch (const Error& error) {
      throw error.at("external data " + in_quotes(path.string()));
    }
  };
}

Initializer TensorReader::read_sparse(Message message) {
  const Message start = message;
  Initializer values;
  Initializer indices;
  std::vector<int64_t> dims;
  while (message.next()) {
    if (message.field() == 1) values = read(message.message());
    if (message.field() == 2) indices = read(message.message());
    if (message.field() == 3) message.append_to(dims);
  }
  if (!values.tensor || !indices.tensor) start.fail("a sparse tensor lacks values or indices");
  if (!is_supported(values.tensor->type())) {
    fail_unsupported("tensor {}: sparse {}s are unsupported", in_quotes(values.name),
                     values.tensor->type());
  }
  const Dims shape = shape_of(dims);
  // A few bytes of sparse tensor can claim any dense size.
  sparse_bytes_ =
      checked_add(sparse_bytes_, static_cast<int64_t>(byte_count(values.tensor->type(), shape)));
  if (sparse_bytes_ > limits_.constant_bytes) {
    fail_limit(limits_, &Limits::constant_bytes,
               formatted("with {}, its sparse tensors take {} bytes when dense",
                         in_quotes(values.name), sparse_bytes_));
  }
  if (indices.tensor->type() != ElementType::int64) start.fail("sparse indices must be int64");

  const Tensor listed = values.tensor->read();
  const std::vector<int64_t> places = to_integers(indices.tensor->read());
  const Tensor dense(listed.type(), shape);
  std::memset(dense.data(), 0, dense.byte_size());
  // Each value has either one row-major position, or one index an axis.
  const Dims limits = indices.tensor->shape().size() == 2 ? shape : Dims{dense.size()};
  if (places.size() != listed.size() * limits.size()) start.fail("sparse indices do not match");
  auto place = places.begin();
  for (int64_t i = 0; i < listed.size(); ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      if (*place < 0 || *place >= limit) start.fail("a sparse index is out of range");
      position = position * limit + *place++;
    }
    tenon::store(dense.view(), position, load(listed.view(), i));
  }
  return {values.name, std::make_shared<StoredTensor>(dense, next_identity())};
}

}  // namespace tenon::onnx
