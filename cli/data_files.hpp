// Matches the files on a command line to a model's inputs and outputs.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command.hpp"

namespace tenon::cli {

/// For each of a model's inputs or outputs, the value that was given for it, if any.
using Assignments = std::vector<std::optional<std::string>>;

struct PortFiles {
  Assignments paths;
  /// The file that was given with no name.
  std::optional<std::string> bare;
  /// The ports that share the `bare` file, and so must find their columns or arrays in it by name.
  std::set<std::size_t> named_parts;
  bool has_several_ports = false;
};

/// Each argument is NAME=FILE, or a bare FILE. A bare file serves the only port left without a file
/// or, if its format can hold several tensors, every such port. `role` is "input" or "output", and
/// `flag` is where the arguments came from. The `optional` ports come after the others, and take
/// only NAME=FILE.
PortFiles assign(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& required,
                 const char* role, const char* flag, const std::vector<TensorInfo>& optional = {});

bool is_same_file(const std::string& a, const std::string& b);

/// Throws if a target is a source, or another target.
void protect_files(Assignments sources, const Assignments& targets, const char* flag);

}  // namespace tenon::cli
