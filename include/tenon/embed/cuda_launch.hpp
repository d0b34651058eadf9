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

/// What a WarpView points to, besides the parameters: the weights as a warp takes them, and then as
/// a warpgroup does if one would. It is empty if no tensor core would read it.
template <class Program, class Scalar>
std::vector<std::uint32_t> pack_weights([[maybe_unused]] const std::vector<Scalar>& parameters) {
  std::vector<std::uint32_t> words;
  if constexpr (Program::uses_tensor_cores) {
    const auto pack = [&](int team) {
      const auto packed =
          pack_layers(full_precision<Scalar>, team, Program::layers, parameters.data());
      words.insert(words.end(), packed.begin(), packed.end());
    };
    pack(1);
    if (const int team = shape_in_header<Program, Scalar>(true).team; team > 1) pack(team);
  }
  return words;
}

template <class Program, class Scalar, class Arguments>
__global__ void __launch_bounds__(plain_block_threads) thread_kernel(const Arguments batch) {
  run_threads<Program, full_precision<Scalar>>(batch);
}

// Only code for sm_90a may use Hopper's warpgroups, and the host cannot know what was built. So
// there are two kernels. The one that does not suit the build is empty, and says so by allowing one
// thread.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && !defined(__CUDACC_DEBUG__)
#define TENON_SUITS_BUILD(is_for_hopper) (is_for_hopper)
#else
#define TENON_SUITS_BUILD(is_for_hopper) (!(is_for_hopper))
#endif

template <class Program, class Scalar, bool is_for_hopper, int threads, class Arguments>
__global__ void __launch_bounds__(TENON_SUITS_BUILD(is_for_hopper) ? threads : 1, 1)
    tile_kernel([[maybe_unused]] const Arguments batch) {
#if defined(__CUDA_ARCH__)
  if constexpr (TENON_SUITS_BUILD(is_for_hopper)) {
    if constexpr (__CUDA_ARCH__ >= first_tile_architecture * 10) {
      extern __shared__ __align__(128) ptx::Words shared_words[];
      run_tiles<Program, full_precision<Scalar>, shared_limit_of_header(is_for_hopper),
                is_for_hopper>(batch, shared_words, [] {});
    } else {
      run_threads<Program, full_precision<Scalar>>(batch);
    }
  }
#endif
}
#undef TENON_SUITS_BUILD

/// Hopper's kernel if the device has it, and otherwise the other one.
template <class Program, bool is_for_hopper = true, class Scalar, class Inputs, class Outputs>
void launch_tiles(DeviceBatch<Scalar, Inputs, Outputs> batch, int processors, cudaStream_t stream) {
  const auto check = [](cudaError_t status) { check_cuda<Program>(status, "infer_batch"); };
  constexpr BlockShape shape = shape_in_header<Program, Scalar>(is_for_hopper);
  constexpr int threads = shape.warps * warp_size;
  const auto kernel = tile_kernel<Program, Scalar, is_for_hopper, threads, decltype(batch)>;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel));
  if constexpr (is_for_hopper) {
    if (attributes.maxThreadsPerBlock == 1)
      return launch_tiles<Program, false>(batch, processors, stream);
  }
  if (shape.team > 1) batch.packed += Program::tile_footprint.vectors(full_precision<Scalar>);
  const int bytes = attributes.ptxVersion >= first_tile_architecture ? shape.shared_bytes() : 0;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  void* arguments[] = {&batch};
  check(cudaLaunchKernel(kernel, dim3(shape.blocks_for(batch.samples, processors)), dim3(threads),
                         arguments, bytes, stream));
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
  int device = 0;
  int processors = 0;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device));
  if constexpr (Program::uses_tensor_cores) {
    launch_tiles<Program>(batch, processors, stream);
  } else {
    void* arguments[] = {&batch};
    check(cudaLaunchKernel(thread_kernel<Program, Scalar, Arguments>,
                           dim3(plain_blocks_for(samples, processors)), dim3(plain_block_threads),
                           arguments, 0, stream));
  }
}

}  // namespace tenon::embed
