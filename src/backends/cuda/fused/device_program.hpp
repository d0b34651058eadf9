// A per-sample program with its weights on the device. The kernels around it describe its ports.
#pragma once

#include "backends/cuda/fused/fused_arguments.cuh"
#include "backends/cuda/fused/source.hpp"
#include "backends/cuda/runtime/routine.hpp"
#include "backends/cuda/weights.hpp"

namespace tenon::cuda {

/// The members of a program's `Inputs` and `Outputs`, in order: addresses and integers.
struct PortWords {
  template <class... Members>
  void add(Members... members) {
    ((arguments.words[count++] = word_of(members)), ...);
  }
  static int64_t word_of(const void* address) { return reinterpret_cast<std::intptr_t>(address); }
  static int64_t word_of(int64_t number) { return number; }

  FusedArguments arguments{};
  int count = 3;  ///< The weights and the number of samples come first.
};

class DeviceProgram {
 public:
  DeviceProgram(const Device& device, const ir::Graph& graph, sample::Program program,
                const FusedSource& source, prepare::Store& store);

  const sample::Program& program() const { return program_; }
  std::string description() const;
  double operations(const plan::Launch& launch) const;
  int warp_samples() const { return shape_ ? shape_->warp_samples() : embed::warp_size; }

  void launch(const plan::Launch& launch, int64_t samples, PortWords ports,
              bool is_contiguous) const;

 private:
  Routine routine_;
  sample::Program program_;
  sample::Work work_;
  Architecture architecture_;
  embed::Precision precision_;
  std::optional<embed::BlockShape> shape_;  // For tensor cores.
  prepare::Object parameters_;
  prepare::Object packed_;
};

}  // namespace tenon::cuda
