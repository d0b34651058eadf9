// The CUDA driver API, opened at run time. It is declared here, so a build needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tenon::cuda {

using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using ReplayHandle = struct OpaqueReplay*;  ///< CUgraphExec

// The values are those of cuda.h.
enum class DeviceAttribute { processors = 16, major = 75, minor = 76, most_shared_bytes = 97 };
enum class FunctionAttribute { static_shared_bytes = 1, most_dynamic_shared_bytes = 8 };
enum class PointerAttribute { is_managed = 8, ordinal = 9 };
inline constexpr int out_of_memory = 2;
inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned portable_mapped_memory = 3;
inline constexpr int relaxed_capture = 2;

/// CUlaunchAttribute
struct LaunchAttribute {
  static constexpr int programmatic_stream_serialization = 6;

  int kind;
  alignas(8) std::array<int, 16> value;
};

/// CUlaunchConfig
struct LaunchConfiguration {
  std::array<int, 3> blocks;
  std::array<int, 3> threads;
  int shared_bytes;
  StreamHandle stream;
  const LaunchAttribute* attributes;
  int attribute_count;
};

[[noreturn]] void fail_in_driver(const char* symbol, int status);

/// Calling it throws an Error unless the driver succeeds. `unchecked` gives the status.
template <class... Parameters>
struct DriverFunction {
  const char* symbol;
  int (*unchecked)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    if (const int status = unchecked(arguments...); status != 0) fail_in_driver(symbol, status);
  }
};

struct Driver {
#define TENON_DRIVER(name, symbol, ...) DriverFunction<__VA_ARGS__> name{#symbol};
#include "backends/cuda/runtime/driver.inc"
};

/// Throws if this machine has no driver. TENON_CUDA_DRIVER may give the library's path.
const Driver& driver();

}  // namespace tenon::cuda
