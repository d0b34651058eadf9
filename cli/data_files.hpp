// Matches the files on a command line to a model's inputs and outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.hpp"

namespace tenon::cli {

/// For each of a model's inputs or outputs, the value that was given for it, if any.
using Assignments = std::vector<std::optional<std::string>>;

struct PortFiles {
  Assignments paths;
  /// A file that was given with no name, and serves several ports.
  std::optional<std::string> common;

  /// Whether only its name can tell which part of the file is the port's.
  bool needs_name(std::size_t port) const { return common && paths[port] == common; }
};

/// Each argument is NAME=FILE, or a bare FILE. That is for the only port or, if it can hold several
/// tensors, for each that has no other. `role` is "input" or "output", and `flag` is where the
/// arguments came from.
PortFiles assign(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& ports,
                 const char* role, const char* flag);

bool is_same_file(const std::string& a, const std::string& b);

/// Throws if a target is a source, or another target.
void protect_files(Assignments sources, const Assignments& targets, const char* flag);

}  // namespace tenon::cli
