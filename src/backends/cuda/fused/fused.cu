// A whole per-sample program, on tensor cores or with a sample for each thread.
//
// Given: the `Program` as a generated header has it, its `Scalar`, and its `Inputs` and `Outputs`.
// Settings: is_contiguous, precision, shared_limit, has_warpgroups, most_threads, quad_rows.
#include "fused_arguments.cuh"
#include "instructions.cuh"

namespace tenon::cuda {

template <class AnyProgram, class Batch>
TENON_DEVICE void run_program(const Batch& batch) {
  constexpr auto least_precision = static_cast<embed::Precision>(precision);
  if constexpr (AnyProgram::uses_tensor_cores) {
    embed::run_tiles<AnyProgram, least_precision, shared_limit, has_warpgroups != 0>(
        batch, reinterpret_cast<ptx::Words*>(dynamic_shared_memory()),
        [] { wait_for_earlier_kernels(); });
  } else {
    wait_for_earlier_kernels();
    embed::run_threads<AnyProgram, least_precision>(batch);
  }
}

extern "C" __global__ void __launch_bounds__(most_threads, 1) tenon_fused(const FusedArguments a) {
  let_next_kernel_start();
  using Batch = embed::DeviceBatch<Scalar, Inputs, Outputs>;
  static_assert(sizeof(Batch) <= sizeof a);
  run_program<Program>(math::with_bits_of<Batch>(a));
}

}  // namespace tenon::cuda
