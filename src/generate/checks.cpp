#include "generate/checks.hpp"

#include <cmath>
#include <cstring>
#include <random>

#include "generate/runtime.hpp"
#include "ir/interpreter.hpp"
#include "sample/interpreter.hpp"
#include "system/byte_source.hpp"
#include "system/process.hpp"
#include "tensor/strided.hpp"

namespace tenon::generate {
namespace {

using sample::Port;

/// One call draws from each range. The positive ones keep Log and Sqrt finite.
constexpr std::array<std::pair<double, double>, 4> input_ranges{
    {{-1, 1}, {0.1, 0.9}, {-3, 3}, {1.1, 4}}};
/// The inputs are also perturbed by this relative amount, a few float32 roundings. An output that
/// moves much under it is as sensitive to rounding, and gets a wider tolerance.
constexpr double nudge = 1e-6;

/// Uniform in [0, 1). The C++ standard fixes mt19937's output, but not that of its distributions.
double uniform(std::mt19937& random) { return std::ldexp(static_cast<double>(random()), -32); }

/// Appends one sample of each tensor to `values`.
void append_sample(const std::vector<Tensor>& tensors, const std::vector<Port>& ports,
                   int64_t sample, int64_t samples, std::vector<double>& values) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::vector<double> all = to_doubles(tensors[i]);
    const Dims& shape = tensors[i].shape();
    const auto [axis, inner] = ports[i].batch;
    const int64_t run =
        axis < 0 ? 1 : inner * element_count(axes_of(shape, axis + 1, shape.size()));
    for (int64_t at = 0; at < std::ssize(all); ++at) {
      if (axis < 0 || at / run % samples == sample) values.push_back(all[at]);
    }
  }
}

std::vector<Tensor> reference(const Compilation& compilation, const std::vector<Tensor>& inputs) {
  std::vector<TensorView> views;
  views.reserve(inputs.size());
  for (const Tensor& input : inputs) views.push_back(input.view());
  return ir::interpret(compilation.stage.graph, compilation.symbols, views);
}

void add_call(const Compilation& compilation, double low, double high, std::mt19937& random,
              Trials& trials) {
  const ir::Graph& graph = compilation.stage.graph;
  std::vector<Tensor> inputs;
  std::vector<Tensor> nudged;
  for (const ir::NodeId id : graph.inputs) {
    const ElementType type = graph[id].type.element;
    const Dims shape = evaluate(graph[id].type.shape, compilation.symbols);
    std::vector<double> values(element_count(shape));
    for (double& value : values) {
      value = low + (high - low) * uniform(random);
      if (!is_float(type)) value = std::round(std::max(value, 0.0));
    }
    inputs.push_back(tensor_of_reals(type, shape, values));
    for (double& value : values)
      value *= is_float(type) ? 1 + nudge * (2 * uniform(random) - 1) : 1;
    nudged.push_back(tensor_of_reals(type, shape, values));
  }
  const std::vector<Tensor> outputs = reference(compilation, inputs);
  const std::vector<Tensor> moved = reference(compilation, nudged);

  // The graph rounds 16-bit floats at every node, and the program does not.
  const auto is_half = [](const ir::Node& node) {
    return is_float(node.type.element) && bit_width(node.type.element) < 32;
  };
  const double relative = std::ranges::any_of(graph.nodes, is_half) ? 3e-2 : 1e-4;
  const sample::Program& program = compilation.program;
  for (int64_t sample = 0; sample < std::min<int64_t>(compilation.samples, 3);
       ++sample, ++trials.samples) {
    append_sample(inputs, program.inputs, sample, compilation.samples, trials.inputs);
    append_sample(outputs, program.outputs, sample, compilation.samples, trials.expected);
    std::vector<double> near;
    append_sample(moved, program.outputs, sample, compilation.samples, near);
    const size_t first = trials.tolerances.size();
    for (size_t i = 0; i < outputs.size(); ++i) {
      // A sum that cancels is as uncertain as the tensor's larger values.
      double scale = 0.1;
      for (const double value : to_doubles(outputs[i]))
        scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
      for (int64_t count = program.buffers[program.outputs[i].buffer].size(); count > 0; --count) {
        const size_t at = trials.tolerances.size();
        trials.tolerances.push_back((is_float(outputs[i].type()) ? relative * scale : 0) +
                                    8 * std::abs(near[at - first] - trials.expected[at]));
      }
    }
  }
}

Agreement compare(const Compilation& compilation, const Trials& trials,
                  std::span<const double> results, const char* what) {
  Agreement agreement{trials.samples};
  for (size_t i = 0; i < results.size(); ++i) {
    if (!std::isfinite(trials.tolerances[i])) continue;
    const double error = std::abs(results[i] - trials.expected[i]);
    if (!(error <= trials.tolerances[i])) {
      throw Mismatch(
          formatted("{} gives {} for value {} of a sample, where the model gives {}; "
                    "--disable-pass and --workspace-level 1 may find the cause",
                    what, results[i], i % compilation.output_count, trials.expected[i]));
    }
    ++agreement.values;
    agreement.largest_error = std::max(agreement.largest_error, error);
  }
  return agreement;
}

}  // namespace

Trials make_trials(const Compilation& compilation) {
  Trials trials;
  std::mt19937 random(1);
  for (const auto& [low, high] : input_ranges) {
    try {
      add_call(compilation, low, high, random, trials);
    } catch (const Error& error) {
      // Random values may not be valid as indices or divisors.
      if (error.kind() != ErrorKind::invalid_input) throw;
    }
  }
  return trials;
}

Agreement self_check(const Compilation& compilation, const Trials& trials, int64_t level) {
  const sample::Schedule& schedule = compilation.levels[level - 1];
  sample::Memory memory{.parameters = compilation.values};
  std::vector<double> results;
  for (int64_t sample = 0; sample < trials.samples; ++sample) {
    const auto inputs = trials.inputs.begin() + sample * compilation.input_count;
    memory.inputs.assign(inputs, inputs + compilation.input_count);
    memory.outputs.assign(compilation.output_count, NAN);
    memory.workspace.assign(schedule.workspace, NAN);
    interpret(schedule.program, memory);
    results.insert(results.end(), memory.outputs.begin(), memory.outputs.end());
  }
  return compare(compilation, trials, results, "the optimised program");
}

void verify(const Compilation& compilation, const Trials& trials, const Request& request,
            const Files& files, Summary& summary) {
  if (trials.samples == 0) fail_unsupported("--verify found no input that the model accepts");
  const ScratchFolder scratch;
  const auto path = [&](const char* name) { return formatted("{}/{}", scratch.path(), name); };
  write_files(path("folder"), files);
  write_file(path("inputs"), {{reinterpret_cast<const char*>(trials.inputs.data()),
                               trials.inputs.size() * sizeof(double)}});
  write_file(
      path("verify.cpp"),
      {filled_template("verify.cpp.in", {{"name", request.name},
                                         {"wants_kokkos", request.target == "kokkos" ? "1" : "0"},
                                         {"samples", std::to_string(trials.samples)}})});

  std::vector<std::string> command = environment_words("CXX");
  if (command.empty()) command = {"c++"};
  const auto add = [&](const std::vector<std::string>& words) {
    command.insert(command.end(), words.begin(), words.end());
  };
  add({"-std=c++17", "-O1"});
  add(environment_words("CXXFLAGS"));
  add({path("verify.cpp"), "-o", path("verify")});
  add(environment_words("LDFLAGS"));
  const auto log = [&] { return read_file(path("log")); };
  if (!run_process(command, path("log")))
    fail_system("{} could not build the header:\n{}", in_quotes(command[0]), log().substr(0, 4000));
  if (!run_process(
          {path("verify"), path("folder/weights.safetensors"), path("inputs"), path("outputs")},
          path("log"))) {
    fail_system("the program that was built from the header failed:\n{}", log().substr(0, 4000));
  }
  summary.verified_target = log().find("target kokkos") != std::string::npos ? "kokkos" : "cpp";

  const std::string bytes = read_file(path("outputs"));
  std::vector<double> results(2 * trials.expected.size());
  if (bytes.size() != results.size() * sizeof(double))
    fail_system("the program that was built from the header wrote too little");
  std::memcpy(results.data(), bytes.data(), bytes.size());
  const Agreement one =
      compare(compilation, trials, std::span(results).first(trials.expected.size()), "infer_one");
  summary.verification =
      compare(compilation, trials, std::span(results).last(trials.expected.size()), "infer_batch");
  summary.verification.largest_error =
      std::max(summary.verification.largest_error, one.largest_error);
}

}  // namespace tenon::generate
