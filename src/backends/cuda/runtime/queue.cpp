#include "backends/cuda/runtime/queue.hpp"

#include <utility>

#include "backends/cuda/runtime/runnable.hpp"
#include "ir/interpreter.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {

GpuQueue::GpuQueue(const Device& device, std::unique_ptr<plan::Kernel> copy)
    : device_(device),
      copy_(std::move(copy)),
      own_stream_(gpu().make_stream()),
      stream_{own_stream_.get()},
      finished_(gpu().make_event()),
      fault_(std::static_pointer_cast<Fault>(gpu().allocate_pinned(sizeof(Fault)))) {
  *fault_ = {};
}

GpuQueue::~GpuQueue() { gpu().call_quietly(driver().wait_for_event, finished_.get()); }

void GpuQueue::begin(std::optional<void*> stream) {
  gpu().enter();
  try {
    auto* next = stream ? static_cast<StreamHandle>(*stream) : own_stream_.get();
    int status = 0;
    if (stream) driver().capture_status(next, &status);
    is_captured_ = status != 0;
    const StreamIdentity last = std::exchange(stream_, StreamIdentity::of(next));
    if (stream_ != last && !is_captured_) driver().order_after_event(next, finished_.get(), 0);
    check_faults();
  } catch (...) {
    Gpu::leave();
    throw;
  }
}

void GpuQueue::end() noexcept {
  commands_.clear();
  if (!is_captured_) driver().record_event.unchecked(finished_.get(), stream());
  retired_.clear();
  Gpu::leave();
}

std::shared_ptr<void> GpuQueue::allocate(size_t bytes) {
  std::shared_ptr<void> block = gpu().allocate(bytes);
  void* address = block.get();
  return {address, [this, block = std::move(block)](void*) mutable {
            ++generation_;
            if (commands_.size() > 0) retired_.push_back(std::move(block));
          }};
}

std::unique_ptr<plan::Runnable> GpuQueue::make_runnable(const plan::Plan& plan) {
  return cuda::make_runnable(plan, *this);
}

Tensor GpuQueue::make_result(ElementType type, const Dims& shape) {
  return {type, shape, gpu().allocate_in(stream(), byte_count(type, shape)), Location::device};
}

void GpuQueue::copy(const ConstTensorView& source, const TensorView& target, Workers& workers) {
  if (target.size() == 0) return;
  const bool is_from_device = source.location == Location::device;
  if (is_from_device) gpu().check_owns(source.data);
  Tensor gathered;
  if (!source.is_contiguous() && is_from_device) {
    gathered = make_result(source.type, source.shape);
    const TensorView operand = as_mutable(source);
    Scratch unused;
    copy_->run({{&operand, 1}, {&gathered.view(), 1}, {}, workers, unused, this});
    flush();
  } else if (!source.is_contiguous()) {
    gathered = Tensor::copy_of(source);
  }
  driver().copy(target.data, source.is_contiguous() ? source.data : gathered.data(),
                byte_count(source.type, source.shape), stream());
  if (!is_from_device || target.location == Location::host) synchronize();
}

double GpuQueue::seconds_for(FunctionRef<void()> work) {
  for (auto& event : clock_) {
    if (!event) event = gpu().make_event(0);
  }
  work();
  commands_.compile(device_);
  driver().record_event(clock_[0].get(), stream());
  flush();
  driver().record_event(clock_[1].get(), stream());
  synchronize();
  float milliseconds = 0;
  driver().milliseconds_between(&milliseconds, clock_[0].get(), clock_[1].get());
  return milliseconds / 1e3;
}

void GpuQueue::synchronize() {
  driver().wait_for_stream(stream());
  check_faults();
}

void GpuQueue::complete() {
  if (is_captured_) fail_input("a run under a memory budget cannot be captured");
  flush();
  synchronize();
}

void GpuQueue::flush(Commands* kept) {
  commands_.compile(device_);
  commands_.submit(stream());
  if (kept != nullptr) std::swap(commands_, *kept);
  commands_.clear();
}

std::shared_ptr<OpaqueReplay> GpuQueue::capture(const Commands& commands) {
  if (!capture_stream_) capture_stream_ = gpu().make_stream();
  return commands.capture(gpu(), capture_stream_.get());
}

Alarm GpuQueue::alarm_for(const std::string& node) {
  const auto number = static_cast<int>(node_numbers_.size());
  return {fault_.get(), node_numbers_.try_emplace(node, number).first->second};
}

unsigned* GpuQueue::counters() {
  static constexpr std::array<unsigned, counter_count> zeros{};
  if (!counters_) {
    std::shared_ptr<void> memory = gpu().allocate(sizeof zeros);
    driver().copy(memory.get(), zeros.data(), sizeof zeros, stream());
    counters_ = std::move(memory);
  }
  return static_cast<unsigned*>(counters_.get());
}

void GpuQueue::check_faults() {
  if (*static_cast<volatile int*>(&fault_->kind) == Fault::none) return;
  // The kernel may still be writing the rest, and later ones may fail for the same reason.
  driver().wait_for_stream(stream());
  const Fault fault = std::exchange(*fault_, {});
  const auto node = std::ranges::find_if(
      node_numbers_, [&](const auto& entry) { return entry.second == fault.node; });
  try {
    if (fault.kind == Fault::bad_index) ir::checked_index(fault.index, fault.size);
    fail_input("it divides an integer by zero");
  } catch (const Error& error) {
    throw error.at("node " + in_quotes(node->first));
  }
}

}  // namespace tenon::cuda
