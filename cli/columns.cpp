#include "columns.hpp"

#include "base/text.hpp"
#include "formats/csv.hpp"
#include "tensor/strided.hpp"

namespace tenon::cli {
namespace {

using formats::Cells;

// Far more than a real header has. It keeps a huge declared shape from generating as many names.
constexpr std::int64_t most_columns = 1 << 20;

std::optional<Dims> row_shape(const Port& port) {
  if (!port.info.shape) return std::nullopt;
  Dims row;
  for (std::size_t axis = 0; axis < port.info.shape->size(); ++axis) {
    if (axis == port.row_axis) continue;
    const std::optional<std::int64_t> size = (*port.info.shape)[axis].size;
    if (!size) return std::nullopt;
    row.push_back(*size);
  }
  return row;
}

}  // namespace

std::vector<Cells> own_columns(const Port& port, bool is_only_port) {
  const std::optional<Dims> row = row_shape(port);
  if (!row || element_count(*row) == 0 || element_count(*row) > most_columns) return {};
  const std::string& name = port.info.name;
  const std::int64_t length =
      port.info.shape->size() == 1 ? port.info.shape->front().size.value_or(1) : 1;
  if (length > 1 && length <= most_columns) {
    // A vector may be a row ("x[0]", "x[1]") or a column ("x"). If it is the only port, a header
    // such as "x,y,z" names the elements of a row, so "x" must not select a column.
    std::vector<Cells> ways{formats::column_names(name, {length})};
    if (!is_only_port) ways.push_back({name});
    return ways;
  }
  if (element_count(*row) == 1) return {{name}, {name + "[0]"}};
  return {formats::column_names(name, *row)};
}

std::vector<Cells> share_columns(Cells columns, const std::vector<Port>& ports) {
  const std::string listed = printable(joined(columns));
  std::vector<Cells> shares(ports.size());
  const auto is_listed = [&](const std::string& name) {
    return std::ranges::count(columns, name) > 0;
  };
  for (std::size_t i = 0; i < ports.size(); ++i) {
    for (const Cells& names : own_columns(ports[i], false)) {
      if (shares[i].empty() && std::ranges::all_of(names, is_listed)) shares[i] = names;
    }
    for (const std::string& name : shares[i]) columns.erase(std::ranges::find(columns, name));
  }
  auto next = columns.begin();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!shares[i].empty()) continue;
    const std::optional<Dims> row = row_shape(ports[i]);
    if (!row || element_count(*row) > columns.end() - next) {
      fail_input(
          "--columns {} leaves too few for input {} ({}); where inputs share a file, list the "
          "columns of each in turn",
          listed, in_quotes(ports[i].info.name), ports[i].info);
    }
    shares[i].assign(next, next + element_count(*row));
    next += element_count(*row);
  }
  if (next != columns.end())
    fail_input("--columns {}: no input takes {}", listed, in_quotes(*next));
  return shares;
}

}  // namespace tenon::cli
