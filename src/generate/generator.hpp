// Compiles a model to a folder: a header, its runtime, its weights and reports.
#pragma once

#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::generate {

struct Request {
  std::string model;
  std::string folder;
  std::string name = "Net";
  std::string target = "kokkos";
  std::int64_t workspace_level = 3;
  bool embeds_weights = false;
  bool weights_only = false;
  bool verifies = false;
  bool is_for_ponni = false;
  bool is_for_fortran = false;
  /// A weights file, perhaps of an earlier release, whose values replace the model's.
  std::string from_weights;
  /// Only its `dims`, `disabled_passes` and `limits` apply.
  Options options;
};

/// The costs of one sample.
struct LevelCost {
  std::int64_t workspace_bytes;
  std::int64_t operations;
};

/// How a run of the compiled program compared with the unoptimised graph.
struct Agreement {
  std::int64_t samples = 0;
  /// How many values were compared. Those that are not finite in the graph's result are skipped.
  std::int64_t values = 0;
  double largest_error = 0;
};

struct Summary {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t parameters = 0;
  std::vector<LevelCost> levels;
  Agreement self_check;
  /// With `verifies`: the class that was built, which is "cpp" if the compiler has no Kokkos.
  std::string verified_target;
  Agreement verification;
};

/// The compiled program does not give the model's results.
class Mismatch : public Error {
 public:
  explicit Mismatch(const std::string& message) : Error(ErrorKind::unsupported, message) {}
};

bool is_target(const std::string& name);

/// All that keeps a model from compiling to a header.
std::vector<std::string> list_obstacles(const std::string& model, const Options& options);

/// With no folder it writes nothing. It replaces only files that it wrote for the same class, and
/// after a failure the folder is as it was.
Summary compile(const Request& request);

/// Checks a weights file as a generated class's loader does. If `header` is not empty, it also
/// checks that the file fits that header. Returns how many tensors the file has.
std::int64_t validate_weights(const std::string& weights, const std::string& header);

}  // namespace tenon::generate
