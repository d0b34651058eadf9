// Opens the files of a model's inputs and of its expected outputs.
#pragma once

#include "columns.hpp"
#include "data_files.hpp"
#include "formats/tensor_file.hpp"

namespace tenon::cli {

struct FileOptions {
  std::optional<std::string> decimal;
  std::optional<std::int64_t> skipped_lines;
  std::optional<std::string> columns;
  bool shows_progress = false;

  /// --decimal, --skip-lines and --columns.
  void declare(Arguments& arguments);
};

/// Throws if the model has an input or an output that no data file holds, such as a sequence.
void require_file_types(const Engine& engine, const std::string& model, bool takes_strings);

/// The inputs of an Engine and then its optional ones, with the axes of their samples.
std::vector<Port> input_ports(const Engine& engine);

struct InputFile {
  std::size_t port;
  TensorInfo info;
  formats::TensorReader reader;
  /// The input takes one sample, and the file has several along axis 0.
  bool has_many = false;
};

/// The file of `ports[input]`, with that input's type and shape. Throws if the file does not fit.
/// Several samples fit an input that takes one only with `allows_many`.
InputFile open_input(const PortFiles& files, const std::vector<Port>& ports, std::size_t input,
                     const FileOptions& options, bool allows_many);

/// Whether the file also has an array or columns with the name of the input `other`.
bool also_names(const InputFile& file, const Port& other);

/// Opens an expected output. The file takes the shape of `result` if it can, and keeps its type.
formats::TensorReader open_expected(const PortFiles& files, std::size_t output,
                                    const formats::Batched& result, const FileOptions& options);

}  // namespace tenon::cli
