#include "generate/other_batches.hpp"

#include <cmath>
#include <random>
#include <set>

#include "ir/interpreter.hpp"
#include "ir/size_folding.hpp"
#include "tensor/strided.hpp"

namespace tenon::generate {
namespace {

using sample::BatchAxis;

// A guard that fails only beyond this is not tried in the interpreter, and counts as a difference.
constexpr int64_t most_samples_tried = 4096;
// A guard that holds up to this batch size is taken to be only a check against integer overflow.
constexpr int64_t most_samples_sought = int64_t{1} << 30;

/// The guards that lowering records for a call with the graph's own input sizes.
std::vector<ir::Condition> guards_of_call(const lowering::Continuation& start,
                                          const ir::Graph& graph) {
  std::vector<TensorView> inputs;
  inputs.reserve(graph.inputs.size());
  for (const ir::NodeId id : graph.inputs)
    inputs.emplace_back(nullptr, graph[id].type.element, ir::evaluate(graph[id].type.shape));
  const auto stays_on_host = [](lowering::Slot /*slot*/) {};
  const lowering::Call call{{inputs, stays_on_host}, {}};
  return lower_stage(start, &call).facts.guards();
}

/// For each guard, the smallest batch that fails it.
std::set<int64_t> unproven_batches(const lowering::Continuation& start,
                                   const lowering::Stage& stage) {
  const bool is_fixed = stage.facts.symbol_count() == 0;
  std::set<int64_t> batches;
  if (is_fixed) batches = {1, 2, 3, 16};
  // Each symbol is the batch of some input.
  std::vector<int64_t> symbols(stage.graph.inputs.size());
  for (const auto& guard : is_fixed ? guards_of_call(start, stage.graph) : stage.facts.guards()) {
    if (ir::is_range_guard(guard)) continue;
    for (int64_t n = 1; n <= most_samples_sought; n = n < most_samples_tried ? n + 1 : 2 * n) {
      std::ranges::fill(symbols, n);
      if (guard.holds(symbols)) continue;
      batches.insert(n);
      break;
    }
  }
  return batches;
}

/// The elements of a batch of `from` samples, repeated in turn to make `to` of them.
std::vector<double> cycled(const Tensor& tensor, const BatchAxis& batch, int64_t from, int64_t to) {
  std::vector<double> all = to_doubles(tensor);
  if (batch.axis == BatchAxis::none) return all;
  const Dims& shape = tensor.shape();
  const int64_t run = batch.inner * element_count(axes_of(shape, batch.axis + 1, shape.size()));
  std::vector<double> result;
  for (int64_t outer = 0; outer < std::ssize(all); outer += run * from) {
    for (int64_t sample = 0; sample < to; ++sample)
      std::copy_n(all.begin() + outer + sample % from * run, run, std::back_inserter(result));
  }
  return result;
}

std::vector<Tensor> interpret(const ir::Graph& graph, ir::Symbols symbols,
                              const std::vector<Tensor>& inputs) {
  std::vector<TensorView> views;
  std::ranges::transform(inputs, std::back_inserter(views), &Tensor::view);
  return ir::interpret(graph, symbols, views);
}

bool is_close(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= 1e-6 + 1e-4 * std::abs(b);
}

/// On random samples from `low` to 1.
bool agrees(const Compilation& compilation, const ir::Graph& other, int64_t batch, double low) {
  const ir::Graph& graph = compilation.stage.graph;
  const sample::Program& program = compilation.program;
  std::mt19937 random(1);
  std::vector<Tensor> few;
  std::vector<Tensor> many;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const auto& [type, sizes] = graph[graph.inputs[i]].type;
    const Dims shape = ir::evaluate(sizes, compilation.symbols);
    std::vector<double> values(element_count(shape));
    for (double& value : values) {
      value = low + (1 - low) * std::ldexp(static_cast<double>(random()), -32);
      if (!is_float(type)) value = std::round(std::max(value, 0.0));
    }
    few.push_back(tensor_of_reals(type, shape, values));
    many.push_back(
        tensor_of_reals(type, ir::evaluate(other[other.inputs[i]].type.shape),
                        cycled(few.back(), program.inputs[i].batch, compilation.samples, batch)));
  }
  const std::vector<Tensor> expected = interpret(graph, compilation.symbols, few);
  const std::vector<Tensor> results = interpret(other, {}, many);
  for (size_t i = 0; i < results.size(); ++i) {
    const auto wanted = cycled(expected[i], program.outputs[i].batch, compilation.samples, batch);
    if (!std::ranges::equal(to_doubles(results[i]), wanted, is_close)) return false;
  }
  return true;
}

}  // namespace

std::optional<int64_t> find_differing_batch(const lowering::Continuation& start,
                                            const Compilation& compilation,
                                            const std::vector<BatchAxis>& input_axes) {
  for (const int64_t batch : unproven_batches(start, compilation.stage)) {
    try {
      const lowering::Stage other = lower_for_batch(start, input_axes, {batch});
      if (other.rest || batch > most_samples_tried) return batch;
      // Negative inputs tell a Relu from none, and positive ones keep a Log finite.
      if (!agrees(compilation, other.graph, batch, -1) ||
          !agrees(compilation, other.graph, batch, 0.1)) {
        return batch;
      }
    } catch (const Error& error) {
      // The model does not take this batch, or random values are not valid as indices.
      if (error.kind() != ErrorKind::invalid_model && error.kind() != ErrorKind::invalid_input)
        throw;
    }
  }
  return std::nullopt;
}

}  // namespace tenon::generate
