#include "formats/bytes.hpp"

#include <algorithm>
#include <cstdio>

#include "system/descriptor.hpp"
#include "tenon/error.hpp"

namespace tenon::formats {
namespace {

constexpr std::size_t block_bytes = 1U << 16U;
constexpr std::size_t most_spooled_in_memory = 1U << 20U;

class Part final : public ByteSource {
 public:
  Part(Bytes whole, std::uint64_t offset, std::uint64_t size)
      : whole_(std::move(whole)), offset_(offset), size_(size) {}

  std::uint64_t size() const override { return size_; }
  void read(std::uint64_t offset, std::size_t length, void* target) const override {
    whole_->read(offset_ + offset, length, target);
  }
  std::shared_ptr<const char> map() const override {
    const std::shared_ptr<const char> all = whole_->map();
    return {all, all.get() + offset_};
  }

 private:
  Bytes whole_;
  std::uint64_t offset_;
  std::uint64_t size_;
};

}  // namespace

Bytes part_of(Bytes whole, std::uint64_t offset, std::uint64_t size) {
  return std::make_shared<Part>(std::move(whole), offset, size);
}

std::string text_at(const ByteSource& source, std::uint64_t offset, std::size_t length) {
  if (offset >= source.size()) return "";
  std::string text(std::min<std::uint64_t>(length, source.size() - offset), '\0');
  source.read(offset, text.size(), text.data());
  return text;
}

void for_each_block(const ByteSource& source, FunctionRef<void(std::string_view)> visit) {
  for (std::uint64_t offset = 0; offset < source.size(); offset += block_bytes) {
    visit(text_at(source, offset, block_bytes));
  }
}

void Spool::write(std::uint64_t offset, std::string_view bytes) {
  const std::uint64_t end = offset + bytes.size();
  if (!file_ && end > most_spooled_in_memory) {
    try {
      file_ = std::make_unique<NamelessFile>();
    } catch (const Error& error) {
      throw error.at("a temporary file in TMPDIR");
    }
    file_->write(0, *memory_);
    memory_.reset();
  }
  if (file_) return file_->write(offset, bytes);
  if (end > memory_->size()) memory_->resize(end);
  bytes.copy(memory_->data() + offset, bytes.size());
}

void Spool::read(std::uint64_t offset, std::size_t length, void* target) const {
  if (file_) return file_->read(offset, length, target);
  memory_->copy(static_cast<char*>(target), length, offset);
}

std::shared_ptr<const char> Spool::map() const {
  return file_ ? file_->map() : std::shared_ptr<const char>(memory_, memory_->data());
}

Bytes standard_input() {
  static const Bytes all = [] {
    const auto spool = std::make_shared<Spool>();
    std::string block(block_bytes, '\0');
    while (const std::size_t count = std::fread(block.data(), 1, block.size(), stdin)) {
      spool->append({block.data(), count});
    }
    if (std::ferror(stdin) != 0) fail_errno("read");
    return spool;
  }();
  return all;
}

void copy_to_standard_output(const ByteSource& source) {
  for_each_block(source, [](std::string_view block) {
    if (std::fwrite(block.data(), 1, block.size(), stdout) != block.size()) fail_errno("write");
  });
  if (std::fflush(stdout) != 0) fail_errno("write");
}

}  // namespace tenon::formats
