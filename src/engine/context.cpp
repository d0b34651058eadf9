// Running a model: Context, and the Caller that it shares with Engine::run.
#include "base/deadline.hpp"
#include "engine/state.hpp"
#include "engine/values.hpp"
#include "system/float_environment.hpp"
#include "tensor/strided.hpp"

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

Caller::Caller(Engine::State& engine) : Caller(engine, engine.entry) {}

Caller::Caller(Engine::State& engine, Entry& entry)
    : engine_(engine),
      interface_(entry.interface),
      queue_(engine.compiler.backend->make_queue()),
      resources_{engine.workers, queue_.get()},
      heap_(entry.model->strings),
      plain_(entry, resources_, heap_),
      feedback_(interface_, queue_.get()),
      input_copies_(resources_) {}

std::optional<void*> Caller::stream_for(Stream given, bool has_device_tensor) const {
  if (!has_device_tensor) return given.handle;
  if (!queue_) fail_input("a tensor is on a GPU, but the Engine's device is not cuda");
  return given.handle.value_or(nullptr);
}

Caller::Route& Caller::route_for(std::span<const ConstTensorView>& inputs) {
  if (inputs.size() == interface_.inputs.size()) return plain_;
  sort_inputs(interface_, inputs, given_, overridden_);
  inputs = given_;
  if (overridden_.empty()) return plain_;
  for (const auto& route : overriding_) {
    if (route->overridden == overridden_) return *route;
  }
  const std::shared_ptr<Entry> entry = engine_.overriding.entry_for(overridden_);
  auto route = std::make_unique<Route>(*entry, resources_, heap_);
  route->overridden = overridden_;
  route->owner = entry;
  if (overriding_.size() == most_variants) {
    // An input of this call may be a result that the last call's route owns, so keep that route.
    const bool is_last = overriding_.front().get() == last_route_;
    overriding_.erase(overriding_.begin() + (is_last ? 1 : 0));
  }
  return *overriding_.emplace_back(std::move(route));
}

std::span<const TensorView> Caller::run(std::span<const ConstTensorView> inputs,
                                        const Runner::PlaceOutput* place_output, Stream stream) {
  if (place_output != nullptr) return run_over(inputs, {}, place_output, stream);
  const std::span<const TensorView> results = run_over(inputs, own_results_, nullptr, stream);
  own_results_.clear();
  for (size_t i = 0; i < results.size(); ++i) {
    if (!feedback_.keeps(i)) own_results_.push_back(results[i]);
  }
  return results;
}

std::span<const TensorView> Caller::run_over(std::span<const ConstTensorView> inputs,
                                             std::span<const TensorView> written,
                                             const Runner::PlaceOutput* place_output,
                                             Stream stream) try {
  const DefaultFloatEnvironment environment;
  if (!has_values_) {
    interface_.require_numbers();
    heap_.clear();
  }
  const Location location = any_on_device(inputs) ? Location::device : Location::host;
  if (!feedback_.is_empty()) inputs = feedback_.complete(inputs);
  Route& route = route_for(inputs);
  Runner& runner = route.runner;
  const std::span<TensorView> slots = runner.inputs(inputs.size() + (engine_.keys ? 1 : 0));
  if (engine_.keys) {
    if (!key_) key_ = engine_.keys->next();
    slots.back() = {key_->data(), {1, ops::run_key_size}};
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].strides.size() != inputs[i].rank() ||
        (inputs[i].data == nullptr && inputs[i].size() > 0)) {
      fail_input("input {} needs data, and a stride for each axis",
                 in_quotes(route.interface.inputs[i].name));
    }
    slots[i] = as_mutable(inputs[i]);
  }
  const plan::QueueScope scope(queue_.get(), stream_for(stream, any_on_device(inputs)));
  if (!runner.knows_inputs()) route.interface.check_inputs(slots);
  const DeadlineScope deadline(engine_.options.timeout, "the run");
  check_deadline();
  input_copies_.protect(slots, written);

  const auto place = [&](size_t position, ElementType type, const Dims& shape) {
    return place_output != nullptr ? (*place_output)(position, type, shape)
                                   : runner.own_output(position, location, type, shape);
  };
  const std::span<const TensorView> outputs = runner.run(Runner::PlaceOutput(place), &feedback_);
  feedback_.advance();
  key_.reset();
  last_route_ = &route;
  engine_.startup.note_result();
  return outputs;
} catch (...) {
  rethrow_for(engine_.name);
}

bool Caller::repeats(std::span<const ConstTensorView> inputs,
                     std::span<const TensorView> outputs) try {
  const bool is_plain = !queue_ && feedback_.is_empty() && !engine_.options.timeout &&
                        !engine_.keys && !interface_.needs_values;
  Runner& runner = plain_.runner;
  if (!is_plain || !runner.takes_as_repeat(inputs, outputs)) return false;
  const DefaultFloatEnvironment environment;
  runner.repeat();
  return true;
} catch (...) {
  rethrow_for(engine_.name);
}

void Caller::run_into(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
                      Stream stream) {
  if (repeats(inputs, outputs)) return;
  const std::vector<TensorInfo>& declared = interface_.outputs;
  if (outputs.size() != declared.size()) {
    fail_input("{}: got {} output buffers, but the model gives {}", engine_.name, outputs.size(),
               declared.size());
  }
  for (size_t i = 0; i < outputs.size() && !feedback_.is_empty(); ++i) {
    if (feedback_.keeps(i) && outputs[i].type != ElementType::undefined)
      fail_input("{}: output {} is bound, so it takes no buffer", engine_.name,
                 in_quotes(declared[i].name));
  }
  if (const auto shared = find_shared_buffer(outputs)) {
    fail_input("{}: the outputs {} and {} are given the same buffer, or overlapping ones",
               engine_.name, in_quotes(declared[shared->first].name),
               in_quotes(declared[shared->second].name));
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
  stream.handle = stream_for(stream, any_on_device(outputs));
  run_over(inputs, outputs, &place_output, stream);
}

std::vector<Tensor> Caller::run_to_tensors(std::span<const ConstTensorView> inputs, Stream stream) {
  std::vector<Tensor> outputs(interface_.outputs.size());
  const bool is_on_device = any_on_device(inputs);
  const auto allocate_output = [&](size_t position, ElementType type, const Dims& shape) {
    return (outputs[position] =
                is_on_device ? queue_->make_result(type, shape) : Tensor(type, shape))
        .view();
  };
  const Runner::PlaceOutput place_output(allocate_output);
  run(inputs, &place_output, stream);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto& classes = interface_.string_classes[i]; classes && !feedback_.keeps(i))
      outputs[i] = Tensor::of_strings(outputs[i], classes);
  }
  return outputs;
}

std::vector<AnyValue> Caller::run_values(std::span<const AnyValue> inputs, Stream stream) {
  const auto end = [](Caller* caller) {
    caller->has_values_ = false;
    caller->heap_.clear();
  };
  has_values_ = true;
  const std::unique_ptr<Caller, decltype(end)> scope(this);
  std::vector<Tensor> tensors;
  try {
    interface_.check_input_count(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorInfo& info = interface_.input(i);
      const bool is_missing = inputs[i].index() == 0 && !info.is_optional;
      if (is_missing && i < interface_.inputs.size() && info.needs_values())
        fail_input("input {} is missing", in_quotes(info.name));
      tensors.push_back(numbers_for(info, inputs[i], heap_));
    }
  } catch (...) {
    rethrow_for(engine_.name);
  }
  tensors = run_to_tensors(std::vector<ConstTensorView>(tensors.begin(), tensors.end()), stream);
  std::vector<AnyValue> results(tensors.size());
  try {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const TensorInfo& info = interface_.outputs[i];
      if (info.needs_values()) {
        const bool is_away = tensors[i].location() != Location::host;
        results[i] = value_from(
            info, is_away ? copy_to(Location::host, tensors[i], stream) : tensors[i], heap_);
      } else if (!feedback_.keeps(i)) {
        results[i] = tensors[i];
      }
    }
  } catch (...) {
    rethrow_for(engine_.name);
  }
  return results;
}

size_t Caller::take_working_bytes() {
  if (queue_ || last_route_ == nullptr) return 0;
  return resources_.scratch.take_peak() + last_route_->runner.take_working_bytes();
}

Tensor Caller::copy_to(Location location, const ConstTensorView& source, Stream stream) {
  const plan::QueueScope scope(queue_.get(), stream_for(stream, true));
  Tensor copy = location == Location::host ? Tensor(source.type, source.shape)
                                           : queue_->make_result(source.type, source.shape);
  queue_->copy(source, copy.view(), resources_.workers);
  return copy;
}

void Caller::synchronize() try {
  const plan::QueueScope scope(queue_.get(), std::nullopt);
  if (queue_) queue_->synchronize();
} catch (...) {
  rethrow_for(engine_.name);
}

void Caller::bind(std::string_view output, std::string_view input) try {
  feedback_.bind(output, input);
} catch (...) {
  rethrow_for(engine_.name);
}

void Caller::drop_last(int64_t positions) try { feedback_.drop_last(positions); } catch (...) {
  rethrow_for(engine_.name);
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

void Context::run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
                  Stream stream) {
  state_->caller.run_into(inputs, outputs, stream);
}

std::span<const ConstTensorView> Context::run(std::span<const ConstTensorView> inputs,
                                              Stream stream) {
  const std::span<const TensorView> outputs = state_->caller.run(inputs, nullptr, stream);
  state_->outputs.assign(outputs.begin(), outputs.end());
  return state_->outputs;
}

std::vector<Tensor> Context::run_to_tensors(std::span<const ConstTensorView> inputs,
                                            Stream stream) {
  return state_->caller.run_to_tensors(inputs, stream);
}

std::vector<AnyValue> Context::run_values(std::span<const AnyValue> inputs, Stream stream) {
  return state_->caller.run_values(inputs, stream);
}

std::vector<StepProfile> Context::profile(std::span<const ConstTensorView> inputs) {
  return state_->caller.profile(inputs);
}

void Context::bind(std::string_view output, std::string_view input) {
  state_->caller.bind(output, input);
}

void Context::drop_last(std::int64_t positions) { state_->caller.drop_last(positions); }

void Context::synchronize() { state_->caller.synchronize(); }

}  // namespace tenon
