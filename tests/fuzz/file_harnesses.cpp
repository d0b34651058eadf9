// The harnesses of data files, weights files and cache entries.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "formats/tensor_file.hpp"
#include "harnesses.hpp"
#include "prepare/cache/cache.hpp"
#include "tenon/embed/weights.hpp"
#include "tenon/layers/ponni/json.hpp"

namespace tenon::fuzz {
namespace {

namespace fs = std::filesystem;

/// A file that lasts for one try.
struct File {
  explicit File(const char* extension, std::string_view bytes = {})
      : path(fs::temp_directory_path() / formatted("tenon-fuzz-{}{}", getpid(), extension)) {
    std::ofstream(path, std::ios::binary) << bytes;
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { unlink(path.c_str()); }

  std::string path;
};

void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.view().as<char>(), tensor.byte_size()};
}

/// Reads the file whole, and then in two parts.
bool try_data_file(const File& file, ElementType type, const formats::CsvOptions& options = {}) {
  Tensor whole;
  try {
    whole = formats::TensorReader(file.path, type, options).read_all();
  } catch (const Error&) {
    return false;
  }
  if (whole.shape().empty()) return true;
  formats::TensorReader reader(file.path, type, options);
  const std::int64_t rows = whole.shape()[0];
  std::string parts(bytes_of(reader.read({0, 0, rows / 2})));
  parts += bytes_of(reader.read({0, rows / 2, rows - rows / 2}));
  expect(parts == bytes_of(whole), "a file's parts make up the whole");
  return true;
}

}  // namespace

bool try_npy(std::string_view bytes) {
  return try_data_file(File(bytes.starts_with("PK") ? ".npz" : ".npy", bytes),
                       ElementType::float32);
}

bool try_csv(std::string_view bytes) {
  using enum ElementType;
  constexpr std::array types{float64, float16, int64, uint64, int8, boolean};
  const formats::CsvOptions options[] = {{},
                                         {.decimal_mark = ','},
                                         {.decimal_mark = '.'},
                                         {.skipped_lines = 1},
                                         {.columns = {"b", "a"}}};
  const File file(".csv", bytes);
  // The two counts have no common factor, so the length picks any pair.
  try_data_file(file, types[bytes.size() % types.size()],
                options[bytes.size() % std::size(options)]);
  return try_data_file(file, float32);
}

bool try_safetensors(std::string_view bytes) {
  ponni::detail::JsonValue tree;
  std::string error;
  ponni::detail::JsonParser(bytes.data(), bytes.size()).parse(tree, error);

  embed::Safetensors file;
  if (!embed::attempt("", nullptr, [&] { file = embed::parse_safetensors(bytes); })) return false;
  embed::attempt("", nullptr, [&] { embed::check_seal(file); });
  const embed::Safetensors again = embed::parse_safetensors(embed::serialise(file));
  expect(again.metadata == file.metadata &&
             embed::tensors_hash(again) == embed::tensors_hash(file) &&
             embed::data_hash(again) == embed::data_hash(file),
         "what was read can be written and read again");
  return true;
}

bool try_cache_entry(std::string_view bytes) {
  const auto read = [](const File& file) {
    const std::shared_ptr<prepare::Entry> entry = prepare::Entry::open(file.path);
    if (!entry || entry->read_label()) return false;
    prepare::SourceRecord::from(*entry);
    return entry->check_all();
  };
  // No mutation gets past the digests, so the second try has right ones.
  const File sound(".sound");
  prepare::EntryWriter writer(fs::temp_directory_path(), bytes.size());
  writer.append(bytes);
  writer.publish({.layout = "digests of ranges"}, sound.path);
  expect(read(sound), "an entry that was written can be read");
  return read(File(".entry", bytes));
}

}  // namespace tenon::fuzz
