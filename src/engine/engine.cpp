// Loading a model, and the Engine's queries and runs.
#include "backends/cpu/backend.hpp"
#include "backends/devices.hpp"
#include "base/deadline.hpp"
#include "base/limits.hpp"
#include "engine/state.hpp"
#include "ir/printer.hpp"
#include "ir/size_folding.hpp"
#include "lowering/host_steps.hpp"
#include "onnx/reader.hpp"
#include "system/float_environment.hpp"

namespace tenon {

void engine::check_options(const Options& options) {
  constexpr int most_threads = 4096;
  if (options.threads < 0 || options.threads > most_threads) {
    fail_input("threads is {}, but must be from 0 to {}", options.threads, most_threads);
  }
  constexpr std::array precisions{"model", "fast", "tf32", "fp16", "bf16"};
  if (std::ranges::find(precisions, options.precision) == precisions.end()) {
    fail_input("the precision {} is not one of model, fast, tf32, fp16 and bf16",
               in_quotes(options.precision));
  }
  if (options.timeout && !(*options.timeout > 0))
    fail_input("the timeout must be a positive number of seconds");
  if (options.cache_dir && options.cache_dir->empty())
    fail_input("the cache folder's name is empty");
  check_limits(options.limits);
  passes::check_pass_names(options.disabled_passes);
}

namespace {

using engine::check_options;

const std::shared_ptr<const onnx::Model>& supported_model(const engine::OpenedModel& opened) {
  if (!opened.obstacles.empty()) fail_unsupported("{}", joined(opened.obstacles, "; "));
  return opened.model;
}

/// The batch axes, if the samples are independent. The proof of that holds for one variant only, so
/// the result is empty unless this variant serves every batch size.
std::optional<SampleAxes> sample_axes(const engine::Variant& variant,
                                      const std::vector<TensorInfo>& inputs) {
  const auto& slicing = variant.plan.slicing;
  const bool is_general = std::ranges::all_of(variant.stage.facts.guards(), ir::is_range_guard);
  if (!slicing || variant.rest || !is_general) return std::nullopt;
  const auto is_free = [](const Dimension& axis) { return !axis.size; };
  for (const TensorInfo& input : inputs) {
    if (!input.shape || std::ranges::count_if(*input.shape, is_free) != 1) return std::nullopt;
  }
  SampleAxes axes;
  const ir::Graph& graph = variant.plan.graph;
  const auto add = [&](ir::NodeId id, size_t axis, std::vector<size_t>& list) {
    auto bytes = static_cast<int64_t>(byte_width(graph[id].type.element));
    for (const ir::Size& size : graph[id].type.shape) {
      if (size.is_constant()) bytes *= size.constant_term();
    }
    axes.bytes += bytes;
    list.push_back(axis);
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    add(graph.inputs[i], slicing->input_axes[i], axes.inputs);
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    add(graph.outputs[i], slicing->output_axes[i], axes.outputs);
  return axes.inputs.size() == inputs.size() ? std::optional(axes) : std::nullopt;
}

/// Fills in what the model does not declare: an output's type, and the shape of a derivative.
void complete_interface(engine::Entry& entry, const engine::Variant& variant) {
  const ir::Graph& graph = variant.plan.graph;
  const auto complete = [&](TensorInfo& port, ir::NodeId id, bool is_derived) {
    if (port.needs_values()) return;
    if (port.type == ElementType::undefined) port.type = graph[id].type.element;
    if (!is_derived || (port.shape && variant.stage.facts.made_choices())) return;
    port.shape.emplace();
    for (const ir::Size& size : graph[id].type.shape) {
      port.shape->push_back(size.is_constant()
                                ? Dimension{size.constant_term()}
                                : Dimension{std::nullopt, variant.stage.facts.describe(size)});
    }
  };
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    TensorInfo& output = entry.interface.outputs[i];
    complete(
        output, graph.outputs[i],
        std::ranges::count(entry.model->graph.outputs, output.name, &onnx::ValueInfo::name) == 0);
  }
  for (size_t i = 0;
       entry.derivative && i < std::min(graph.inputs.size(), entry.interface.inputs.size()); ++i) {
    TensorInfo& input = entry.interface.inputs[i];
    complete(input, graph.inputs[i], std::ranges::count(entry.derivative->inputs, input.name) > 0);
  }
}

using Loan = engine::CallerPool::Loan;

}  // namespace

std::shared_ptr<Engine::State> engine::load(const std::string& name, const Options& options,
                                            FunctionRef<onnx::Model()> read_model) {
  check_options(options);
  const DefaultFloatEnvironment environment;
  const DeadlineScope deadline(options.timeout, "loading");
  try {
    const OpenedModel opened(options, read_model);
    return std::make_shared<Engine::State>(name, opened, options, backends::make_backend(options));
  } catch (...) {
    rethrow_for(name);
  }
}

const char* version() { return TENON_VERSION; }

std::vector<std::string> available_isas() { return cpu::available_isas(); }

Engine::State::State(std::string model_name, const engine::OpenedModel& opened,
                     const Options& given, std::unique_ptr<plan::Backend> backend)
    : name(std::move(model_name)),
      options(given),
      device(backends::find_device(given.device)),
      startup(opened),
      workers(given.threads, given.executor),
      compiler{std::move(backend), given.disabled_passes, prepare::Store(opened.settings(given))},
      entry(supported_model(opened), opened.derivative, options, compiler),
      overriding(entry, options, compiler),
      callers(*this, device.is_numbered) {
  if (entry.model->graph.has_hidden_key) keys.emplace(options.seed);
  try {
    first = entry.program->compile_ahead();
    pending = first->stage.ending;
  } catch (const ir::MissingFact& missing) {
    pending = missing.what();
  }
  if (first && !first->rest) complete_interface(entry, *first);
  const std::vector<prepare::Source> needed_later =
      startup.classify_weights(first.get(), compiler.store);
  if (!device.prepares_weights) {
    for (const auto& tensor : opened.model->unread_tensors) tensor->detach();
  } else {
    compiler.store.keep(needed_later);
  }
  startup.note_loaded();
}

Engine::Engine(const std::filesystem::path& model, const Options& options)
    : state_(engine::load(printable(model.string()), options,
                          [&] { return onnx::read_model(model.string(), options.limits); })) {}

Engine Engine::from_bytes(std::span<const std::byte> model, const Options& options) {
  return Engine(engine::load("model", options, [&] {
    return onnx::parse_model(std::string(reinterpret_cast<const char*>(model.data()), model.size()),
                             options.limits);
  }));
}

const std::vector<TensorInfo>& Engine::inputs() const { return state_->entry.interface.inputs; }
const std::vector<TensorInfo>& Engine::optional_inputs() const {
  return state_->entry.interface.optional_inputs;
}
const std::vector<TensorInfo>& Engine::outputs() const { return state_->entry.interface.outputs; }
const Metadata& Engine::metadata() const { return state_->entry.interface.metadata; }

std::size_t Engine::input_index(std::string_view name) const {
  try {
    return state_->entry.interface.input_index(name);
  } catch (...) {
    engine::rethrow_for(state_->name);
  }
}

std::string Engine::device() const {
  const std::string& device = state_->options.device;
  if (state_->device.has_own_memory)
    return formatted("{} ({})", device, state_->compiler.backend->description());
  const int threads = state_->workers.count();
  return formatted("{} ({}, {} thread{})", device, state_->compiler.backend->description(), threads,
                   threads == 1 ? "" : "s");
}

PlanSummary Engine::plan() const {
  const auto& first = state_->first;
  if (!first)
    return {.pending = state_->pending,
            .host_steps = lowering::list_host_steps(state_->entry.program->start())};
  const plan::Plan& plan = first->plan;
  return {plan.whole && plan.whole->name() == "fused" && !first->rest,
          describe(plan),
          to_string(plan.graph),
          state_->pending,
          sample_axes(*first, inputs()),
          first->host_steps};
}

void Engine::wait_until_prepared() const try {
  state_->compiler.store.wait_until_prepared();
} catch (...) {
  engine::rethrow_for(state_->name);
}

Stats Engine::stats() const { return state_->startup.stats(state_->compiler.store); }
std::string Engine::trace() const { return state_->compiler.store.trace(); }

std::vector<Tensor> Engine::run(std::span<const ConstTensorView> inputs, Stream stream) const {
  return Loan(state_->callers, engine::any_on_device(inputs))->run_to_tensors(inputs, stream);
}

std::map<std::string, Tensor> Engine::run(const std::map<std::string, ConstTensorView>& inputs,
                                          Stream stream) const {
  std::vector<ConstTensorView> ordered(this->inputs().size());
  for (const auto& [name, tensor] : inputs) {
    const size_t index = input_index(name);
    if (index >= ordered.size()) ordered.resize(index + 1);
    ordered[index] = tensor;
  }
  for (const TensorInfo& input : this->inputs()) {
    if (!inputs.contains(input.name))
      fail_input("{}: input {} is missing", state_->name, in_quotes(input.name));
  }
  std::map<std::string, Tensor> named;
  auto info = outputs().begin();
  for (Tensor& output : run(ordered, stream)) named[info++->name] = std::move(output);
  return named;
}

void Engine::run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
                 Stream stream) const {
  Loan(state_->callers, engine::any_on_device(inputs) || engine::any_on_device(outputs))
      ->run_into(inputs, outputs, stream);
}

std::vector<AnyValue> Engine::run_values(std::span<const AnyValue> inputs, Stream stream) const {
  const auto is_on_device = [](const AnyValue& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    return tensor != nullptr && tensor->location() == Location::device;
  };
  return Loan(state_->callers, std::ranges::any_of(inputs, is_on_device))
      ->run_values(inputs, stream);
}

Tensor Engine::copy_to(Location location, const ConstTensorView& source, Stream stream) const {
  if (location == Location::host && source.location == location) return Tensor::copy_of(source);
  return Loan(state_->callers, location == source.location)->copy_to(location, source, stream);
}

void Engine::synchronize() const { state_->callers.synchronize(); }

Context Engine::context() const { return Context(std::make_unique<Context::State>(state_)); }

MachineLimits measure_machine(const Options& options) {
  check_options(options);
  const plan::DeviceKind& device = backends::find_device(options.device);
  if (device.measure_limits == nullptr)
    fail_unsupported("the limits of a {} device cannot be measured", device.title);
  return device.measure_limits(options);
}

}  // namespace tenon
