// A copy of a model's weights on a GPU, for CUDA programs without Kokkos.
#pragma once

#include <memory>

#include "cuda_launch.hpp"

namespace tenon::embed {

/// Its copies share the weights. A wrong argument throws std::invalid_argument, and a failure of
/// CUDA std::runtime_error.
template <class Program, class Scalar>
class CudaModel {
 public:
  /// On the current device, which must also be current for each batch.
  template <class Model, class = std::enable_if_t<std::is_base_of_v<Program, Model>>>
  explicit CudaModel(const Model& model)
      : parameters_(upload(model.get_parameters())),
        packed_(upload(pack_weights<Program>(model.get_parameters()))) {}

  /// For kernels. It is valid until the last copy of this object ends.
  WarpView<Program, Scalar> view() const {
    return {static_cast<const Scalar*>(parameters_.get()), packed_.get()};
  }

  /// inputs[sample][feature], in memory that the GPU can reach. It does not wait for the result,
  /// unless the outputs overlap the inputs.
  void infer_batch(const Scalar* inputs, Scalar* outputs, std::ptrdiff_t samples,
                   cudaStream_t stream = nullptr) const {
    infer_batch(inputs, {1, Program::num_inputs}, outputs, {1, Program::num_outputs}, samples,
                stream);
  }

  void infer_batch(const Scalar* inputs, Strides input_strides, Scalar* outputs,
                   Strides output_strides, std::ptrdiff_t samples,
                   cudaStream_t stream = nullptr) const {
    check_batch<Program>("infer_batch", inputs, outputs, samples);
    if (!overwrites_inputs<Program>(inputs, input_strides, outputs, output_strides, samples))
      return launch_batch(view(), inputs, input_strides, outputs, output_strides, samples, stream);

    // The copy covers the inputs' whole address range, so the same strides apply to it.
    const ByteRange span =
        range_of(BatchMemory(inputs, input_strides, Program::num_inputs, samples).memory());
    const auto before = (reinterpret_cast<std::uintptr_t>(inputs) - span.first) / sizeof(Scalar);
    const std::shared_ptr<void> copy = allocate(span.length);
    check(cudaMemcpyAsync(copy.get(), inputs - before, span.length, cudaMemcpyDefault, stream));
    launch_batch(view(), static_cast<const Scalar*>(copy.get()) + before, input_strides, outputs,
                 output_strides, samples, stream);
    check(cudaStreamSynchronize(stream));
  }

 private:
  static void check(cudaError_t status) { check_cuda<Program>(status, "OnDevice"); }

  static std::shared_ptr<void> allocate(std::size_t bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes));
    return {memory, [](void* block) { cudaFree(block); }};
  }

  template <class T>
  static std::shared_ptr<void> upload(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    std::shared_ptr<void> owner = allocate(values.size() * sizeof(T));
    check(
        cudaMemcpy(owner.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    // A small copy may still be under way, and not every stream would wait for it.
    check(cudaStreamSynchronize(nullptr));
    return owner;
  }

  std::shared_ptr<void> parameters_;
  std::shared_ptr<void> packed_;
};

}  // namespace tenon::embed
