// RapidJSON's streams tell the encoding and decode it. iconv would load modules at run time, which
// a sealed build cannot.
#include "formats/encoding.hpp"

#include <rapidjson/encodedstream.h>

#include "base/text.hpp"

namespace tenon::formats {
namespace {

constexpr std::size_t block_bytes = 1U << 16U;

// Streams, with the members that RapidJSON calls.
struct Input {
  using Ch = char;

  const char* Peek4() const { return block.size() >= 4 ? block.data() : nullptr; }
  std::size_t Tell() const { return position; }
  /// Zeros follow the end.
  char Take() {
    const std::size_t at = position++ % block_bytes;
    const char byte = at < block.size() ? block[at] : '\0';
    if (at + 1 == block_bytes) block = text_at(file, position, block_bytes);
    return byte;
  }

  const ByteSource& file;
  std::string block = text_at(file, 0, block_bytes);
  std::uint64_t position = 0;
};

struct Output {
  using Ch = char;

  void Put(char byte) {
    block += byte;
    if (block.size() == block_bytes) Flush();
  }
  void Flush() {
    text->append(block);
    block.clear();
  }

  std::shared_ptr<Spool> text = std::make_shared<Spool>();
  std::string block;
};

}  // namespace

Bytes decode_text(const Bytes& file) {
  using Decoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
  Input bytes{*file};
  // It reads one code unit ahead.
  rapidjson::AutoUTFInputStream<unsigned, Input> units(bytes);
  if (units.GetType() == rapidjson::kUTF8) {
    return part_of(file, bytes.position - 1, file->size() - (bytes.position - 1));
  }
  Output output;
  while (units.Peek() != 0 || bytes.position <= file->size()) {
    if (!Decoder::Transcode(units, output)) {
      fail_input("it starts as UTF-16 or UTF-32 text, but is not valid before byte {}",
                 bytes.position);
    }
  }
  output.Flush();
  return output.text;
}

}  // namespace tenon::formats
