// An archive is a header and the bytes of each member, then a directory, and then a record that
// says where the directory is. Numbers are little-endian. ZIP64 puts all ones in a field that is
// too small, and the value elsewhere.
#include "formats/zip.hpp"

#include <array>
#include <climits>

#include "base/text.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_ONLY_ZLIB
#define STBI_SUPPORT_ZLIB
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_image.h>

namespace tenon::formats {
namespace {

constexpr std::string_view member_magic = "PK\3\4";
constexpr std::string_view entry_magic = "PK\1\2";
constexpr std::string_view end_magic = "PK\5\6";
constexpr std::string_view end64_magic = "PK\6\6";
constexpr std::string_view locator_magic = "PK\6\7";
constexpr std::uint64_t elsewhere = 0xFFFFFFFF;
constexpr std::uint64_t zip64_field = 1;
constexpr std::uint64_t stored = 0;
constexpr std::uint64_t deflated = 8;
constexpr std::uint64_t greatest_deflation = 1032;

[[noreturn]] void fail_damaged() { fail_input("this archive is damaged; it may be truncated"); }

/// Takes one field after another.
struct Fields {
  std::string text(std::size_t length) {
    std::string bytes = text_at(archive, offset, length);
    if (bytes.size() != length) fail_damaged();
    offset += length;
    return bytes;
  }
  std::uint64_t number(std::size_t length) {
    std::uint64_t value = 0;
    text(length).copy(reinterpret_cast<char*>(&value), length);
    return value;
  }
  /// Passes `magic`, and then `skipped` bytes.
  Fields& expect(std::string_view magic, std::size_t skipped) {
    if (text(magic.size()) != magic) fail_damaged();
    offset += skipped;
    return *this;
  }

  const ByteSource& archive;
  std::uint64_t offset;
};

/// Pairs of a value and its length in bytes.
std::string packed(std::initializer_list<std::pair<std::uint64_t, std::size_t>> fields) {
  std::string bytes;
  for (const auto& [value, length] : fields)
    bytes.append(reinterpret_cast<const char*>(&value), length);
  return bytes;
}

std::uint32_t crc32_of(const ByteSource& content) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> rows{};
    for (std::uint32_t byte = 0; byte < rows.size(); ++byte) {
      rows[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) rows[byte] = rows[byte] >> 1U ^ rows[byte] % 2 * 0xEDB88320;
    }
    return rows;
  }();
  std::uint32_t crc = ~0U;
  for_each_block(content, [&](std::string_view block) {
    for (const unsigned char byte : block) crc = table[(crc ^ byte) & 0xFFU] ^ crc >> 8U;
  });
  return ~crc;
}

/// The number of entries, and the offset of the first.
std::pair<std::uint64_t, std::uint64_t> find_directory(const ByteSource& archive) {
  constexpr std::uint64_t longest_end = 22 + 0xFFFF;  // With a comment.
  constexpr std::uint64_t locator_bytes = 20;
  const std::uint64_t tail = archive.size() - std::min(archive.size(), longest_end);
  const std::size_t found = text_at(archive, tail, longest_end).rfind(end_magic);
  if (found == std::string::npos) fail_input("this is not a .npz archive, or it is truncated");
  const std::uint64_t end = tail + found;
  if (end < locator_bytes || text_at(archive, end - locator_bytes, 4) != locator_magic) {
    return {Fields{archive, end + 10}.number(2), Fields{archive, end + 16}.number(4)};
  }
  Fields end64{archive, Fields{archive, end - locator_bytes + 8}.number(8)};
  const std::uint64_t count = end64.expect(end64_magic, 28).number(8);
  return {count, Fields{archive, end64.offset + 8}.number(8)};
}

ZipEntry read_entry(Fields& fields) {
  ZipEntry entry;
  entry.flags = fields.expect(entry_magic, 4).number(2);
  entry.method = fields.number(2);
  fields.offset += 4;
  entry.checksum = fields.number(4);
  entry.stored_size = fields.number(4);
  entry.size = fields.number(4);
  const std::uint64_t name_bytes = fields.number(2);
  const std::uint64_t extra_bytes = fields.number(2);
  const std::uint64_t comment_bytes = fields.number(2);
  fields.offset += 8;
  entry.offset = fields.number(4);
  entry.name = fields.text(name_bytes);
  const std::uint64_t extras_end = fields.offset + extra_bytes;
  while (fields.offset + 4 <= extras_end) {
    const bool is_zip64 = fields.number(2) == zip64_field;
    const std::uint64_t length = fields.number(2);
    Fields large = fields;
    for (std::uint64_t* value : {&entry.size, &entry.stored_size, &entry.offset}) {
      if (is_zip64 && *value == elsewhere) *value = large.number(8);
    }
    fields.offset += length;
  }
  fields.offset = extras_end + comment_bytes;
  return entry;
}

Bytes inflate(const ByteSource& archive, std::uint64_t offset, const ZipEntry& entry) {
  constexpr std::size_t read_ahead = 8;  // The decoder looks past the end of its data.
  if (std::max(entry.size, entry.stored_size) > INT_MAX - read_ahead) {
    fail_unsupported("a compressed array may have 2 GiB at most; save it with np.savez");
  }
  if (entry.size > greatest_deflation * entry.stored_size) fail_damaged();
  const std::string input = text_at(archive, offset, entry.stored_size + read_ahead);
  std::string output(entry.size, '\0');
  const int size = stbi_zlib_decode_noheader_buffer(output.data(), static_cast<int>(output.size()),
                                                    input.data(), static_cast<int>(input.size()));
  if (size != std::ssize(output)) fail_damaged();
  return own_bytes(std::move(output));
}

}  // namespace

std::vector<ZipEntry> list_zip(const ByteSource& archive) {
  const auto [count, offset] = find_directory(archive);
  Fields fields{archive, offset};
  std::vector<ZipEntry> entries;
  while (entries.size() < count) entries.push_back(read_entry(fields));
  return entries;
}

Bytes open_member(const Bytes& archive, const ZipEntry& entry) {
  if (entry.flags % 2 == 1) fail_unsupported("it is encrypted");
  if (entry.method != stored && entry.method != deflated) {
    fail_unsupported("its compression method {} is unsupported; use deflate", entry.method);
  }
  Fields header{*archive, entry.offset};
  const std::uint64_t name_bytes = header.expect(member_magic, 22).number(2);
  const std::uint64_t extra_bytes = header.number(2);
  const std::uint64_t offset = header.offset + name_bytes + extra_bytes;
  if (offset > archive->size() || entry.stored_size > archive->size() - offset) fail_damaged();
  Bytes member = entry.method == stored ? part_of(archive, offset, entry.stored_size)
                                        : inflate(*archive, offset, entry);
  if (crc32_of(*member) != entry.checksum) fail_input("it is damaged: its checksum is wrong");
  return member;
}

void write_zip(const std::vector<ZipMember>& members, FunctionRef<void(std::string_view)> append) {
  constexpr std::uint64_t version = 45;        // The first with ZIP64.
  constexpr std::uint64_t utf8_names = 0x800;  // A flag.
  constexpr std::uint64_t first_day = 0x21;    // 1 January 1980, for reproducible files.
  std::uint64_t offset = 0;
  std::string directory;
  for (const auto& [name, content] : members) {
    const std::uint64_t size = content->size();
    // clang-format off
    const std::string common = packed({{version, 2}, {utf8_names, 2}, {stored, 2}, {0, 2},
        {first_day, 2}, {crc32_of(*content), 4}, {elsewhere, 4}, {elsewhere, 4}, {name.size(), 2}});
    const std::string header = std::string(member_magic).append(common).append(packed({{20, 2}}))
        .append(name).append(packed({{zip64_field, 2}, {16, 2}, {size, 8}, {size, 8}}));
    directory.append(entry_magic).append(packed({{version, 2}})).append(common)
        .append(packed({{28, 2}, {0, 2}, {0, 8}, {elsewhere, 4}})).append(name)
        .append(packed({{zip64_field, 2}, {24, 2}, {size, 8}, {size, 8}, {offset, 8}}));
    // clang-format on
    append(header);
    for_each_block(*content, append);
    offset += header.size() + size;
  }
  const std::uint64_t count = members.size();
  append(directory);
  // clang-format off
  append(std::string(end64_magic) + packed({{44, 8}, {version, 2}, {version, 2}, {0, 8},
      {count, 8}, {count, 8}, {directory.size(), 8}, {offset, 8}}));
  append(std::string(locator_magic) + packed({{0, 4}, {offset + directory.size(), 8}, {1, 4}}));
  append(std::string(end_magic) + packed({{0, 4}, {0xFFFF, 2}, {0xFFFF, 2}, {elsewhere, 4},
      {elsewhere, 4}, {0, 2}}));
  // clang-format on
}

}  // namespace tenon::formats
