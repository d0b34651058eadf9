// One caller's work on a GPU: its stream, its memory, and the faults that its kernels report.
#pragma once

#include "backends/cuda/runtime/recorder.hpp"

namespace tenon::cuda {

class GpuQueue final : public Recorder {
 public:
  /// `copy` is the back end's kernel for strided copies.
  GpuQueue(const Device& device, std::unique_ptr<plan::Kernel> copy);
  ~GpuQueue() override;

  void begin(std::optional<void*> stream) override;
  void end() noexcept override;
  std::shared_ptr<void> allocate(size_t bytes) override;
  std::unique_ptr<plan::Runnable> make_runnable(const plan::Plan& plan) override;
  Tensor make_result(ElementType type, const Dims& shape) override;
  void copy(const ConstTensorView& source, const TensorView& target, Workers& workers) override;
  double seconds_for(FunctionRef<void()> work) override;
  void synchronize() override;
  void complete() override;
  Alarm alarm_for(const std::string& node) override;
  unsigned* counters() override;

  Gpu& gpu() const { return *device_.gpu; }
  StreamHandle stream() const { return stream_.handle; }
  /// Whether the caller is capturing the stream into a graph of its own.
  bool is_captured() const { return is_captured_; }
  /// It changes whenever memory is released, which earlier recordings may refer to.
  int64_t generation() const { return generation_; }

  /// Compiles and submits what has been recorded. It is then swapped with `kept`, if that is given.
  void flush(Commands* kept = nullptr);
  std::shared_ptr<OpaqueReplay> capture(const Commands& commands);
  /// Throws if a kernel has reported a fault since the last call.
  void check_faults();

 private:
  const Device& device_;
  std::unique_ptr<plan::Kernel> copy_;
  std::shared_ptr<OpaqueStream> own_stream_;
  std::shared_ptr<OpaqueStream> capture_stream_;
  StreamIdentity stream_;
  bool is_captured_ = false;
  // Marks the end of the last call's work. A call in another stream waits for it, since both calls
  // use the same memory.
  std::shared_ptr<OpaqueEvent> finished_;
  std::array<std::shared_ptr<OpaqueEvent>, 2> clock_;
  int64_t generation_ = 0;
  std::vector<std::shared_ptr<void>> retired_;  // Released, but recorded launches still use it.
  std::shared_ptr<Fault> fault_;
  std::shared_ptr<void> counters_;
  std::map<std::string, int> node_numbers_;
};

}  // namespace tenon::cuda
