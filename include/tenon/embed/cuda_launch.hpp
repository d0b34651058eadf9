// Runs a generated program over a batch, through the CUDA runtime.
#pragma once

#include <cuda_runtime.h>

#include "batch.hpp"
#include "tile_packing.hpp"
#include "warp_view.hpp"

namespace tenon::embed {

template <class Program>
void check_cuda(cudaError_t status, const char* function) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string(Program::name) + "::" + function +
                           ": CUDA: " + cudaGetErrorString(status));
}

/// What a WarpView points to, besides the parameters. It is empty if no tensor core would read it.
template <class Program, class Scalar>
std::vector<std::uint32_t> pack_weights([[maybe_unused]] const std::vector<Scalar>& parameters) {
  if constexpr (runs_on_tiles<Program, Scalar>) {
    return pack_layers(Precision::float32, Program::layers, parameters.data());
  } else {
    return {};
  }
}

template <class Program, class Arguments>
__global__ void __launch_bounds__(plain_block_threads) thread_kernel(const Arguments batch) {
  run_threads<Program, Precision::float32>(batch);
}

template <class Program, int threads, class Arguments>
__global__ void __launch_bounds__(threads, 1) tile_kernel([[maybe_unused]] const Arguments batch) {
#if defined(__CUDA_ARCH__)
  if constexpr (__CUDA_ARCH__ >= first_tile_architecture * 10) {
    extern __shared__ ptx::Words shared_words[];
    run_tiles<Program, Precision::float32, portable_shared_bytes>(batch, shared_words, [] {});
  } else {
    run_threads<Program, Precision::float32>(batch);
  }
#endif
}

/// On the current device. It returns before the batch is done.
template <class Program, class Scalar, class Input, class Output>
void launch_batch(const WarpView<Program, Scalar>& view, const Input* inputs, Strides input_strides,
                  Output* outputs, Strides output_strides, std::ptrdiff_t samples,
                  cudaStream_t stream) {
  if (samples == 0) return;
  const auto check = [](cudaError_t status) { check_cuda<Program>(status, "infer_batch"); };
  using Arguments = DeviceBatch<Scalar, Strided<const Input, Program::num_inputs>,
                                Strided<Output, Program::num_outputs>>;
  Arguments batch{view.data(),
                  static_cast<const ptx::Words*>(view.packed_weights()),
                  samples,
                  {inputs, input_strides.sample, {input_strides.feature}},
                  {outputs, output_strides.sample, {output_strides.feature}}};
  void* arguments[] = {&batch};
  int device = 0;
  int processors = 0;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device));
  if constexpr (runs_on_tiles<Program, Scalar>) {
    constexpr BlockShape shape = portable_shape<Program>();
    const auto kernel = tile_kernel<Program, shape.warps * warp_size, Arguments>;
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel));
    const int bytes = attributes.ptxVersion >= first_tile_architecture ? shape.shared_bytes() : 0;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    check(cudaLaunchKernel(kernel, dim3(shape.blocks_for(samples, processors)),
                           dim3(shape.warps * warp_size), arguments, bytes, stream));
  } else {
    check(cudaLaunchKernel(thread_kernel<Program, Arguments>,
                           dim3(plain_blocks_for(samples, processors)), dim3(plain_block_threads),
                           arguments, 0, stream));
  }
}

}  // namespace tenon::embed
