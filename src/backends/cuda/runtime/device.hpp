// What one Engine compiles for and runs on.
#pragma once

#include "backends/cuda/runtime/gpu.hpp"
#include "backends/cuda/runtime/kernel_cache.hpp"
#include "tenon/element_type.hpp"

namespace tenon::cuda {

/// The least precision that the caller accepts in products.
enum class Precision { model, tf32, fp16, bf16 };

class Uploader;
std::shared_ptr<Uploader> make_uploader();

struct Device {
  Gpu* gpu;  ///< Null if kernels are only compiled.
  Architecture architecture;
  Precision precision;
  std::optional<KernelCache> cache;  ///< Empty if kernels are only listed.
  std::shared_ptr<Uploader> uploader = make_uploader();

  /// The 16-bit type that the precision names, if any.
  ElementType accepted_half() const {
    return precision == Precision::fp16   ? ElementType::float16
           : precision == Precision::bf16 ? ElementType::bfloat16
                                          : ElementType::undefined;
  }
};

}  // namespace tenon::cuda
