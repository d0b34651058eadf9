// Running a model: Context, and the Caller that it shares with Engine::run.
#include "base/float_environment.hpp"
#include "base/strided.hpp"
#include "engine/state.hpp"

namespace tenon {
namespace engine {

void rethrow_for(const std::string& model_name) {
  try {
    throw;
  } catch (const Error& error) {
    throw error.at(model_name);
  } catch (const std::bad_alloc&) {
    fail_system("{}: out of memory", model_name);
  } catch (const std::length_error&) {
    fail_system("{}: out of memory", model_name);
  }
}

Caller::Caller(Engine::State& engine)
    : engine_(engine), resources_{engine.workers}, runner_(engine.program, resources_) {}

std::span<const TensorView> Caller::run(std::span<const ConstTensorView> inputs,
                                        const Runner::PlaceOutput* place_output) {
  const DefaultFloatEnvironment environment;
  try {
    const Interface& interface = engine_.interface;
    interface.check_input_count(inputs.size());
    const std::span<TensorView> slots = runner_.inputs(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].strides.size() != inputs[i].rank() ||
          (inputs[i].data == nullptr && inputs[i].size() > 0)) {
        fail_input("input {} needs data, and a stride for each axis",
                   in_quotes(interface.inputs[i].name));
      }
      slots[i] = as_mutable(inputs[i]);
    }
    if (!runner_.knows_inputs()) interface.check_inputs(slots);
    if (const std::optional<double>& seconds = engine_.options.timeout) {
      const std::chrono::duration<double> limit(std::min(*seconds, 1e9));
      resources_.deadline = std::chrono::steady_clock::now() +
                            std::chrono::duration_cast<std::chrono::nanoseconds>(limit);
    }
    return place_output != nullptr ? runner_.run(*place_output) : runner_.run();
  } catch (...) {
    rethrow_for(engine_.name);
  }
}

void Caller::run_into(std::span<const ConstTensorView> inputs,
                      std::span<const TensorView> outputs) {
  const std::vector<TensorInfo>& declared = engine_.interface.outputs;
  if (outputs.size() != declared.size()) {
    fail_input("{}: got {} output buffers, but the model gives {}", engine_.name, outputs.size(),
               declared.size());
  }
  const auto check = [&](size_t position, ElementType type, const Dims& shape) {
    const TensorView& buffer = outputs[position];
    if (buffer.type != type || buffer.shape != shape || buffer.strides.size() != shape.size() ||
        (buffer.data == nullptr && buffer.size() > 0)) {
      fail_input("the buffer for output {} is {}{}, but the result needs storage for {}{}",
                 in_quotes(declared[position].name), buffer.type, buffer.shape, type, shape);
    }
    return buffer;
  };
  const Runner::PlaceOutput place_output(check);
  run(inputs, &place_output);
}

std::vector<StepProfile> Caller::profile(std::span<const ConstTensorView> inputs) {
  std::vector<plan::StepTiming> timings;
  resources_.timings = &timings;
  const auto stop_timing = [](plan::Resources* resources) { resources->timings = nullptr; };
  const std::unique_ptr<plan::Resources, decltype(stop_timing)> timing(&resources_);
  run(inputs, nullptr);
  std::vector<StepProfile> steps;
  steps.reserve(timings.size());
  for (const auto& [kernel, family, detail, seconds, operations, bytes] : timings) {
    steps.push_back({family, detail, seconds, operations, bytes});
  }
  return steps;
}

}  // namespace engine

Context::Context(std::unique_ptr<State> state) : state_(std::move(state)) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

void Context::run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs) {
  state_->caller.run_into(inputs, outputs);
}

std::span<const ConstTensorView> Context::run(std::span<const ConstTensorView> inputs) {
  const std::span<const TensorView> outputs = state_->caller.run(inputs, nullptr);
  state_->outputs.assign(outputs.begin(), outputs.end());
  return state_->outputs;
}

std::vector<StepProfile> Context::profile(std::span<const ConstTensorView> inputs) {
  return state_->caller.profile(inputs);
}

}  // namespace tenon
