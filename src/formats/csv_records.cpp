#include "formats/csv_records.hpp"

#include <algorithm>

namespace tenon::formats {
namespace {

constexpr std::uint64_t read_bytes = 1U << 16U;
// A stray quote must not draw the rest of a large file into memory.
constexpr std::size_t longest_cell = 1U << 16U;

void trim(std::string& cell) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  while (!cell.empty() && (is_blank(cell.back()) || cell.ends_with(no_break_space))) {
    cell.resize(cell.size() - (is_blank(cell.back()) ? 1 : no_break_space.size()));
  }
  while (!cell.empty() && (is_blank(cell[0]) || cell.starts_with(no_break_space))) {
    cell.erase(0, is_blank(cell[0]) ? 1 : no_break_space.size());
  }
}

}  // namespace

Records::Records(std::shared_ptr<const ByteSource> file, char separator, Cutting cutting)
    : file_(std::move(file)), separator_(separator), is_verbatim_(cutting == Cutting::verbatim) {}

bool Records::fill() {
  block_.resize(std::min(read_bytes, file_->size() - offset_));
  file_->read(offset_, block_.size(), block_.data());
  offset_ += block_.size();
  position_ = 0;
  return !block_.empty();
}

bool Records::at_line_end() {
  const int letter = peek();
  return letter == '\n' || letter == '\r' || letter == end_of_file;
}

void Records::end_line() {
  while (!at_line_end()) ++position_;
  if (peek() == '\r') ++position_;
  if (peek() == '\n') ++position_;
  ++line_;
}

void Records::skip_lines(std::int64_t count) {
  while (line_ <= count && peek() != end_of_file) end_line();
}

void Records::skip_blanks() {
  if (is_verbatim_ && separator_ != ' ') return;
  while (peek() == ' ' || (peek() == '\t' && separator_ != '\t')) ++position_;
}

void Records::read_quoted(std::string& cell) {
  const std::int64_t first_line = line_;
  ++position_;
  while (true) {
    if (peek() == end_of_file || (cell.size() > longest_cell && !is_verbatim_)) {
      throw LineError(first_line, "a quote opens here, and is never closed");
    }
    if (at_line_end()) {
      end_line();
      cell += '\n';
      continue;
    }
    const char letter = block_[position_++];
    if (letter == '"' && peek() != '"') return;
    if (letter == '"') ++position_;
    cell += letter;
  }
}

void Records::read_cell(std::string& cell, bool may_be_quoted) {
  cell.clear();
  if (may_be_quoted && peek() == '"') read_quoted(cell);
  const auto ends_cell = [this](char letter) {
    return letter == separator_ || letter == '\n' || letter == '\r' ||
           (letter == '\t' && separator_ == ' ');
  };
  while (peek() != end_of_file && !ends_cell(block_[position_])) {
    const std::size_t start = position_;
    while (position_ < block_.size() && !ends_cell(block_[position_])) ++position_;
    if (cell.size() <= longest_cell || is_verbatim_) cell.append(block_, start, position_ - start);
  }
  if (!is_verbatim_) trim(cell);
}

bool Records::next(Record& record) {
  while (next_or_comment(record)) {
    if (!record.is_comment) return true;
  }
  return false;
}

bool Records::next_or_comment(Record& record) {
  for (skip_blanks(); at_line_end(); skip_blanks()) {
    if (peek() == end_of_file) return false;
    end_line();
  }
  Cells& cells = record.cells;
  record.line = line_;
  record.is_comment = false;
  std::size_t count = 0;
  for (; !at_line_end(); skip_blanks()) {
    if (count == cells.size()) cells.emplace_back();
    read_cell(cells[count++], !record.is_comment);
    if (count == 1 && !record.is_comment && !is_verbatim_ &&
        (cells[0] == "#" ? separator_ == ' ' : cells[0].starts_with("# "))) {
      record.is_comment = true;
      trim(cells[0].erase(0, 1));
      if (separator_ == ' ') count = 0;
    }
    if (peek() == separator_) ++position_;
  }
  end_line();
  while (count > 0 && cells[count - 1].empty()) --count;
  cells.resize(count);
  return true;
}

}  // namespace tenon::formats
