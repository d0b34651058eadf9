#include "plan/execution.hpp"

#include "base/address_space.hpp"
#include "base/interruption.hpp"
#include "tensor/strided.hpp"

namespace tenon::plan {
namespace {

using Clock = std::chrono::steady_clock;

// A slice of a batch keeps its temporaries in each worker's second-level cache if it can, but has
// enough samples to be worth reading the weights for.
constexpr int64_t slice_bytes = 384 * 1024;
constexpr int64_t fewest_slice_samples = 96;
// A device is fastest with large launches, so there a batch is sliced only to bound the arena.
constexpr int64_t device_slice_bytes = int64_t{1} << 30;

double seconds_for(const Kernel& kernel, const Launch& launch) {
  if (launch.queue != nullptr) return launch.queue->seconds_for([&] { kernel.run(launch); });
  const auto start = Clock::now();
  kernel.run(launch);
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void launch(const Kernel& kernel, const std::string& name, std::span<const TensorView> operands,
            std::span<const TensorView> results, ir::Symbols symbols, Resources& resources) {
  const Launch launch{operands,          results,           symbols,
                      resources.workers, resources.scratch, resources.queue};
  if (resources.timings == nullptr) return kernel.run(launch);
  const double seconds = seconds_for(kernel, launch);
  double bytes = 0;
  for (const auto& tensors : {launch.operands, launch.results}) {
    for (const TensorView& tensor : tensors)
      bytes += static_cast<double>(byte_count(tensor.type, tensor.shape));
  }
  const std::string from = launch.operands.empty() ? "" : to_string(launch.operands[0].shape);
  const std::string to = launch.results.empty() ? "" : to_string(launch.results[0].shape);
  // A step of a loop, or of a sliced batch, runs many times and is reported once.
  auto timing = std::ranges::find(*resources.timings, &kernel, &StepTiming::kernel);
  if (timing == resources.timings->end()) {
    timing = resources.timings->insert(
        timing, {&kernel, kernel.name(),
                 formatted("{} {} -> {} {}", printable(name), from, to, kernel.settings())});
  }
  timing->seconds += seconds;
  timing->operations += kernel.operations(launch);
  timing->bytes += bytes;
}

const Place& place_at(const Step& step, size_t position) {
  const size_t operands = step.operands.size();
  return position < operands ? step.operands[position] : step.results[position - operands];
}

}  // namespace

std::unique_ptr<Runnable> make_runnable(const Plan& plan, Queue* queue) {
  return queue != nullptr ? queue->make_runnable(plan) : std::make_unique<Execution>(plan);
}

void Slicer::for_each(const Slicing& slicing, int64_t most_samples, ir::Symbols symbols,
                      std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                      Visit visit) {
  symbols_.assign(symbols.begin(), symbols.end());
  int64_t& count = symbols_[slicing.symbol];
  const int64_t samples = count;
  for (int64_t first = 0; first < samples; first += count) {
    count = std::min(most_samples, samples - first);
    slices_.clear();
    for (size_t i = 0; i < inputs.size(); ++i)
      slices_.push_back(narrowed(inputs[i], slicing.input_axes[i], first, count));
    for (size_t i = 0; i < outputs.size(); ++i)
      slices_.push_back(narrowed(outputs[i], slicing.output_axes[i], first, count));
    const std::span<const TensorView> slices = slices_;
    visit(symbols_, slices.first(inputs.size()), slices.subspan(inputs.size()));
  }
}

Execution::Execution(const Plan& plan, Memory* memory)
    : plan_(plan),
      layout_(plan.buffers),
      addresses_(plan.buffers.size()),
      staging_(plan.buffers.size(), Scratch(memory)),
      body_arena_(memory) {
  for (const Step& step : plan.steps) {
    BoundStep& bound = steps_.emplace_back();
    bound.views.resize(step.operands.size() + step.results.size());
    bound.byte_offsets.resize(bound.views.size());
    if (step.repetition) bound.body = std::make_unique<Execution>(*step.repetition->body, memory);
  }
}

void Execution::set_symbols(ir::Symbols symbols) {
  if (is_arranged_ && std::ranges::equal(symbols, symbols_)) return;
  ++version_;
  for (size_t i = 0; i < symbols.size(); ++i) {
    if (i >= symbols_.size() ||
        (symbols[i] != symbols_[i] &&
         std::ranges::count(plan_.growth.lengths, static_cast<int>(i)) == 0))
      steady_version_ = version_;
  }
  is_arranged_ = false;
  symbols_.assign(symbols.begin(), symbols.end());
  layout_.arrange(symbols);
  is_arranged_ = true;
}

void Execution::bind(const Step& step, BoundStep& bound) const {
  for (size_t i = 0; i < bound.views.size(); ++i) {
    const auto& [buffer, type, offset, strides] = place_at(step, i);
    bound.views[i] = {nullptr, type.element, ir::evaluate(type.shape, symbols_),
                      ir::evaluate(strides, symbols_)};
    bound.byte_offsets[i] =
        offset.evaluate(symbols_) * static_cast<int64_t>(byte_width(type.element));
  }
  bound.is_empty = std::ranges::all_of(std::span(bound.views).last(step.results.size()),
                                       [](const TensorView& result) { return result.size() == 0; });
  bound.version = version_;
}

void Execution::locate_buffers(std::span<const TensorView> inputs,
                               std::span<const TensorView> outputs, Scratch& arena,
                               Resources& resources) {
  std::byte* temporaries = arena.reserve(addressable(layout_.bytes()));
  for (int i = 0; i < std::ssize(addresses_); ++i) {
    const Buffer& buffer = plan_.buffers[i];
    if (buffer.kind == Buffer::Kind::arena) {
      addresses_[i] = temporaries + layout_.offset_of(i);
    } else if (buffer.kind != Buffer::Kind::constant) {
      const bool is_input = buffer.kind == Buffer::Kind::input;
      const TensorView& given = (is_input ? inputs : outputs)[buffer.position];
      addresses_[i] = given.as<std::byte>();
      if (given.is_contiguous()) continue;
      const GrowingState* state = is_input ? plan_.growth.with_input(buffer.position)
                                           : plan_.growth.with_output(buffer.position);
      if (state != nullptr && room_of(given, state->axis)) continue;
      const TensorView staged = staging_[i].tensor(given.type, given.shape);
      if (is_input) copy(given, staged, resources);
      addresses_[i] = staged.as<std::byte>();
    }
  }
}

void Execution::copy(const TensorView& source, const TensorView& target,
                     Resources& resources) const {
  launch(*plan_.copy, {}, {&source, 1}, {&target, 1}, symbols_, resources);
}

template <class Work>
void Execution::with_weights(const prepare::StepWeights* weights, Resources& resources,
                             Work work) const {
  const prepare::Hold hold(weights);
  work();
  if (resources.queue != nullptr && weights != nullptr && plan_.weights_move)
    resources.queue->complete();
}

void Execution::run(ir::Symbols symbols, std::span<const TensorView> inputs,
                    std::span<const TensorView> outputs, Scratch& arena, Resources& resources) {
  if (plan_.whole) {
    return with_weights(plan_.whole_weights, resources,
                        [&] { launch(*plan_.whole, {}, inputs, outputs, symbols, resources); });
  }
  if (plan_.slicing && symbols[plan_.slicing->symbol] > fewest_slice_samples) {
    return run_slices(*plan_.slicing, symbols, inputs, outputs, arena, resources);
  }
  run_whole(symbols, inputs, outputs, arena, resources);
}

void Execution::run_slices(const Slicing& slicing, ir::Symbols symbols,
                           std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                           Scratch& arena, Resources& resources) {
  if (bytes_a_sample_ == 0) {
    std::vector<int64_t> fewest(symbols.begin(), symbols.end());
    fewest[slicing.symbol] = fewest_slice_samples;
    set_symbols(fewest);
    bytes_a_sample_ = layout_.bytes() / fewest_slice_samples + 1;
  }
  const int64_t bytes =
      resources.queue != nullptr ? device_slice_bytes : slice_bytes * resources.workers.count();
  slicer_.for_each(
      slicing, std::max(fewest_slice_samples, bytes / bytes_a_sample_), symbols, inputs, outputs,
      [&](ir::Symbols sizes, auto from, auto to) { run_whole(sizes, from, to, arena, resources); });
}

void Execution::run_whole(ir::Symbols symbols, std::span<const TensorView> inputs,
                          std::span<const TensorView> outputs, Scratch& arena,
                          Resources& resources) {
  start(symbols, inputs, outputs, arena, resources);
  run_steps(0, steps_.size(), resources);
  finish(outputs, resources);
}

void Execution::start(ir::Symbols symbols, std::span<const TensorView> inputs,
                      std::span<const TensorView> outputs, Scratch& arena, Resources& resources) {
  if (!plan_.growth.states.empty()) {
    next_symbols_.assign(symbols.begin(), symbols.end());
    next_symbols_.resize(plan_.growth.states[0].room_symbol);
    for (const GrowingState& state : plan_.growth.states) {
      for (const TensorView* tensor : {&inputs[state.input], &outputs[state.output]})
        next_symbols_.push_back(room_of(*tensor, state.axis).value_or(tensor->shape[state.axis]));
    }
    symbols = next_symbols_;
  }
  set_symbols(symbols);
  locate_buffers(inputs, outputs, arena, resources);
}

void Execution::run_steps(size_t first, size_t last, Resources& resources) {
  for (size_t number = first; number < last; ++number) {
    check_for_stop();
    const Step& step = plan_.steps[number];
    BoundStep& bound = steps_[number];
    if (bound.version < (step.is_steady ? steady_version_ : version_)) bind(step, bound);
    if (bound.is_empty) continue;
    with_weights(step.weights, resources, [&] { run_step(step, bound, resources); });
  }
}

void Execution::finish(std::span<const TensorView> outputs, Resources& resources) const {
  // The planner makes the outputs' buffers first.
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (addresses_[i] != outputs[i].data)
      copy({addresses_[i], outputs[i].type, outputs[i].shape}, outputs[i], resources);
  }
}

void Execution::run_step(const Step& step, BoundStep& bound, Resources& resources) {
  for (size_t i = 0; i < bound.views.size(); ++i) {
    const int buffer = place_at(step, i).buffer;
    if (buffer == Place::no_buffer) continue;
    const prepare::Object& constant = plan_.buffers[buffer].constant;
    std::byte* start = constant ? constant->view().as<std::byte>() : addresses_[buffer];
    bound.views[i].data = start + bound.byte_offsets[i];
  }
  if (step.repetition) return run_loop(step, bound, resources);
  const std::span<const TensorView> views = bound.views;
  // A state that grows in place is its own start.
  if (step.is_copy && views[0].data == views[1].data && views[0].strides == views[1].strides)
    return;
  try {
    launch(*step.kernel, step.name, views.first(step.operands.size()),
           views.subspan(step.operands.size()), symbols_, resources);
  } catch (const Error& error) {
    throw error.at("node " + in_quotes(step.name));
  }
}

void Execution::run_loop(const Step& step, BoundStep& bound, Resources& resources) {
  const auto& [body, loop, is_stacked] = *step.repetition;
  const std::span<const TensorView> results = std::span(bound.views).last(step.results.size());
  bound.body_views = bound.views;
  const std::span<TensorView> inputs = std::span(bound.body_views).first(step.operands.size());
  const std::span<TensorView> outputs = std::span(bound.body_views).last(results.size());
  const int64_t trips = loop.trips.evaluate(symbols_);
  for (int64_t trip = 0; trip < trips; ++trip) {
    check_for_stop();
    for (int i = loop.state_count; i < loop.state_count + loop.sequence_count; ++i)
      inputs[i] = first_axis_at(bound.views[i], trip);
    for (size_t i = 0; i < results.size(); ++i) {
      outputs[i] = first_axis_at(results[i],
                                 is_stacked[i] ? trip : (trips - 1 - trip) % results[i].shape[0]);
    }
    bound.body->run(symbols_, inputs, outputs, body_arena_, resources);
    std::copy_n(outputs.begin(), loop.state_count, inputs.begin());
  }
}

}  // namespace tenon::plan
