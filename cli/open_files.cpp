#include "open_files.hpp"

#include "base/split.hpp"
#include "base/text.hpp"
#include "file_shapes.hpp"
#include "terminal.hpp"

namespace tenon::cli {
namespace {

using formats::Format;
using formats::TensorReader;

bool is_table(const std::string& path) {
  return formats::holds_several(path) && formats::format_of(path) == Format::csv;
}

/// Throws if a shared table has no columns with the port's name, or if a table has too many: "x[3]"
/// beside "x[0]" to "x[2]" is an error for an input of three features, and is not ignored.
void check_names(const formats::CsvLayout& table, const Port& port, const formats::CsvOptions& csv,
                 bool needs_name) {
  if (!csv.columns.empty()) return;
  if (!table.is_named && needs_name) {
    fail_input(
        "the file serves several tensors, but its header has no column{}; give this one its own "
        "file, as NAME=FILE",
        csv.own_columns.empty() ? "s for " + to_string(port.info)
        : csv.own_columns[0].size() == 1
            ? " " + in_quotes(csv.own_columns[0][0])
            : formatted("s {} to {}", in_quotes(csv.own_columns[0].front()),
                        in_quotes(csv.own_columns[0].back())));
  }
  const auto named = std::ranges::count_if(
      table.header, [&](const auto& cell) { return cell.starts_with(port.info.name + "["); });
  if (table.is_named && named > std::ssize(table.columns)) {
    fail_input("the header has {} columns of this name, but {} takes {}", named, port.info,
               table.columns.size());
  }
}

std::string place_of(const TensorReader& file, const char* role, const Port& port) {
  return formatted("{}: {} {}", file.place(), role, in_quotes(port.info.name));
}

TensorReader open(const PortFiles& files, std::size_t index, const char* role, const Port& port,
                  const FileOptions& options, const formats::Cells& columns = {}) {
  const std::string& path = *files.paths[index];
  const bool needs_name = files.named_parts.contains(index);
  Progress progress("reading", options.shows_progress);
  formats::CsvOptions csv{.skipped_lines = options.skipped_lines, .columns = columns};
  if (options.decimal) csv.decimal_mark = *options.decimal == "comma" ? ',' : '.';
  if (is_table(path)) csv.own_columns = own_columns(port, !files.has_several_ports);
  if (port.info.type == ElementType::text)
    csv.classes = std::make_shared<formats::Cells>(port.info.classes);
  csv.on_progress = [&](std::int64_t done, std::int64_t total) { progress.show(done, total); };
  const ElementType type = port.info.type;
  TensorReader file(path, type == ElementType::undefined ? ElementType::float32 : type, csv,
                    {port.info.name, needs_name});
  if (is_table(path)) {
    formats::about(place_of(file, role, port),
                   [&] { check_names(file.layout(), port, csv, needs_name); });
  }
  return file;
}

/// Those of --columns that are for this input.
formats::Cells given_columns(const PortFiles& files, const std::vector<Port>& ports,
                             std::size_t input, const FileOptions& options) {
  if (!options.columns || !is_table(*files.paths[input])) return {};
  formats::Cells columns = split(*options.columns, ',');
  std::vector<Port> sharers;
  std::size_t place = 0;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (i == input) place = sharers.size();
    if (files.paths[i] && is_same_file(*files.paths[i], *files.paths[input]))
      sharers.push_back(ports[i]);
  }
  return sharers.size() == 1 ? columns : share_columns(columns, sharers)[place];
}

}  // namespace

void FileOptions::declare(Arguments& arguments) {
  arguments.choice("--decimal", decimal, {"point", "comma"},
                   "The decimal mark of CSV files, where they leave it in doubt");
  arguments.optional("--skip-lines", skipped_lines,
                     "The lines above the data of CSV inputs, where they leave it in doubt");
  arguments.optional("--columns", columns, "A,B,C: the columns of CSV inputs to read, by name");
}

void require_file_types(const Engine& engine, const std::string& model, bool takes_strings) {
  for (const auto* ports : {&engine.inputs(), &engine.outputs()}) {
    for (const TensorInfo& port : *ports) {
      const bool is_strings = port.type == ElementType::text &&
                              port.container == Container::tensor && !port.is_optional;
      if (!port.needs_values() || (takes_strings && is_strings)) continue;
      fail_unsupported("{}: {} is {}, which is unsupported in this subcommand; use Python or C++",
                       printable(model), in_quotes(port.name), port);
    }
  }
}

std::vector<Port> input_ports(const Engine& engine) {
  const std::optional<SampleAxes> axes = engine.plan().samples;
  std::vector<Port> ports;
  for (const TensorInfo& info : engine.inputs()) {
    ports.push_back({info, axes ? axes->inputs[ports.size()] : 0});
  }
  for (const TensorInfo& info : engine.optional_inputs()) ports.push_back({info});
  return ports;
}

InputFile open_input(const PortFiles& files, const std::vector<Port>& ports, std::size_t input,
                     const FileOptions& options, bool allows_many) {
  const auto& [info, row_axis] = ports[input];
  InputFile file{input, info,
                 open(files, input, "input", ports[input], options,
                      given_columns(files, ports, input, options))};
  try {
    if (file.reader.format() == Format::raw && info.type != ElementType::float32) {
      fail_input("it is {}; use .npy or .pb", info.type);
    }
    const bool has_strings = file.reader.type() == ElementType::text;
    if (has_strings != (info.type == ElementType::text))
      fail_input(has_strings ? "the file holds strings, not numbers"
                             : "the file holds numbers, not strings");
    if (!fit(file.reader, info, row_axis)) {
      file.has_many = allows_many && fit_many(file.reader, info);
      if (!file.has_many) refuse_shape(file.reader, info, row_axis);
    }
    if (info.type != ElementType::undefined) file.reader.convert_to(info.type);
  } catch (const Error& error) {
    throw error.at(place_of(file.reader, "input", ports[input]));
  }
  return file;
}

bool also_names(const InputFile& file, const Port& other) {
  const TensorReader& reader = file.reader;
  if (reader.format() == Format::npz)
    return std::ranges::count(reader.names(), other.info.name) > 0;
  const auto is_there = [&](const formats::Cells& names) {
    return !formats::places_of(names, reader.names()).empty();
  };
  return reader.layout().is_named && std::ranges::any_of(own_columns(other, false), is_there);
}

TensorReader open_expected(const PortFiles& files, std::size_t output,
                           const formats::Batched& result, const FileOptions& options) {
  Port port{{result.whole.name, result.whole.shown_type(), std::vector<Dimension>()}, result.axis};
  if (result.whole.classes) port.info.classes = *result.whole.classes;
  for (const std::int64_t size : result.whole.shape) port.info.shape->push_back({size});
  // The columns' names must not depend on the number of samples.
  Port batch = port;
  if (!result.whole.shape.empty()) (*batch.info.shape)[result.axis].size.reset();
  TensorReader file = open(files, output, "output", batch,
                           {.decimal = options.decimal, .shows_progress = options.shows_progress});
  fit(file, port.info, port.row_axis);
  return file;
}

}  // namespace tenon::cli
