#include "prepare/cache/entry.hpp"

#include <cstring>

namespace tenon::prepare {
namespace {

constexpr std::array<char, 8> entry_magic{'T', 'E', 'N', 'O', 'N', '-', 'W', '\n'};
constexpr std::uint64_t format_version = 1;

/// Its size keeps the payload aligned.
struct Prefix {
  std::array<char, 8> magic = entry_magic;
  std::uint64_t version = format_version;
  std::uint64_t payload_bytes = 0;
  std::uint64_t label_bytes = 0;
  std::array<std::uint64_t, 2> unused{};
  Digest digest;

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }

  Digest digest_with(std::string_view trailer) const {
    return digest_of(std::string(bytes().substr(0, sizeof *this - sizeof digest)).append(trailer));
  }
};
static_assert(sizeof(Prefix) == 64);

constexpr std::array<std::pair<std::string_view, std::string Label::*>, 8> fields{{
    {"recipe ", &Label::recipe},
    {"sources ", &Label::sources},
    {"layout ", &Label::layout},
    {"isa ", &Label::isa},
    {"processor ", &Label::processor},
    {"release ", &Label::release},
    {"name ", &Label::name},
    {"file_sources ", &Label::file_sources},
}};

std::string text_of(const Label& label) {
  std::string text;
  for (const auto& [key, field] : fields) text.append(key).append(label.*field).append("\n");
  return text;
}

std::optional<Label> parse_label(std::string_view text) {
  Label label;
  for (const auto& [key, field] : fields) {
    const size_t end = text.find('\n');
    if (!text.starts_with(key) || end == std::string_view::npos) return std::nullopt;
    label.*field = text.substr(key.size(), end - key.size());
    text.remove_prefix(end + 1);
  }
  return label;
}

}  // namespace

const char* Label::own_processor() {
#if defined(__x86_64__)
  return "x86-64";
#elif defined(__aarch64__)
  return "aarch64";
#else
  return "other";
#endif
}

const char* Label::own_release() { return TENON_VERSION; }

std::optional<Miss> Label::compare(const Label& wanted) const {
  if (release != wanted.release) return Miss::wrong_version;
  if (processor != wanted.processor || isa != wanted.isa) return Miss::wrong_isa;
  if (recipe != wanted.recipe || sources != wanted.sources) return Miss::stale;
  if (layout != wanted.layout) return Miss::wrong_layout;
  return std::nullopt;
}

std::shared_ptr<Entry> Entry::open(const std::string& path) {
  try {
    return std::make_shared<Entry>(MappedFile(path));
  } catch (const Error&) {
    return nullptr;
  }
}

std::optional<Miss> Entry::read_label() {
  const std::string_view bytes = file_.bytes();
  Prefix prefix;
  if (bytes.size() < sizeof prefix || file_.has_shrunk()) return Miss::truncated;
  std::memcpy(&prefix, bytes.data(), sizeof prefix);
  if (prefix.magic != entry_magic) return Miss::overwritten;
  if (prefix.version != format_version) return Miss::wrong_version;
  if (prefix.payload_bytes > bytes.size() || prefix.label_bytes > bytes.size()) {
    return Miss::truncated;
  }
  digests_ = BlockDigests(prefix.payload_bytes);
  const size_t size =
      sizeof prefix + prefix.payload_bytes + prefix.label_bytes + digests_.bytes().size();
  if (bytes.size() != size) return bytes.size() < size ? Miss::truncated : Miss::overwritten;

  const std::string trailer(bytes.substr(sizeof prefix + prefix.payload_bytes));
  const auto label = parse_label(std::string_view(trailer).substr(0, prefix.label_bytes));
  if (!label || prefix.digest_with(trailer) != prefix.digest) return Miss::overwritten;
  label_ = *label;
  payload_bytes_ = prefix.payload_bytes;
  trailer.copy(reinterpret_cast<char*>(digests_.blocks.data()), digests_.bytes().size(),
               prefix.label_bytes);
  is_checked_ = std::vector<std::atomic<bool>>(digests_.blocks.size());
  return std::nullopt;
}

std::string_view Entry::payload() const {
  return file_.bytes().substr(sizeof(Prefix), payload_bytes_);
}

bool Entry::check(size_t start, size_t length) const {
  for (size_t block = start / digest_block_bytes; block * digest_block_bytes < start + length;
       ++block) {
    if (is_checked_[block].load(std::memory_order_acquire)) continue;
    const size_t first = block * digest_block_bytes;
    if (!matches(first, payload().substr(first, digest_block_bytes))) return false;
    is_checked_[block].store(true, std::memory_order_release);
  }
  return true;
}

bool Entry::matches(size_t start, std::string_view copy) const {
  for (size_t at = 0; at < copy.size(); at += digest_block_bytes) {
    const Digest& expected = digests_.blocks[(start + at) / digest_block_bytes];
    if (digest_of(copy.substr(at, digest_block_bytes)) != expected) return false;
  }
  return true;
}

void Entry::mend(size_t start, std::string_view block) const {
  file_.patch(sizeof(Prefix) + start, block);
}

void EntryWriter::append(std::string_view part) {
  digests_.take(written_, part);
  draft_.write(sizeof(Prefix) + written_, part);
  written_ += part.size();
}

void EntryWriter::publish(const Label& label, const std::string& path) {
  std::string trailer = text_of(label);
  Prefix prefix{.payload_bytes = written_, .label_bytes = trailer.size()};
  trailer += digests_.bytes();
  prefix.digest = prefix.digest_with(trailer);
  draft_.write(sizeof prefix + written_, trailer);
  draft_.write(0, prefix.bytes());
  draft_.publish(path);
}

}  // namespace tenon::prepare
