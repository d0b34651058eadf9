#include "data_files.hpp"

#include "base/text.hpp"
#include "formats/tensor_file.hpp"

namespace tenon::cli {
namespace {

Tensor reshaped(const Tensor& tensor, const Dims& shape) {
  return {tensor.type(), shape, {std::make_shared<Tensor>(tensor), tensor.data()}};
}

/// The shape that gives `info` exactly `count` values.
Dims shape_holding(std::int64_t count, const TensorInfo& info) {
  if (!info.shape) fail_input("the model gives it no shape; use .npy or .pb");
  Dims shape;
  std::vector<std::size_t> free_axes;
  for (const Dimension& dimension : *info.shape) {
    if (!dimension.size) free_axes.push_back(shape.size());
    shape.push_back(dimension.size.value_or(1));
  }
  if (free_axes.size() > 1) {
    fail_input("a raw file cannot give all sizes of {}; fix some with --dim, or use .npy or .pb",
               info);
  }
  const std::int64_t sample = element_count(shape);
  if (count == sample) return shape;
  if (free_axes.empty()) fail_input("the file has {} values, but {} takes {}", count, info, sample);
  if (sample == 0 || count % sample != 0) {
    fail_input("the file has {} values, but {} takes a multiple of {}", count, info, sample);
  }
  shape[free_axes[0]] = count / sample;
  return shape;
}

/// The port with the longest name that starts `argument` as "NAME=". A name may hold "=" itself.
std::optional<std::size_t> port_named_in(const std::string& argument,
                                         const std::vector<TensorInfo>& ports) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!argument.starts_with(ports[i].name + "=")) continue;
    if (!best || ports[i].name.size() > ports[*best].name.size()) best = i;
  }
  return best;
}

}  // namespace

Assignments assign(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& ports,
                   const char* role, const char* flag) {
  std::vector<std::string> names;
  for (const TensorInfo& port : ports) names.push_back(in_quotes(port.name));
  Assignments values(ports.size());
  for (const std::string& argument : arguments) {
    const std::optional<std::size_t> named = port_named_in(argument, ports);
    // A file whose own name holds "=" is told from NAME=FILE by existing, or by a "/" before it.
    const std::size_t sign = argument.find('=');
    std::error_code ignored;
    if (!named && sign < argument.find('/') && !std::filesystem::exists(argument, ignored)) {
      fail_input("the model has no {0} {1}; its {0}s are {2}", role,
                 in_quotes(argument.substr(0, sign)), joined(names));
    }
    if (!named && ports.size() != 1) {
      fail_input("the model has {} {}s ({}); say which is meant with {} NAME={}", ports.size(),
                 role, joined(names), flag, printable(argument));
    }
    const std::size_t index = named.value_or(0);
    if (values[index]) fail_input("{} {} is given twice", role, names[index]);
    values[index] = argument.substr(named ? ports[index].name.size() + 1 : 0);
  }
  return values;
}

Tensor read_input(const std::string& path, const TensorInfo& info) {
  const formats::TensorFile file = formats::read_tensor(path);
  if (file.has_shape) return file.tensor;
  try {
    if (info.type != ElementType::float32) fail_input("it is {}; use .npy or .pb", info.type);
    return reshaped(file.tensor, shape_holding(file.tensor.size(), info));
  } catch (const Error& error) {
    throw error.at(formatted("{}: input {}", printable(path), in_quotes(info.name)));
  }
}

Tensor read_expected(const std::string& path, const Tensor& result) {
  const formats::TensorFile file = formats::read_tensor(path);
  const bool fits = !file.has_shape && file.tensor.size() == result.size();
  return fits ? reshaped(file.tensor, result.shape()) : file.tensor;
}

}  // namespace tenon::cli
