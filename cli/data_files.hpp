// Matches the files on a command line to a model's inputs and outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

/// For each of a model's inputs or outputs, the value that was given for it, if any.
using Assignments = std::vector<std::optional<std::string>>;

/// Each argument is NAME=VALUE, or a bare VALUE where there is only one port. `role` is "input" or
/// "output", and `flag` is where the arguments came from.
Assignments assign(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& ports,
                   const char* role, const char* flag);

/// A raw file takes the declared shape, and the batch from its own size.
Tensor read_input(const std::string& path, const TensorInfo& info);

/// A raw file takes the shape of `result`, if it has as many values.
Tensor read_expected(const std::string& path, const Tensor& result);

}  // namespace tenon::cli
