#include "backends/webgpu/runtime/queue.hpp"

#include <utility>

#include "backends/webgpu/runtime/words.hpp"
#include "base/address_space.hpp"
#include "ir/interpreter.hpp"
#include "plan/dry_run.hpp"
#include "tensor/strided.hpp"

namespace tenon::webgpu {
namespace {

// The most that WebGPU may ask of a uniform's alignment, and a block that any adapter can have.
constexpr int64_t argument_alignment = 256 / sizeof(Word);
constexpr int64_t argument_block_words = 16384 / sizeof(Word);

/// As in library/launch.wgsl.
struct Alarm {
  enum Fault : Word { none, bad_index, division_by_zero, overflow };

  Word is_raised;
  Fault fault;
  Word node;
  Word index;
  Word size;
};
using AlarmWords = std::array<Word, sizeof(Alarm) / sizeof(Word)>;

/// What the address of a tensor that stays on the device points to. Its elements may be narrower
/// than words, so its memory is not reserved until its type is known.
struct Resident {
  Scratch memory;
  size_t bytes;  ///< That were asked for. A state that grows has room beyond its elements.
  bool has_value = false;
  /// The subject of the segment that reads it back. Each tensor has its own, because lowering a
  /// stage and matching its signature may fetch tensors in different orders.
  int subject = 0;
};

// Stages run in the same order at every attempt, so their segments share a subject.
constexpr int stage_subject = 0;

bool is_read_back(const TensorView& output) {
  return output.location == Location::host && output.data != nullptr && output.size() > 0;
}

}  // namespace

class Queue::Segments final : public plan::Runnable {
 public:
  Segments(const plan::Plan& plan, Queue& queue)
      : graph_(plan.graph), queue_(queue), execution_(plan, &queue.heap_) {}

  void run(ir::Symbols symbols, Views inputs, Views outputs, Scratch& /*arena*/,
           plan::Resources& resources) override {
    for (const TensorView& output : outputs) {
      if (output.location != Location::host)
        output.as<Resident>()->subject = ++queue_.resident_count_;
    }
    queue_.run_segment(stage_subject, outputs, [&] {
      WorkingMemory& memory = *queue_.memory_;
      const std::vector<TensorView> from = queue_.place(inputs, memory.inputs, false);
      for (size_t i = 0; i < inputs.size(); ++i) {
        try {
          if (inputs[i].location == Location::host) upload(queue_.heap_, inputs[i], from[i].data);
        } catch (const Error& error) {
          throw error.at("the value " + in_quotes(graph_[graph_.inputs[i]].name));
        }
      }
      std::vector<TensorView> to = queue_.place(outputs, memory.outputs, true);
      execution_.run(symbols, from, to, memory.arena, resources);
      return to;
    });
  }

 private:
  const ir::Graph& graph_;
  Queue& queue_;
  plan::Execution execution_;
};

Queue::WorkingMemory::WorkingMemory(Heap& heap)
    : inputs(&heap),
      outputs(&heap),
      arena(&heap),
      scratch(&heap),
      spare(&heap),
      alarm(heap.allocate(sizeof(Alarm))) {}

std::shared_ptr<void> Queue::allocate(size_t bytes) {
  return std::make_shared<Resident>(Resident{Scratch(&heap_), bytes});
}

std::unique_ptr<plan::Runnable> Queue::make_runnable(const plan::Plan& plan) {
  return std::make_unique<Segments>(plan, *this);
}

Tensor Queue::make_result(ElementType /*type*/, const Dims& /*shape*/) {
  fail_unsupported("on WebGPU, a caller's tensors are on the host");
}

double Queue::seconds_for(FunctionRef<void()> /*work*/) {
  fail_unsupported("on WebGPU the steps are submitted together, and cannot be timed one by one");
}

void Queue::copy(const ConstTensorView& source, const TensorView& target, Workers& workers) {
  if (target.location != Location::host) make_result(target.type, target.shape);
  TensorView resident = as_mutable(source);
  if (!resident.is_contiguous()) {
    // A state is read back together with its spare room.
    const Tensor whole(source.type, {source.shape[0] * source.strides[0]});
    resident.shape = whole.shape();
    resident.strides = {1};
    copy(resident, whole.view(), workers);
    return copy_elements({whole.data(), source.type, source.shape, source.strides}, target);
  }
  run_segment(resident.as<Resident>()->subject, {&target, 1}, [&] {
    return place({&resident, 1}, memory_->inputs, false);
  });
}

int Queue::number_of(const std::string& node) {
  return node_numbers_.try_emplace(node, static_cast<int>(node_numbers_.size())).first->second;
}

Spot Queue::add_arguments(std::span<const Word> words) {
  int64_t start = round_up(std::ssize(arguments_), argument_alignment);
  if (start % argument_block_words + std::ssize(words) > argument_block_words)
    start = round_up(start, argument_block_words);
  arguments_.resize(addressable(start));
  arguments_.insert(arguments_.end(), words.begin(), words.end());
  auto& blocks = memory_->argument_blocks;
  const auto block = static_cast<size_t>(start / argument_block_words);
  if (block == blocks.size()) blocks.push_back(heap_.allocate(argument_block_words * sizeof(Word)));
  return {heap_.find(blocks[block].get()).block->pages[0],
          static_cast<int>(start % argument_block_words)};
}

void Queue::run_segment(int subject, Views outputs,
                        FunctionRef<std::vector<TensorView>()> record) try {
  const bool is_first = !std::exchange(has_begun_, true);
  if (!heap_.gpu().open_answer(subject)) {
    // The time limit counts from the run's first attempt.
    if (is_first)
      deadline_ = current_deadline() ? std::optional(*current_deadline()) : std::nullopt;
    const DeadlineScope deadline(deadline_ ? &*deadline_ : nullptr);
    if (!memory_) memory_.emplace(heap_);
    arguments_.clear();
    submit(subject, outputs, record());
    if (!heap_.gpu().open_answer(subject)) throw Suspended();
  }
  take_answer(outputs);
} catch (const Error&) {
  memory_.reset();
  throw;
}

/// Where the tensors are on the device. The host's tensors lie one after another in `staging`, so
/// that they share a binding.
std::vector<TensorView> Queue::place(Views tensors, Scratch& staging, bool are_results) {
  const auto room_for = [](const TensorView& tensor) {
    const int64_t bytes = checked_multiply(tensor.size(), sizeof(Word));
    return tensor.location == Location::host ? round_up(bytes, memory_alignment) : 0;
  };
  int64_t bytes = 0;
  for (const TensorView& tensor : tensors) bytes = checked_add(bytes, room_for(tensor));
  std::byte* next = staging.reserve(addressable(bytes));
  std::vector<TensorView> placed;
  for (const TensorView& tensor : tensors) {
    const ElementType type = word_type(tensor.type);
    if (tensor.location == Location::host) {
      placed.emplace_back(next, type, tensor.shape);
      next += room_for(tensor);
      continue;
    }
    Resident& resident = *tensor.as<Resident>();
    resident.has_value |= are_results;
    if (!resident.has_value) fail_system("a value was dropped while the run waited for WebGPU");
    const auto words = static_cast<int64_t>(resident.bytes / byte_width(tensor.type));
    placed.emplace_back(resident.memory.tensor(type, {words}).data, type, tensor.shape,
                        tensor.strides);
  }
  return placed;
}

void Queue::submit(int subject, Views outputs, Views placed) {
  const std::span<const Word> arguments = arguments_;
  for (size_t first = 0; first < arguments.size(); first += argument_block_words) {
    heap_.write(
        memory_->argument_blocks[first / argument_block_words].get(),
        arguments.subspan(first, std::min<size_t>(argument_block_words, arguments.size() - first)));
  }
  const AlarmWords silent{};
  heap_.write(memory_->alarm.get(), silent);
  const auto read_back = [&](const void* source, int64_t words) {
    heap_.for_each_page(heap_.find(source), words, [&](Spot spot, int64_t /*done*/, int count) {
      heap_.gpu().read_back(spot, count);
    });
  };
  read_back(memory_->alarm.get(), silent.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_read_back(outputs[i])) read_back(placed[i].data, placed[i].size());
  }
  heap_.gpu().submit(subject);
}

void Queue::take_answer(Views outputs) {
  const auto take = [&](std::span<Word> words) { heap_.gpu().take_answer(words); };
  AlarmWords words;
  take(words);
  if (const auto alarm = std::bit_cast<Alarm>(words); alarm.is_raised != 0) {
    const auto node = std::ranges::find_if(
        node_numbers_, [&](const auto& entry) { return entry.second == alarm.node; });
    try {
      if (alarm.fault == Alarm::bad_index) ir::checked_index(alarm.index, alarm.size);
      if (alarm.fault == Alarm::division_by_zero) fail_input("it divides an integer by zero");
      fail_unsupported("WebGPU holds a 64-bit integer in 32 bits, and a result does not fit");
    } catch (const Error& error) {
      throw error.at("node " + in_quotes(node->first));
    }
  }
  for (const TensorView& output : outputs) {
    if (is_read_back(output)) download(output, take);
  }
}

namespace {

class DryRunQueue final : public Queue {
 public:
  DryRunQueue(Heap& heap, plan::Launched& launched) : Queue(heap), launched_(launched) {}

  std::shared_ptr<void> allocate(size_t bytes) override { return tenon::allocate(bytes); }
  Location location() const override { return Location::host; }
  void note_launch(const char* shader) override { launched_.insert(shader); }
  std::unique_ptr<plan::Runnable> make_runnable(const plan::Plan& plan) override {
    return plan::dry_run(plan, Queue::make_runnable(plan));
  }

 private:
  plan::Launched& launched_;
};

}  // namespace

std::unique_ptr<plan::Queue> make_dry_run_queue(Heap& heap, plan::Launched& launched) {
  return std::make_unique<DryRunQueue>(heap, launched);
}

}  // namespace tenon::webgpu
