// RapidJSON's streams tell the encoding and decode it. iconv would load modules at run time, which
// a sealed build cannot.
#include "formats/encoding.hpp"

#include <rapidjson/encodedstream.h>

#include "base/text.hpp"
#include "base/text_sink.hpp"

namespace tenon::formats {
namespace {

constexpr std::size_t decoded_block_bytes = 1U << 16U;

// Streams, with the members that RapidJSON calls.
struct Input {
  using Ch = char;

  const char* Peek4() const { return block.size() >= 4 ? block.data() : nullptr; }
  std::size_t Tell() const { return position; }
  /// Zeros follow the end.
  char Take() {
    const std::size_t at = position++ % decoded_block_bytes;
    const char byte = at < block.size() ? block[at] : '\0';
    if (at + 1 == decoded_block_bytes) block = text_at(file, position, decoded_block_bytes);
    return byte;
  }

  const ByteSource& file;
  std::string block = text_at(file, 0, decoded_block_bytes);
  std::uint64_t position = 0;
};

struct Output {
  using Ch = char;

  void Put(char byte) {
    block += byte;
    if (block.size() == decoded_block_bytes) Flush();
  }
  void Flush() {
    text->append(block);
    block.clear();
  }

  std::shared_ptr<Spool> text = std::make_shared<Spool>();
  std::string block;
};

using Utf8 = rapidjson::UTF8<>;
using Utf32 = rapidjson::UTF32<char32_t>;

template <class From, class To>
std::basic_string<typename To::Ch> transcoded(std::basic_string<typename From::Ch> text) {
  const std::size_t size = text.size();
  text.append(3, 0);  // The decoder reads all of a sequence that is cut short.
  rapidjson::GenericStringStream<From> input(text.c_str());
  TextSink<typename To::Ch> output;
  while (input.Tell() < size) {
    if (!rapidjson::Transcoder<From, To>::Transcode(input, output))
      fail_input("a label is not valid Unicode");
  }
  return std::move(output.text);
}

}  // namespace

Bytes decode_text(const Bytes& file) {
  using Decoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, Utf8>;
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

std::u32string to_utf32(const std::string& text) { return transcoded<Utf8, Utf32>(text); }
std::string to_utf8(const std::u32string& text) { return transcoded<Utf32, Utf8>(text); }

}  // namespace tenon::formats
