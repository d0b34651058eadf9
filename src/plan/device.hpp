// A kind of device, as a row of the table in backends/devices.cpp describes it.
#pragma once

#include "plan/backend.hpp"
#include "plan/census.hpp"
#include "tenon/tenon.hpp"

namespace tenon::plan {

/// Whether the runs of a census back end compute their outputs, or only go through their launches.
enum class TrialRun { computes, only_launches };

/// The kernels that have been compiled ahead of a first run.
struct KernelTally {
  PreparedKernels report;
  std::set<Digest> counted;
};

/// A null function means that this kind of device lacks the feature.
struct DeviceKind {
  std::string_view name;   ///< In the option `device`.
  std::string_view title;  ///< In messages.
  /// Whether a machine may have several, such as "cuda:0" and "cuda:1". A run on such a device may
  /// end after its call returns.
  bool is_numbered = false;
  bool has_own_memory = false;
  /// If false, the back end reads the model's stored tensors at every run.
  bool prepares_weights = true;

  /// Null in a build that leaves this back end out.
  std::unique_ptr<Backend> (*make_backend)(const Options& options) = nullptr;

  Census (*census)() = nullptr;
  /// A back end that needs no device, and adds to `launched` each family of kernels that it meets.
  std::unique_ptr<Backend> (*make_census_backend)(const Options& options,
                                                  const std::string& architecture,
                                                  Launched& launched) = nullptr;
  TrialRun census_runs = TrialRun::only_launches;

  /// A back end whose runs only compile their kernels into the cache.
  std::unique_ptr<Backend> (*make_offline_backend)(const Options& options,
                                                   const std::string& architecture,
                                                   KernelTally& tally) = nullptr;
  MachineLimits (*measure_limits)(const Options& options) = nullptr;
  /// How many this machine has.
  int (*count)() = nullptr;
  /// Makes later work in the stream `second` wait for what is in `first` now.
  void (*order_streams)(int number, void* first, void* second) = nullptr;
};

/// The N of a device such as "cuda:N", or 0 if it has none. Nothing if N is no such number.
std::optional<int> device_number(const std::string& device);

}  // namespace tenon::plan
