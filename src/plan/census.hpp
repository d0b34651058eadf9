// The census: the list of kernels that a back end can launch. Each back end makes its census from
// the table that it launches from, so no launch is missing from it.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/embedded_file.hpp"

namespace tenon::plan {

/// A kernel, with all the variants of it that are compiled or printed for models.
struct KernelFamily {
  std::string name;
  std::string summary;
  std::vector<std::string> parameters;  ///< What its variants differ in.
};

/// In the order of the names.
using Census = std::vector<KernelFamily>;

/// The names of the families that a model launches.
using Launched = std::set<std::string>;

/// For a back end whose kernels are source files: one family for each NAME`extension`. The comment
/// that opens the file gives the rest. Its first sentence is the summary, and a sentence such as
/// "Settings: rows, depth (a remark)." lists the parameters.
Census census_of_files(std::span<const EmbeddedFile> files, std::string_view extension);

/// Throws unless the census has this kernel, with exactly these parameters in this order.
void check_launch(const Census& census, std::string_view name,
                  const std::vector<std::string>& parameters);

/// "a, b (a remark), c" gives a, b and c.
std::vector<std::string> parameters_in(std::string_view list);

}  // namespace tenon::plan
