// Byte sources other than a whole file: a part of one, a temporary store, and the standard streams.
#pragma once

#include <memory>
#include <string>

#include "base/function_ref.hpp"
#include "system/draft.hpp"

namespace tenon::formats {

using Bytes = std::shared_ptr<const ByteSource>;

/// The range lies within `whole`.
Bytes part_of(Bytes whole, std::uint64_t offset, std::uint64_t size);

/// Up to `length` bytes, as far as there are any.
std::string text_at(const ByteSource& source, std::uint64_t offset, std::size_t length);
void for_each_block(const ByteSource& source, FunctionRef<void(std::string_view)> visit);

/// Holds what is written to it: in memory while that is little, and then in a nameless file.
class Spool final : public ByteSource {
 public:
  void write(std::uint64_t offset, std::string_view bytes);
  void append(std::string_view bytes) { write(size(), bytes); }

  std::uint64_t size() const override { return file_ ? file_->size() : memory_->size(); }
  void read(std::uint64_t offset, std::size_t length, void* target) const override;
  std::shared_ptr<const char> map() const override;

 private:
  std::shared_ptr<std::string> memory_ = std::make_shared<std::string>();
  std::unique_ptr<NamelessFile> file_;
};

/// The whole of standard input. Only the first call reads it.
Bytes standard_input();
void copy_to_standard_output(const ByteSource& source);

}  // namespace tenon::formats
