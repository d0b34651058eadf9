// From an ONNX file to a per-sample program and its parameters, or to the reasons why not.
#pragma once

#include "generate/one_sample.hpp"
#include "lowering/stage.hpp"
#include "onnx/model.hpp"
#include "passes/passes.hpp"
#include "sample/schedule.hpp"
#include "tenon/tenon.hpp"

namespace tenon::generate {

struct PassRecord {
  const char* name;
  bool changed;
  /// Nodes that are computed for each sample, before and after.
  int64_t before;
  int64_t after;
};

/// One tensor of the weights file.
struct Parameter {
  int buffer;
  std::string name;  ///< An identifier.
  std::string type;  ///< As Safetensors names it.
  std::string shape;
};

struct Compilation {
  std::shared_ptr<const onnx::Model> model;
  std::vector<std::string> obstacles;
  std::vector<std::string> disabled_passes;
  /// The model's ports, and those that `--derive` adds.
  std::vector<onnx::ValueInfo> inputs;
  std::vector<onnx::ValueInfo> outputs;

  lowering::Stage stage;  ///< With the unoptimised graph.
  /// Values of the graph's symbols, and the number of samples that a call then has.
  std::vector<int64_t> symbols;
  int64_t samples = 1;
  ir::Graph optimised;
  std::vector<PassRecord> passes;
  bool has_freed_batch = false;  ///< Whether `optimised` comes from `find_fixed_batch`.

  /// With `--derive`: the derivative, and the two graphs that have its weights.
  std::optional<OneSample> derived;
  derive::NamedGraph source_of_weights;
  ir::Graph named_weights;

  /// Before scheduling. Its inputs, outputs and parameters have their offsets.
  sample::Program program;
  std::vector<sample::Schedule> levels;
  int64_t input_count = 0;
  int64_t output_count = 0;
  std::vector<Parameter> parameters;
  std::vector<double> values;  ///< Of all the parameters.
  bool is_double = false;
  /// A hash of the program's structure. Neither names, learned values nor the level affect it.
  std::string graph_hash;

  int64_t scalar_bytes() const { return is_double ? 8 : 4; }
};

/// The composites that a header keeps.
bool has_own_loops(const ir::Graph& graph, const ir::Node& node);

/// Throws for a file that is no model, or a wrong option. With obstacles, the rest is incomplete.
std::unique_ptr<Compilation> compile_program(
    const std::string& path, const Options& options, int level,
    std::span<const passes::Pass> pass_list = passes::all_passes());

}  // namespace tenon::generate
