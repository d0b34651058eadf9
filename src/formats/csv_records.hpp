// Cuts a CSV file into records and cells, in constant memory.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "system/byte_source.hpp"
#include "tenon/error.hpp"

namespace tenon::formats {

/// An Error about a line of a file. Whoever knows the path writes "path:line: message".
class LineError : public Error {
 public:
  LineError(std::int64_t line, const std::string& message)
      : Error(ErrorKind::invalid_input, message), line(line) {}

  std::int64_t line;
};

using Cells = std::vector<std::string>;

inline std::size_t empty_at_start(const Cells& cells) {
  return std::ranges::find_if_not(cells, &std::string::empty) - cells.begin();
}

struct Record {
  std::int64_t line = 0;  ///< Where it starts, from 1.
  /// Without their quotes and the blanks around them. The last is not empty, so a row such as `,,`
  /// has none.
  Cells cells;
  bool is_comment = false;  ///< It starts with "# ", which its cells leave out.
};

/// The text is a superset of ASCII. Lines end in LF, CRLF or CR. A space as the separator stands
/// for any run of blanks.
class Records {
 public:
  /// Cells that are cut verbatim keep their blanks, may have any length, and start no comment.
  enum class Cutting { for_numbers, verbatim };

  Records(std::shared_ptr<const ByteSource> file, char separator,
          Cutting cutting = Cutting::for_numbers);

  /// The next record that is neither a blank line nor a comment. False at the end of the file.
  bool next(Record& record);
  bool next_or_comment(Record& record);
  /// Goes on to the start of line `count + 1`.
  void skip_lines(std::int64_t count);

  /// How much of the file has been read.
  std::uint64_t offset() const { return offset_; }

 private:
  static constexpr int end_of_file = -1;

  int peek() {
    if (position_ == block_.size() && !fill()) return end_of_file;
    return static_cast<unsigned char>(block_[position_]);
  }
  bool fill();
  bool at_line_end();
  /// Passes the rest of the line, and its end.
  void end_line();
  void skip_blanks();
  void read_cell(std::string& cell, bool may_be_quoted);
  void read_quoted(std::string& cell);

  std::shared_ptr<const ByteSource> file_;
  char separator_;
  bool is_verbatim_;
  std::uint64_t offset_ = 0;
  std::string block_;
  std::size_t position_ = 0;
  std::int64_t line_ = 1;
};

}  // namespace tenon::formats
