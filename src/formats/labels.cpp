#include "formats/labels.hpp"

#include "base/text.hpp"
#include "formats/array.hpp"
#include "formats/csv.hpp"

namespace tenon::formats {
namespace {

/// Leaves `layout.columns` empty unless the first line names them.
CsvLayout find_named_columns(const Bytes& text, char separator, const CsvOptions& options) {
  for (const char candidate : {separator, ',', ';', '\t'}) {
    Record first;
    Records(text, candidate).next_or_comment(first);
    for (const Cells& names : options.own_columns) {
      const std::vector<std::size_t> places = places_of(names, first.cells);
      if (places.empty()) continue;
      return {.separator = candidate,
              .first_line = first.line + 1,
              .columns = places,
              .header = first.cells,
              .is_named = true};
    }
  }
  return {.separator = separator};
}

}  // namespace

void Labels::add(const std::string& label) {
  const auto [place, is_new] = known_.try_emplace(label, std::ssize(classes_));
  if (is_new) classes_.push_back(label);
  positions_.append(reinterpret_cast<const char*>(&place->second), sizeof place->second);
}

std::unique_ptr<Source> Labels::source(const Dims& shape, bool is_column_major) const {
  return open_array(
      own_bytes(positions_),
      {ElementType::int64, shape, "", std::make_shared<std::vector<std::string>>(classes_)},
      {.is_column_major = is_column_major});
}

std::unique_ptr<Source> open_label_table(const Bytes& text, char separator,
                                         const CsvOptions& options, CsvLayout& layout) {
  // Maps a cell to its class. Writing may escape a label, so the escaped form is a key too.
  std::map<std::string, std::string> classes;
  for (const std::string& label : *options.classes) {
    Record written;
    Records(own_bytes(label_cell(label)), ',').next(written);
    classes[written.cells.empty() ? "" : written.cells[0]] = label;
  }
  for (const std::string& label : *options.classes) classes[label] = label;
  const auto is_class = [&](const std::string& cell) { return classes.contains(cell); };

  layout = find_named_columns(text, separator, options);
  Records records(text, layout.separator);
  records.skip_lines(layout.first_line - 1);
  Labels labels;
  for (Record row; records.next(row);) {
    if (layout.columns.empty()) {
      for (std::size_t i = 0; i < row.cells.size(); ++i) layout.columns.push_back(i);
      layout.header = row.cells;
      if (std::ranges::none_of(row.cells, is_class)) continue;
    }
    if (row.cells.size() > layout.header.size()) {
      throw LineError(row.line, formatted("this row ends at column {}, but the first at column {}",
                                          row.cells.size(), layout.header.size()));
    }
    row.cells.resize(layout.header.size());
    for (const std::size_t i : layout.columns) {
      labels.add(is_class(row.cells[i]) ? classes[row.cells[i]] : row.cells[i]);
    }
    ++layout.rows;
  }
  return labels.source({layout.rows, std::ssize(layout.columns)});
}

std::unique_ptr<Source> open_text_columns(const Bytes& text, char separator, CsvOptions options,
                                          CsvLayout& layout, Cells& names) {
  if (!options.columns.empty()) options.own_columns = {options.columns};
  layout = find_named_columns(text, separator, options);
  if (layout.columns.empty()) {
    fail_input(
        "a table of text needs a header that names its columns{}; or choose them with --columns",
        options.own_columns.empty()
            ? ""
            : formatted(", as {}", in_quotes(joined(options.own_columns[0], ","))));
  }
  names = layout.header;
  Records records(text, layout.separator, Records::Cutting::verbatim);
  records.skip_lines(layout.first_line - 1);
  Labels labels;
  for (Record row; records.next(row); ++layout.rows) {
    if (row.cells.size() > names.size()) {
      throw LineError(row.line, formatted("this row ends at column {}, but the header at column "
                                          "{}; put quotes around text that has the separator in it",
                                          row.cells.size(), names.size()));
    }
    row.cells.resize(names.size());
    for (const std::size_t i : layout.columns) labels.add(row.cells[i]);
  }
  return labels.source({layout.rows, std::ssize(layout.columns)});
}

}  // namespace tenon::formats
