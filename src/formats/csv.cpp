#include "formats/csv.hpp"

#include <cmath>

#include "base/text.hpp"
#include "formats/csv_numbers.hpp"
#include "tensor/strided.hpp"

namespace tenon::formats {
namespace {

class Table final : public Source {
 public:
  Table(std::shared_ptr<const ByteSource> file, CsvLayout layout, ElementType type)
      : file_(std::move(file)), layout_(std::move(layout)), records_(from_first_row()) {
    contents = {type, {layout_.rows, std::ssize(layout_.columns)}};
  }

  Tensor read(const Rows& rows) override {
    if (rows.first < next_row_) {
      records_ = from_first_row();
      next_row_ = 0;
    }
    for (; next_row_ < rows.first; ++next_row_) records_.next(record_);
    const int64_t columns = contents.shape[1];
    Tensor part(contents.type, {rows.count, columns});
    std::vector<Scalar> values(columns);
    for (int64_t row = 0; row < rows.count; ++row) {
      records_.next(record_);
      ++next_row_;
      for (int64_t i = 0; i < columns; ++i) values[i] = parse(layout_.columns[i]);
      store(part.type(), part.data(), row * columns, 1, columns, values.data());
    }
    return part;
  }

 private:
  Records from_first_row() const {
    Records records(file_, layout_.separator);
    records.skip_lines(layout_.first_line - 1);
    return records;
  }

  Scalar parse(size_t column) const {
    const std::string_view cell =
        column < record_.cells.size() ? std::string_view(record_.cells[column]) : "";
    if (const auto value = parse_number(cell, layout_.decimal_mark, contents.type)) return *value;
    const bool has_name = !layout_.header.empty() && !layout_.header[column].empty();
    throw LineError(record_.line,
                    formatted("column {}{} {}", column + 1,
                              has_name ? formatted(" ({})", in_quotes(layout_.header[column])) : "",
                              fault_of(cell)));
  }

  std::string fault_of(std::string_view cell) const {
    if (cell.empty()) return "is empty; write nan for a missing value";
    const std::string holds = "holds " + in_quotes(cell.substr(0, 40));
    if (is_number(cell, layout_.decimal_mark)) {
      return formatted("{}, which {} cannot hold", holds, contents.type);
    }
    if (!is_number(cell)) {
      const bool is_first = record_.line == layout_.first_line;
      return holds + ", which is not a number" +
             (is_first ? "; if this line is above the data, give --skip-lines" : "");
    }
    return formatted("{}, but this file's decimal mark is a {}", holds,
                     layout_.decimal_mark == '.' ? "point" : "comma");
  }

  std::shared_ptr<const ByteSource> file_;
  CsvLayout layout_;
  Records records_;
  Record record_;
  int64_t next_row_ = 0;
};

/// Prevents formula injection: a cell such as =A1 gets a leading apostrophe, which makes a
/// spreadsheet show it as text. So does the text after each semicolon, where a spreadsheet that
/// separates by semicolons starts a new cell.
std::string escape_formula(const std::string& text) {
  std::string cell;
  for (const char letter : text) {
    const bool is_control = static_cast<unsigned char>(letter) < ' ';
    const bool is_active = std::string_view("=+-@#\" ").find(letter) != std::string_view::npos;
    if ((cell.empty() || cell.back() == ';') && (is_active || is_control)) cell += '\'';
    if (letter == '"') cell += '"';
    cell += is_control ? ' ' : letter;
  }
  return cell;
}

std::string name_cell(const std::string& name) {
  const std::string cell = escape_formula(looks_like_data(name) ? "'" + name : name);
  return cell.find_first_of(",;|\" ") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace

std::unique_ptr<Source> open_csv(std::shared_ptr<const ByteSource> file, CsvLayout layout,
                                 ElementType type) {
  return std::make_unique<Table>(std::move(file), std::move(layout), type);
}

Cells column_names(const std::string& name, const Dims& row_shape) {
  Cells names(element_count(row_shape), name);
  for (int64_t column = 0; names.size() > 1 && column < std::ssize(names); ++column) {
    for (const int64_t index : index_at(row_shape, column))
      names[column] += formatted("[{}]", index);
  }
  return names;
}

std::string label_cell(const std::string& label) {
  // A signed number is no formula.
  const bool is_plain =
      label.find_first_not_of("-0123456789.") == std::string::npos && is_number(label);
  return '"' + (is_plain ? label : escape_formula(label)) + '"';
}

std::string csv_header(std::span<const Batched> tensors, char separator) {
  const Batched& first = tensors[0];
  Cells cells;
  for (const auto& [whole, axis] : tensors) {
    if (row_count(whole.shape, axis) != row_count(first.whole.shape, first.axis)) {
      fail_input("{} is {} and {} is {}, so their rows make no one table; use .npz, or NAME=FILE",
                 in_quotes(first.whole.name), first.whole.shape, in_quotes(whole.name),
                 whole.shape);
    }
    std::ranges::transform(column_names(whole.name, without_axis(whole.shape, axis)),
                           std::back_inserter(cells), name_cell);
  }
  return (separator == ' ' ? "# " : "") + joined(cells, {&separator, 1}) + '\n';
}

std::string csv_lines(std::span<const Batched> tensors, std::span<const Tensor> parts,
                      char separator) {
  std::string text;
  for (int64_t row = 0, rows = row_count(parts[0].shape(), tensors[0].axis); row < rows; ++row) {
    for (size_t i = 0; i < parts.size(); ++i) {
      const TensorView& part = parts[i].view();
      const size_t axis = tensors[i].axis;
      const Dims strides = without_axis(part.strides, axis);
      for_each_index<1>(without_axis(part.shape, axis), {&strides}, [&](const auto& offsets) {
        const Scalar value = load(part, row * part.strides[axis] + offsets[0]);
        if (const Classes& classes = tensors[i].whole.classes) {
          text += label_cell(classes->at(value.integer()));
        } else {
          append_number(text, value, part.type);
        }
        text += separator;
      });
    }
    if (text.empty()) break;
    text.back() = '\n';
  }
  return text;
}

void append_number(std::string& text, Scalar value, ElementType type) {
  if (!is_float(type)) {
    text += is_signed(type) ? std::to_string(value.integer())
                            : std::to_string(static_cast<uint64_t>(value.integer()));
  } else if (std::isnan(value.real())) {
    text += "nan";
  } else if (type == ElementType::float64) {
    append_shortest(text, value.real());
  } else {
    append_shortest(text, static_cast<float>(value.real()));
  }
}

}  // namespace tenon::formats
