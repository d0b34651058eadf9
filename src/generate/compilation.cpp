#include "generate/compilation.hpp"

#include <cmath>

#include "emit/expression_printer.hpp"
#include "emit/program_printer.hpp"
#include "generate/batch_axis.hpp"
#include "generate/derivatives.hpp"
#include "generate/fixed_batch.hpp"
#include "generate/other_batches.hpp"
#include "ir/interpreter.hpp"
#include "lowering/ports.hpp"
#include "lowering/random_key.hpp"
#include "lowering/survey.hpp"
#include "onnx/reader.hpp"
#include "passes/pipeline.hpp"
#include "sample/lowering.hpp"
#include "tensor/strided.hpp"

namespace tenon::generate {
namespace {

using sample::Buffer;

/// A sample's values live on a thread's stack.
constexpr int64_t most_values_a_sample = int64_t{1} << 18;
constexpr int64_t most_parameters = int64_t{1} << 30;

void append(std::vector<std::string>& list, const std::vector<std::string>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

std::vector<std::string> list_stated_ports(const onnx::Graph& graph) {
  std::vector<std::string> obstacles;
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const onnx::ValueInfo& port : *ports) {
      if (!port.stated) continue;
      const onnx::ValueInfo& stated = *port.stated;
      obstacles.push_back(formatted("unsupported type {} ({} {}): a header has only numbers",
                                    stated.is_optional        ? "optional"
                                    : stated.kind == "tensor" ? to_string(stated.type)
                                                              : stated.kind,
                                    ports == &graph.inputs ? "input" : "output",
                                    in_quotes(port.name)));
    }
  }
  return obstacles;
}

void optimise(Compilation& result, const std::vector<std::string>& disabled,
              std::span<const passes::Pass> pass_list) {
  const auto count = [](const ir::Graph& graph) {
    return std::ranges::count(graph.nodes, false, &ir::Node::is_constant) -
           std::ssize(graph.inputs);
  };
  const auto record = [&](const passes::Pass& pass, const ir::Graph& before,
                          const ir::Graph& after) {
    const auto digests = [](const ir::Graph& graph) {
      std::vector<Digest> all;
      for (const ir::NodeId id : graph.outputs) all.push_back(graph[id].digest);
      return all;
    };
    result.passes.push_back(
        {pass.name, digests(before) != digests(after), count(before), count(after)});
  };
  result.optimised =
      passes::Pipeline(result.stage.graph, result.stage.facts, disabled, record, pass_list)
          .result_for({has_own_loops});
}

/// Packs the inputs or the outputs in order, and returns their size.
int64_t place_ports(sample::Program& program, const std::vector<sample::Port>& ports,
                    const std::vector<onnx::ValueInfo>& declared) {
  int64_t size = 0;
  for (size_t i = 0; i < ports.size(); ++i) {
    Buffer& buffer = program.buffers[ports[i].buffer];
    buffer.name = declared[i].name;
    buffer.offset = size;
    size = checked_add(size, buffer.size());
  }
  return size;
}

void collect_parameters(Compilation& result) {
  emit::Identifiers identifiers;
  for (int i = 0; i < std::ssize(result.program.buffers); ++i) {
    Buffer& buffer = result.program.buffers[i];
    result.is_double |= buffer.type == ElementType::float64;
    if (buffer.role != Buffer::Role::parameter) continue;
    if (buffer.size() > most_parameters - std::ssize(result.values))
      fail_unsupported("it has more than {} parameters", most_parameters);
    const std::vector<double> values = to_doubles(evaluate_constant(*buffer.graph, buffer.source));
    const auto is_large = [](double value) { return std::abs(value) >= emit::largest_integer; };
    if (const auto large = std::ranges::find_if(values, is_large);
        !is_float(buffer.type) && large != values.end()) {
      result.obstacles.push_back(
          formatted("tensor {} has the integer {}, but a header holds its integers in floats",
                    in_quotes(buffer.name), *large));
    }
    if (buffer.literal) continue;
    buffer.offset = std::ssize(result.values);
    result.values.insert(result.values.end(), values.begin(), values.end());
    Dims shape = buffer.shape;
    while (shape.size() > 1 && shape[0] == 1) shape = without_axis(shape, 0);
    const char* type = !is_float(buffer.type)                ? "I32"
                       : buffer.type == ElementType::float64 ? "F64"
                                                             : "F32";
    result.parameters.push_back({i, identifiers.add(buffer.name), type, to_string(shape)});
  }
}

/// The names of classes are part of a header, so weights that were trained for others must not
/// load.
std::string hash_of(const sample::Program& program, const onnx::Graph& graph) {
  std::string text = to_string(program);
  for (const Buffer& buffer : program.buffers) {
    text += formatted("{} {}{} {}\n", static_cast<int>(buffer.role), buffer.type, buffer.shape,
                      buffer.literal ? formatted("{}", *buffer.literal) : "");
  }
  for (const onnx::ValueInfo& output : graph.outputs) {
    for (const std::string& name : output.classes) text += in_quotes(name);
  }
  return "xxh3:" + to_string(digest_of(text));
}

/// Places and schedules `result.program`, and returns how many values one sample needs.
int64_t finish_program(Compilation& result, int level) {
  result.parameters.clear();
  result.values.clear();
  result.symbols.assign(result.stage.facts.symbol_count(),
                        trial_batch(result.stage.facts).value_or(1));
  sample::Program& program = result.program;
  result.samples = program.samples.evaluate(result.symbols);
  result.input_count = place_ports(program, program.inputs, result.inputs);
  result.output_count = place_ports(program, program.outputs, result.outputs);
  if (result.input_count == 0 || result.output_count == 0)
    result.obstacles.emplace_back("a sample has no inputs, or no outputs");
  collect_parameters(result);
  result.graph_hash = hash_of(program, result.model->graph);
  result.levels = schedule(program);
  return result.input_count + result.output_count + result.levels[level - 1].workspace;
}

int64_t make_program(Compilation& result, const sample::Independence& proof, int level) {
  result.program = lower(result.optimised, proof, sample::Vocabulary::full);
  return finish_program(result, level);
}

void refuse_large_sample(Compilation& result, int64_t values, const std::string& advice) {
  result.obstacles.push_back(
      formatted("one sample needs {} values on the stack, and the most is {}{}", values,
                most_values_a_sample, advice));
}

/// For a model with no free axis, whose whole call is too large to be one sample.
void take_rows_as_samples(Compilation& result, int64_t values, int level) {
  auto [graph, proof] = find_fixed_batch(result.optimised, result.stage.facts);
  if (proof.samples == 1) return refuse_large_sample(result, values, "");
  if (!proof.obstacles.empty()) {
    return refuse_large_sample(
        result, values,
        formatted(": the whole call is one sample, since {} if the axis of size {} is the batch; "
                  "export the model with a free batch axis, or for one sample",
                  proof.obstacles[0], proof.samples));
  }
  result.optimised = std::move(graph);
  result.has_freed_batch = true;
  values = make_program(result, proof, level);
  if (values > most_values_a_sample) refuse_large_sample(result, values, "");
}

void build(Compilation& result, const lowering::Continuation& start, const Options& options,
           int level, std::span<const passes::Pass> pass_list) {
  Batched batched = lower_batched(start);
  result.stage = std::move(batched.stage);
  optimise(result, options.disabled_passes, pass_list);
  const ir::Graph& graph = result.optimised;
  const sample::Independence proof =
      batched.input_axes.empty()
          ? sample::prove_independence(graph)
          : sample::prove_independence(graph, batched.samples, batched.input_axes);
  for (const std::string& obstacle : proof.obstacles) {
    result.obstacles.push_back(
        batched.dimension.empty()
            ? obstacle
            : formatted("{}, if {} is the batch; --dim fixes a size that is not", obstacle,
                        batched.dimension));
  }
  append(result.obstacles, list_inexpressible(graph, sample::Vocabulary::full));
  append(result.obstacles, emit::list_unprintable(graph));
  if (result.stage.rest)
    result.obstacles.push_back(
        formatted("{}, which a header cannot do: {}", result.stage.ending, result.stage.way_out));
  if (!result.obstacles.empty()) return;

  const int64_t values = make_program(result, proof, level);
  if (values > most_values_a_sample) {
    const bool is_one_call =
        proof.samples == 1 && batched.input_axes.empty() && !graph.inputs.empty();
    if (is_one_call) return take_rows_as_samples(result, values, level);
    refuse_large_sample(result, values, "; a higher --workspace-level may need fewer");
  }
  if (!result.obstacles.empty() || batched.dimension.empty()) return;
  if (const auto batch = find_differing_batch(start, result, batched.input_axes)) {
    result.obstacles.push_back(
        formatted("a sample's result depends on the size of the batch: it changes when {} is {}; "
                  "--dim fixes that size",
                  batched.dimension, *batch));
  }
}

void build_derivative(Compilation& result, const lowering::Continuation& start,
                      const Options& options, int level) {
  differentiate(result, start, options);
  if (const int64_t values = finish_program(result, level); values > most_values_a_sample)
    refuse_large_sample(result, values, ", with its derivative; the step tangent needs the fewest");
}

}  // namespace

bool has_own_loops(const ir::Graph& /*graph*/, const ir::Node& node) {
  return node.is<ir::Conv>() || node.is<ir::Forest>();
}

std::unique_ptr<Compilation> compile_program(const std::string& path, const Options& options,
                                             int level, std::span<const passes::Pass> pass_list) {
  passes::check_pass_names(options.disabled_passes);
  auto result = std::make_unique<Compilation>();
  std::optional<lowering::Continuation> start;
  try {
    const auto model = std::make_shared<onnx::Model>(onnx::read_model(path, options.limits));
    lowering::override_initializers(*model, options.overrides);
    lowering::add_random_key(*model, lowering::KeyFor::sample);
    result->obstacles = lowering::adapt_ports(*model, {});
    append(result->obstacles, list_stated_ports(model->graph));
    result->model = model;
    result->disabled_passes = options.disabled_passes;
    result->inputs = model->graph.inputs;
    result->outputs = model->graph.outputs;
    if (result->obstacles.empty())
      build(*result, start.emplace(lowering::begin_lowering(result->model, options.dims)), options,
            level, pass_list);
  } catch (const Error& error) {
    if (!start || error.kind() == ErrorKind::system) throw error.at(printable(path));
    // Lowering stops at the first obstacle in the model, and a survey finds them all.
    std::vector<std::string> all = lowering::survey(*result->model, options.dims).obstacles;
    if (all.empty()) all.emplace_back(error.what());
    append(result->obstacles, all);
  }
  try {
    if (!options.derive.empty() && result->obstacles.empty())
      build_derivative(*result, *start, options, level);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw error.at(printable(path));
    result->obstacles.emplace_back(error.what());
  }
  return result;
}

}  // namespace tenon::generate
