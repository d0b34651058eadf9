#include "formats/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "formats/csv_numbers.hpp"
#include "formats/csv_rows.hpp"

namespace tenon::formats {
namespace {

using File = std::shared_ptr<const ByteSource>;

// The separator is chosen from this many records, which leaves room for a long title.
constexpr int sampled_records = 200;
constexpr std::uint64_t sampled_bytes = 1U << 22U;

Cells cells_at(const std::vector<std::size_t>& places, const Cells& cells) {
  Cells chosen;
  for (const std::size_t place : places) chosen.push_back(place < cells.size() ? cells[place] : "");
  return chosen;
}

/// How many of the first records a separator cuts into several cells, with numbers among them.
int score(const File& file, char separator, const CsvOptions& options, bool may_have_text) {
  Records records(file, separator);
  records.skip_lines(options.skipped_lines.value_or(0));
  Record record;
  int tables = 0;
  try {
    for (int i = 0; i < sampled_records && records.offset() < sampled_bytes; ++i) {
      if (!records.next(record)) break;
      const auto numbers =
          std::ranges::count_if(record.cells, [](const auto& cell) { return is_number(cell); });
      if (record.cells.size() > 1 && numbers > 0 && (is_data(record.cells) || may_have_text))
        ++tables;
      // A title such as "Station 7" must not make a file of one column look space-separated.
      if (separator == ' ' && record.cells.size() == 1 && numbers == 1) --tables;
    }
  } catch (const LineError&) {
    // Quotes pair up differently for each separator. The chosen one reports its own fault.
  }
  return tables;
}

char find_separator(const File& file, const CsvOptions& options, bool may_have_text) {
  // "1,5;2,5" looks like a table to a comma too, so the rarer characters come first.
  char best = 0;
  int best_score = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    if (separator == options.decimal_mark) continue;
    const int tables = score(file, separator, options, may_have_text);
    if (tables <= best_score) continue;
    best = separator;
    best_score = tables;
  }
  return best != 0 ? best : options.decimal_mark == ',' ? ';' : ',';
}

/// Decides from the cells whether "1,234" and "1.234" are above a thousand.
class DecimalMark {
 public:
  explicit DecimalMark(char separator) : separator_(separator) {}

  void observe(const std::string& cell, std::int64_t line) {
    if (mark_ || cell.find_first_of(".,") == std::string::npos) return;
    const bool has_point = is_number(cell, '.');
    if (has_point != is_number(cell, ',')) mark_ = has_point ? '.' : ',';
    // Those who write decimal commas separate their cells with semicolons or tabs.
    const bool is_doubtful =
        separator_ == ';' || separator_ == '\t' || cell.find(',') != std::string::npos;
    if (has_point && is_doubtful && !doubt_) doubt_ = {line, cell};
  }

  char decide() const {
    if (mark_ || !doubt_) return mark_.value_or('.');
    throw LineError(doubt_->first,
                    formatted("{} may have a decimal mark or a thousands separator, and no other "
                              "cell says which; give --decimal point or --decimal comma",
                              in_quotes(doubt_->second)));
  }

 private:
  char separator_;
  std::optional<char> mark_;
  std::optional<std::pair<std::int64_t, std::string>> doubt_;
};

[[noreturn]] void fail_without_data(const Record& last) {
  if (last.cells.empty()) fail_input("the file is empty");
  throw LineError(last.line,
                  formatted("the file ends with no row of numbers; this one starts with {}",
                            in_quotes(last.cells[0].substr(0, 40))));
}

Record first_row_of_numbers(Records records, const CsvOptions& options) {
  Record above;
  for (Record row; records.next(row);) {
    if (row.cells.empty()) continue;
    if (options.skipped_lines) {
      if (row.line > *options.skipped_lines) return row;
    } else if (!counts_from_zero(row.cells)) {
      if (is_data(row.cells)) return row;
    } else if (!row.cells[0].empty()) {
      throw LineError(row.line, formatted("this row counts from 0, so it may be data or a header "
                                          "of column numbers; give --skip-lines {} if it is data, "
                                          "or --skip-lines {} if it is a header",
                                          row.line - 1, row.line));
    }
    above = row;
  }
  fail_without_data(above);
}

/// Finds a table that is all numbers.
CsvLayout place_table(const File& file, const CsvOptions& options) {
  CsvLayout layout{.separator = find_separator(file, options, false)};
  Records records(file, layout.separator);
  const Record numbers = first_row_of_numbers(records, options);
  Heading heading(numbers.cells.size());
  Record row;
  while (records.next(row) && row.line <= options.skipped_lines.value_or(numbers.line - 1)) {
    heading.observe(row);
  }
  layout.first_line = options.skipped_lines ? row.line : heading.first_sample().value_or(row.line);
  layout.header = heading.names();
  std::size_t first = empty_at_start(numbers.cells);
  // pandas and R leave the column of row labels without a name.
  if (!layout.header.empty()) first = std::min(empty_at_start(layout.header), first + 1);
  for (std::size_t i = first; i < numbers.cells.size(); ++i) layout.columns.push_back(i);
  return layout;
}

/// The line of the first sample below the header, which `records` has just passed.
std::int64_t find_first_sample(Records records, const Record& header, const CsvLayout& layout,
                               const CsvOptions& options) {
  std::optional<std::int64_t> first;
  for (Record row; records.next(row);) {
    const Cells chosen = cells_at(layout.columns, row.cells);
    if (options.skipped_lines ? row.line > *options.skipped_lines : is_data(chosen)) {
      return first.value_or(row.line);
    }
    const bool is_sample = !options.skipped_lines && is_missing_sample(chosen);
    first = is_sample ? std::optional(first.value_or(row.line)) : std::nullopt;
  }
  if (first) return *first;
  fail_without_data(header);
}

/// NumPy writes its header as a comment. Any other comment has no bearing on the table.
bool heads_table(const Record& comment, Records below) {
  Record row;
  return below.next_or_comment(row) && !row.is_comment && is_data(row.cells) &&
         row.cells.size() <= comment.cells.size();
}

/// Finds the columns that a header names, beside which there may be anything. The names that a user
/// gave are looked for in the whole file, and a tensor's own only above the data.
std::optional<CsvLayout> place_columns(const File& file, const Cells& names,
                                       const CsvOptions& options) {
  const bool are_given = !options.columns.empty();
  CsvLayout layout{.separator = find_separator(file, options, true), .is_named = true};
  Records records(file, layout.separator);
  for (Record row; records.next_or_comment(row);) {
    if (!row.cells.empty() && row.cells[0].starts_with('#') &&
        std::ranges::count(names, row.cells[0].substr(1)) > 0) {
      row.cells[0].erase(0, 1);
    }
    layout.columns = places_of(names, row.cells);
    const bool has_number =
        std::ranges::any_of(row.cells, [](const auto& cell) { return is_number(cell); });
    if (!layout.columns.empty() && (are_given || !has_number) &&
        (!row.is_comment || heads_table(row, records))) {
      layout.header = row.cells;
      layout.first_line = find_first_sample(records, row, layout, options);
      return layout;
    }
    const bool is_past_heading = options.skipped_lines ? row.line >= *options.skipped_lines
                                                       : !row.is_comment && is_data(row.cells);
    if (!are_given && is_past_heading) break;
  }
  return std::nullopt;
}

CsvLayout place(const File& file, const CsvOptions& options) {
  if (!options.columns.empty()) {
    if (auto layout = place_columns(file, options.columns, options)) return std::move(*layout);
    fail_input("no line names each of the columns {} once", printable(joined(options.columns)));
  }
  for (const Cells& names : options.own_columns) {
    if (auto layout = place_columns(file, names, options)) return std::move(*layout);
  }
  return place_table(file, options);
}

void check_named_row(const Record& row, const CsvLayout& layout) {
  // An unquoted separator in a cell of text would shift the numbers after it, and so would a
  // missing cell between blanks.
  const std::size_t length = layout.header.size();
  if (row.cells.size() == length || (row.cells.size() < length && layout.separator != ' ')) return;
  throw LineError(row.line, formatted("this row ends at column {}, but the header at column {}{}",
                                      row.cells.size(), length,
                                      length == 1 && layout.separator == ','
                                          ? "; if its comma is a decimal mark, give --decimal comma"
                                          : ""));
}

void check_row(const Record& row, const CsvLayout& layout) {
  const std::size_t length = layout.columns.back() + 1;
  if (row.cells.size() != length && layout.rows == 0) {
    throw LineError(row.line, formatted("this row ends at column {}, but the table at column {}; "
                                        "if it is above the data, give --skip-lines",
                                        row.cells.size(), length));
  }
  if (row.cells.size() != length) {
    throw LineError(row.line,
                    formatted("this row ends at column {}, but the first row of data, on line {}, "
                              "ends at column {}{}",
                              row.cells.size(), layout.first_line, length,
                              layout.rows > 1 ? "" : "; if that is a title, give --skip-lines"));
  }
  if (layout.header.empty() && empty_at_start(row.cells) < layout.columns[0]) {
    throw LineError(layout.first_line, formatted("column {} is empty, but on line {} it is not",
                                                 empty_at_start(row.cells) + 1, row.line));
  }
}

}  // namespace

std::vector<std::size_t> places_of(const Cells& names, const Cells& cells) {
  std::multimap<std::string_view, std::size_t> all;
  for (std::size_t i = 0; i < cells.size(); ++i) all.emplace(cells[i], i);
  std::vector<std::size_t> places;
  for (const std::string& name : names) {
    if (all.count(name) != 1) return {};
    places.push_back(all.find(name)->second);
  }
  return places;
}

Cells CsvLayout::names() const {
  return header.empty() || counts_from_zero(header) ? Cells() : cells_at(columns, header);
}

CsvLayout find_layout(const File& file, const CsvOptions& options) {
  CsvLayout layout = place(file, options);
  Records records(file, layout.separator);
  records.skip_lines(layout.first_line - 1);
  DecimalMark mark(layout.separator);
  std::uint64_t reported = records.offset();
  // Spreadsheets write empty rows after the last sample. Any other may be a sample.
  std::optional<std::int64_t> empty_line;
  for (Record row; records.next(row);) {
    if (row.cells.empty()) {
      empty_line = empty_line.value_or(row.line);
      continue;
    }
    if (empty_line) {
      throw LineError(*empty_line,
                      "this row is empty; write nan for each missing value, or remove the row if "
                      "it is no sample");
    }
    (layout.is_named ? check_named_row : check_row)(row, layout);
    for (const std::size_t i : layout.columns) {
      if (i < row.cells.size()) mark.observe(row.cells[i], row.line);
    }
    ++layout.rows;
    if (options.on_progress && std::exchange(reported, records.offset()) != records.offset()) {
      options.on_progress(static_cast<std::int64_t>(reported),
                          static_cast<std::int64_t>(file->size()));
    }
  }
  if (layout.rows == 0) throw LineError(layout.first_line, "the table has only empty rows");
  layout.decimal_mark = options.decimal_mark ? *options.decimal_mark : mark.decide();
  return layout;
}

}  // namespace tenon::formats
