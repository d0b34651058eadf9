// Finds the table in a CSV file: its separator, its decimal mark, and where its numbers are.
#pragma once

#include <functional>
#include <optional>

#include "formats/csv_records.hpp"
#include "formats/source.hpp"

namespace tenon::formats {

/// What the user has said about a file that could be read in two ways.
struct CsvOptions {
  std::optional<char> decimal_mark;
  /// The data starts after this many lines.
  std::optional<std::int64_t> skipped_lines;
  /// The header's names for the columns to read, in this order. Empty means all.
  Cells columns;
  /// Used if `columns` is empty: the first of these lists whose names are all in the header is
  /// read. If no list matches, all columns are read.
  std::vector<Cells> own_columns;
  /// If set, the table holds labels, of which these are expected. If empty, it holds any text.
  Classes classes;
  /// Called with the number of bytes scanned so far, while the file is being opened.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress;
};

struct CsvLayout {
  char separator = ',';
  char decimal_mark = '.';
  std::int64_t first_line = 1;
  std::vector<std::size_t> columns;  ///< The cells of a row that are read, from 0.
  std::int64_t rows = 0;
  Cells header;           ///< Empty, or a name for each cell of a row.
  bool is_named = false;  ///< The columns were chosen by their names.

  /// Of the columns, in the order in which they are read. Empty if they have none.
  Cells names() const;
};

/// Each name's position in `cells`. Empty unless every name is there exactly once.
std::vector<std::size_t> places_of(const Cells& names, const Cells& cells);

/// Reads the whole file once. It checks each row's length, and leaves its cells to the reader.
CsvLayout find_layout(const std::shared_ptr<const ByteSource>& file, const CsvOptions& options);

}  // namespace tenon::formats
