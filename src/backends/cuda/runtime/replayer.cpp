#include "backends/cuda/runtime/replayer.hpp"

namespace tenon::cuda {
namespace {

// A graph takes longer to launch than a kernel or two.
constexpr size_t fewest_launches_of_a_graph = 3;

}  // namespace

void Replayer::run(ir::Symbols symbols, std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs, Scratch& arena,
                   plan::Resources& resources) {
  if (resources.timings != nullptr)
    return execution_.run(symbols, inputs, outputs, arena, resources);
  if (grows_in_place(inputs, outputs))
    return run_growing(symbols, inputs, outputs, arena, resources);
  describe_call(symbols, inputs, outputs);
  Recording& recording = find_recording();
  if (!recording.key.empty()) return repeat(recording);

  for (const auto tensors : {inputs, outputs}) {
    for (const TensorView& tensor : tensors) {
      if (tensor.size() > 0) queue_.gpu().check_owns(tensor.data);
    }
  }
  execution_.run(symbols, inputs, outputs, arena, resources);
  queue_.flush(&recording.commands);
  // If memory grew meanwhile, the key has an old generation and never matches.
  if (!plan_.weights_move) recording.key = key_;
}

bool Replayer::grows_in_place(std::span<const TensorView> inputs,
                              std::span<const TensorView> outputs) const {
  return !plan_.growth.states.empty() && !plan_.weights_move && !plan_.slicing &&
         std::ranges::all_of(plan_.growth.states, [&](const plan::GrowingState& state) {
           return inputs[state.input].data == outputs[state.output].data &&
                  inputs[state.input].strides == outputs[state.output].strides;
         });
}

// The first few steps work out the lengths, and are launched anew. The rest read them from memory.
void Replayer::run_growing(ir::Symbols symbols, std::span<const TensorView> inputs,
                           std::span<const TensorView> outputs, Scratch& arena,
                           plan::Resources& resources) {
  const plan::Growth& growth = plan_.growth;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (growth.with_input(i) == nullptr && inputs[i].size() > 0)
      queue_.gpu().check_owns(inputs[i].data);
  }
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (growth.with_output(i) == nullptr && outputs[i].size() > 0)
      queue_.gpu().check_owns(outputs[i].data);
  }
  execution_.start(symbols, inputs, outputs, arena, resources);
  execution_.run_steps(0, growth.first_steady_step, resources);
  queue_.flush();

  key_.assign(execution_.symbols().begin(), execution_.symbols().end());
  for (const int length : growth.lengths) key_[length] = -1;
  key_.push_back(queue_.generation());
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    if (plan_.buffers[i].last_step >= growth.first_steady_step)
      key_.push_back(reinterpret_cast<std::intptr_t>(execution_.addresses()[i]));
  }
  if (Recording& recording = find_recording(); !recording.key.empty()) {
    repeat(recording);
  } else {
    // A kernel takes an axis of one position for a broadcast, and so gets no stride along it.
    queue_.used_lengths = std::ranges::any_of(growth.states, [&](const plan::GrowingState& state) {
      return outputs[state.output].shape[state.axis] <= 1;
    });
    execution_.run_steps(growth.first_steady_step, plan_.steps.size(), resources);
    queue_.flush(&recording.commands);
    if (!queue_.used_lengths) recording.key = key_;
  }
  execution_.finish(outputs, resources);
  queue_.flush();
}

Replayer::Recording& Replayer::find_recording() {
  auto* const found = std::ranges::find(recordings_, key_, &Recording::key);
  auto* const taken = found != recordings_.end() ? found : found - 1;
  std::rotate(recordings_.begin(), taken, taken + 1);
  Recording& recording = recordings_.front();
  if (found == recordings_.end()) {
    recording.key.clear();
    recording.graph = nullptr;
  }
  return recording;
}

void Replayer::describe_call(ir::Symbols symbols, std::span<const TensorView> inputs,
                             std::span<const TensorView> outputs) {
  key_.assign(symbols.begin(), symbols.end());
  key_.push_back(queue_.generation());
  for (const auto tensors : {inputs, outputs}) {
    for (const TensorView& tensor : tensors) {
      key_.push_back(reinterpret_cast<std::intptr_t>(tensor.data));
      key_.insert(key_.end(), tensor.strides.begin(), tensor.strides.end());
    }
  }
}

void Replayer::repeat(Recording& recording) {
  if (recording.commands.size() < fewest_launches_of_a_graph || queue_.is_captured())
    return recording.commands.submit(queue_.stream());
  if (!recording.graph) recording.graph = queue_.capture(recording.commands);
  driver().replay(recording.graph.get(), queue_.stream());
}

}  // namespace tenon::cuda
