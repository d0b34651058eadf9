// The WebGPU back end. It builds anywhere, but has a device only in a browser.
#pragma once

#include "backends/webgpu/runtime/gpu.hpp"
#include "backends/webgpu/shaders.hpp"
#include "plan/backend.hpp"
#include "tenon/tenon.hpp"

namespace tenon::webgpu {

std::unique_ptr<plan::Backend> make_backend(const Options& options,
                                            std::unique_ptr<Gpu> gpu = connect());

/// A back end that needs no device. Its runs only add the shaders that they launch to `launched`.
std::unique_ptr<plan::Backend> make_census_backend(const Options& options,
                                                   const std::string& architecture,
                                                   plan::Launched& launched);

}  // namespace tenon::webgpu
