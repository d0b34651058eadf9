#include "engine/trial_runs.hpp"

#include "onnx/reader.hpp"
#include "tensor/scalar.hpp"
#include "tensor/strided.hpp"

namespace tenon::engine {
namespace {

using plan::TrialRun;

// Kernels have variants for few samples and for many. A large batch is tried if it stays small.
constexpr std::array<int64_t, 3> batches{1, 32, 65536};
constexpr int64_t most_input_elements = int64_t{1} << 26;
// For the other sizes: an image's side must often be a multiple of 32, and a sequence short.
constexpr std::array<int64_t, 6> other_sizes{224, 256, 128, 32, 3, 1};

/// The batch is the first axis of an input whose size is free.
Dims shape_for(const TensorInfo& info, const std::map<std::string, int64_t>& given, int64_t batch,
               int64_t other) {
  if (!info.shape) fail_input("input {} has no shape to prepare for", in_quotes(info.name));
  Dims shape;
  for (const auto& [size, name] : *info.shape) {
    const auto found = given.find(dimension_name(name, info.name, shape.size()));
    shape.push_back(size ? *size : found != given.end() ? found->second : batch);
    if (!size) batch = other;
  }
  return shape;
}

/// Ones are nearly always valid, as indices and masks too.
Tensor ones(ElementType type, const Dims& shape) {
  const Tensor one = tensor_of_reals(type, {}, std::array{1.0});
  return Tensor::copy_of({one.data(), type, shape, Dims::filled(shape.size(), 0)});
}

void run_on_ones(Engine::State& engine, const std::map<std::string, int64_t>& given, int64_t batch,
                 int64_t other, TrialRun kind) {
  std::vector<Tensor> inputs;
  for (const TensorInfo& info : engine.entry.interface.inputs) {
    const Dims shape = shape_for(info, given, batch, other);
    if (batch > 1 && element_count(shape) > most_input_elements) return;
    inputs.push_back(ones(info.type, shape));
  }
  const auto nowhere = [](size_t /*position*/, ElementType type, const Dims& shape) {
    return TensorView(nullptr, type, shape);
  };
  const Runner::PlaceOutput place_output(nowhere);
  Caller(engine).run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()),
                     kind == TrialRun::computes ? nullptr : &place_output);
}

/// Returns why the model refused the sizes, if it did.
std::optional<Error> try_sizes(Engine::State& engine, const std::map<std::string, int64_t>& given,
                               int64_t batch, int64_t other, TrialRun kind) try {
  run_on_ones(engine, given, batch, other, kind);
  return std::nullopt;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::system) throw;
  return error;
}

}  // namespace

std::unique_ptr<Engine::State> load_for_trials(const std::filesystem::path& model,
                                               const Options& options,
                                               std::unique_ptr<plan::Backend> backend) {
  const std::string name = printable(model.string());
  try {
    const OpenedModel opened(options,
                             [&] { return onnx::read_model(model.string(), options.limits); });
    return std::make_unique<Engine::State>(name, opened, without_reading(options),
                                           std::move(backend));
  } catch (...) {
    rethrow_for(name);
  }
}

void run_trials(Engine::State& engine, const std::map<std::string, int64_t>& given, TrialRun kind) {
  engine.entry.interface.require_numbers();
  // Large batches take too long where values are really computed: in a `computes` trial, and in a
  // model of several stages, whose later stages depend on the values.
  const bool is_one_stage = engine.first && !engine.first->rest;
  const size_t batch_count = kind == TrialRun::computes ? 2 : is_one_stage ? batches.size() : 1;
  std::optional<Error> first_refusal;
  for (const int64_t other : other_sizes) {
    const std::optional<Error> refusal = try_sizes(engine, given, batches[0], other, kind);
    for (size_t i = 1; !refusal && i < batch_count; ++i)
      try_sizes(engine, given, batches[i], other, kind);
    if (!refusal) return;
    if (!first_refusal) first_refusal = refusal;
  }
  throw Error(first_refusal->kind(),
              formatted("{}; give the inputs' sizes with --dim NAME=N", first_refusal->what()));
}

}  // namespace tenon::engine
