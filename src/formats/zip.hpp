// ZIP archives, as far as NumPy's .npz needs them: stored or deflated members, and ZIP64.
#pragma once

#include <string>
#include <vector>

#include "formats/bytes.hpp"

namespace tenon::formats {

/// A row of an archive's directory.
struct ZipEntry {
  std::string name;
  std::uint64_t flags = 0;
  std::uint64_t method = 0;
  std::uint64_t checksum = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;  ///< Of the member's own header.
};

std::vector<ZipEntry> list_zip(const ByteSource& archive);

/// A stored member stays in the file. A deflated one is unpacked into memory.
Bytes open_member(const Bytes& archive, const ZipEntry& entry);

struct ZipMember {
  std::string name;
  const ByteSource* content;
};

/// Gives `append` the bytes of an archive whose members are stored.
void write_zip(const std::vector<ZipMember>& members, FunctionRef<void(std::string_view)> append);

}  // namespace tenon::formats
