// A file is the magic string, a version, the header's length, the header and the elements. The
// header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "formats/npy.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/numbers.hpp"
#include "formats/array.hpp"
#include "formats/encoding.hpp"
#include "formats/labels.hpp"
#include "formats/zip.hpp"
#include "system/memory.hpp"

namespace tenon::formats {
namespace {

using enum ElementType;
constexpr std::pair<ElementType, std::string_view> type_codes[] = {
    {float16, "f2"}, {float32, "f4"}, {float64, "f8"}, {boolean, "b1"},
    {int8, "i1"},    {int16, "i2"},   {int32, "i4"},   {int64, "i8"},
    {uint8, "u1"},   {uint16, "u2"},  {uint32, "u4"},  {uint64, "u8"},
};

/// The header without its spaces, and with one kind of quote.
class Header {
 public:
  explicit Header(std::string text) : text_(std::move(text)) {
    std::erase_if(text_, [](char x) { return x == ' ' || x == '\t' || x == '\n' || x == '\r'; });
    std::replace(text_.begin(), text_.end(), '"', '\'');
  }

  /// What follows `key`, between `open` and the first of the characters `close`.
  std::string_view value(std::string_view key, std::string_view open, const char* close) const {
    const std::string lead = formatted("'{}':{}", key, open);
    const size_t found = text_.find(lead);
    const size_t start = found + lead.size();
    const size_t end = found == std::string::npos ? found : text_.find_first_of(close, start);
    if (end == std::string::npos) fail_input("its header has no '{}' of a plain array", key);
    return std::string_view(text_).substr(start, end - start);
  }

 private:
  std::string text_;
};

ElementType parse_type(std::string_view description) {
  // The byte order may be left out, and bool is either "?" or "b1".
  const std::string_view given = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const auto& [type, code] : type_codes) {
    if (code == (given == "?" ? "b1" : given)) return type;
  }
  fail_unsupported("its element type {} is unsupported{}", in_quotes(description),
                   given == "O" ? "; convert the array with astype(float) or astype(str)" : "");
}

Dims parse_shape(std::string_view text) {
  Dims shape;
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    int64_t size = 0;
    const auto parsed = std::from_chars(next, end, size);
    next = parsed.ptr;
    if (next != end && *next == 'L') ++next;  // Python 2 wrote its long integers so.
    if (parsed.ec != std::errc() || size < 0 || (next != end && *next++ != ',')) {
      fail_input("its shape ({}) is not a list of sizes", printable(text));
    }
    shape.push_back(size);
  }
  return shape;
}

/// The bytes of an element, if the type is one of strings: "<U3" has three code points, and "|S3"
/// three bytes. A shorter string is filled with zeros.
std::optional<std::int64_t> string_bytes(std::string_view description) {
  const bool is_wide = description.starts_with("<U");
  if (!is_wide && !description.starts_with("|S")) return std::nullopt;
  const int length = number_in<int>(description.substr(2)).value_or(0);
  if (length < 1) return std::nullopt;
  return std::int64_t{length} * (is_wide ? 4 : 1);
}

std::string read_string(const ByteSource& file, std::uint64_t offset, size_t bytes, bool is_wide) {
  std::string text = text_at(file, offset, bytes);
  if (is_wide) {
    std::u32string wide(bytes / 4, 0);
    text.copy(reinterpret_cast<char*>(wide.data()), bytes);
    text = to_utf8(wide);
  }
  return text.erase(text.find_last_not_of('\0') + 1);
}

/// In code points.
size_t longest_of(const std::vector<std::string>& classes) {
  size_t longest = 1;
  for (const std::string& label : classes) longest = std::max(longest, to_utf32(label).size());
  return longest;
}

}  // namespace

std::unique_ptr<Source> open_npy(const std::shared_ptr<const ByteSource>& file) {
  std::uint64_t offset = 0;
  const auto take = [&](std::uint64_t length) {
    if (length > file->size() - offset)
      fail_input("it ends inside its header; it may be truncated");
    std::string bytes(length, '\0');
    file->read(std::exchange(offset, offset + length), length, bytes.data());
    return bytes;
  };
  if (file->size() < npy_magic.size() || take(npy_magic.size()) != npy_magic) {
    fail_input("this is not a NumPy .npy file");
  }
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3) fail_unsupported("its .npy version {} is unsupported", version);
  std::uint32_t length = 0;
  take(version == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof length);

  const Header header(take(length));
  const std::string_view description = header.value("descr", "'", "'");
  const std::optional<std::int64_t> width = string_bytes(description);
  const ElementType type = width ? ElementType::text : parse_type(description);
  const Dims shape = parse_shape(header.value("shape", "(", ")"));
  const std::string_view order = header.value("fortran_order", "", ",}");
  if (order != "True" && order != "False") fail_input("its 'fortran_order' is not True or False");
  const std::uint64_t bytes =
      width ? checked_multiply(element_count(shape), *width) : byte_count(type, shape);
  if (bytes != file->size() - offset) {
    fail_input("it has {} bytes of data, but {}{} needs {}", file->size() - offset, type, shape,
               bytes);
  }
  if (width) {
    Labels labels;
    for (; offset < file->size(); offset += *width) {
      labels.add(read_string(*file, offset, *width, description[1] == 'U'));
    }
    return labels.source(shape, order == "True");
  }
  return open_array(file, {type, shape}, {offset, description[0] == '>', order == "True"});
}

std::unique_ptr<Source> open_npz(const std::shared_ptr<const ByteSource>& file,
                                 const std::string& name, bool needs_name,
                                 std::vector<std::string>& names) {
  std::vector<ZipEntry> arrays = list_zip(*file);
  std::erase_if(arrays, [](const ZipEntry& entry) { return !entry.name.ends_with(".npy"); });
  if (arrays.empty()) fail_input("this archive holds no NumPy array");
  std::vector<std::string> quoted;
  for (ZipEntry& entry : arrays) {
    entry.name.resize(entry.name.rfind('.'));
    names.push_back(entry.name);
    quoted.push_back(in_quotes(entry.name));
  }
  auto found = std::ranges::find(arrays, name, &ZipEntry::name);
  if (arrays.size() == 1 && !needs_name) found = arrays.begin();
  if (found == arrays.end()) {
    fail_input("it has no array {}; its arrays are {}", in_quotes(name), joined(quoted));
  }
  try {
    std::unique_ptr<Source> array = open_npy(open_member(file, *found));
    array->contents.name = found->name;
    return array;
  } catch (const Error& error) {
    throw error.at("array " + in_quotes(found->name));
  }
}

std::string_view npy_type_code(ElementType type) {
  for (const auto& row : type_codes) {
    if (row.first == type) return row.second;
  }
  return {};
}

std::vector<std::string> npy_labels(const std::vector<std::string>& classes) {
  const size_t longest = longest_of(classes);
  std::vector<std::string> elements;
  for (const std::string& label : classes) {
    std::u32string wide = to_utf32(label);
    wide.resize(longest);
    elements.emplace_back(reinterpret_cast<const char*>(wide.data()), 4 * longest);
  }
  return elements;
}

std::string npy_header(const Contents& contents) {
  const auto& [type, shape, name, classes] = contents;
  const std::string description =
      classes ? formatted("<U{}", longest_of(*classes))
              : formatted("{}{}", byte_width(type) == 1 ? "|" : "<", npy_type_code(type));
  std::string text = formatted("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                               description, joined(shape), shape.size() == 1 ? "," : "");
  constexpr int64_t lead = npy_magic.size() + 4;
  const int64_t length = round_up(lead + std::ssize(text) + 1, 64) - lead;
  text.resize(length - 1, ' ');
  const char version_and_length[] = {1, 0, static_cast<char>(length),
                                     static_cast<char>(length >> 8)};
  return std::string(npy_magic).append(version_and_length, 4) + text + '\n';
}

}  // namespace tenon::formats
