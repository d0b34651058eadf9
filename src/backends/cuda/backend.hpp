// The CUDA back end. It opens the driver and NVRTC when it is first asked for.
#pragma once

#include "plan/device.hpp"

namespace tenon::cuda {

int count_gpus();

/// Throws an Error that names CUDA if the driver, NVRTC or the GPU is missing.
std::unique_ptr<plan::Backend> make_backend(const Options& options);

/// A back end whose runs only compile their kernels into the cache, and count them in `tally`.
/// Outputs that have storage are computed by the interpreter, since a later stage may need them.
/// With no `architecture` it takes the GPU's.
std::unique_ptr<plan::Backend> make_offline_backend(const Options& options,
                                                    const std::string& architecture,
                                                    plan::KernelTally& tally);

/// One family for each embedded .cu file.
plan::Census census();

/// A back end whose runs only add their kernels to `launched`. It needs no driver and no NVRTC.
std::unique_ptr<plan::Backend> make_census_backend(const Options& options,
                                                   const std::string& architecture,
                                                   plan::Launched& launched);

/// Makes later work in `second` wait for what is in `first` now. The caller does not wait.
void order_streams(int ordinal, void* first, void* second);

/// Operations and bytes a second, at best.
MachineLimits measure_limits(const Options& options);

}  // namespace tenon::cuda
