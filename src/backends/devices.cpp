#include "backends/devices.hpp"

#include "backends/cpu/backend.hpp"
#include "backends/cuda/backend.hpp"
#include "backends/reference/backend.hpp"
#include "backends/webgpu/backend.hpp"

namespace tenon::backends {
namespace {

constexpr auto devices = std::to_array<plan::DeviceKind>({
    {.name = "cpu",
     .title = "CPU",
     .make_backend =
         [](const Options& options) { return cpu::make_backend(options.isa, options.precision); },
     .census = cpu::census,
     .make_census_backend = cpu::make_census_backend,
     .census_runs = plan::TrialRun::computes,
     .measure_limits = cpu::measure_limits},
    {
        .name = "cuda",
        .title = "CUDA",
        .is_numbered = true,
        .has_own_memory = true,
#ifdef TENON_WITH_CUDA
        .make_backend = cuda::make_backend,
        .census = cuda::census,
        .make_census_backend = cuda::make_census_backend,
        .make_offline_backend = cuda::make_offline_backend,
        .measure_limits = cuda::measure_limits,
        .count = cuda::count_gpus,
        .order_streams = cuda::order_streams,
#endif
    },
    {
        .name = "webgpu",
        .title = "WebGPU",
        .has_own_memory = true,
#ifdef TENON_WITH_WEBGPU
        .make_backend = [](const Options& options) { return webgpu::make_backend(options); },
        .census = webgpu::census,
        .make_census_backend = webgpu::make_census_backend,
#endif
    },
    {.name = "reference",
     .title = "reference",
     .prepares_weights = false,
     .make_backend = [](const Options& /*options*/) { return reference::make_backend(); },
     .measure_limits = cpu::measure_limits},
});

}  // namespace

const plan::DeviceKind& find_device(const std::string& name) {
  std::vector<std::string> names;
  for (const plan::DeviceKind& kind : devices) {
    if (kind.name == (kind.is_numbered ? name.substr(0, name.find(':')) : name)) {
      if (!plan::device_number(name)) {
        fail_input("{0} is not a {1} device; they are {2}:0, {2}:1 and so on", in_quotes(name),
                   kind.title, kind.name);
      }
      if (kind.make_backend == nullptr)
        fail_system("this build of Tenon has no {} back end", kind.title);
      return kind;
    }
    names.emplace_back(kind.name);
    if (kind.is_numbered) names.push_back(formatted("{}:N", kind.name));
  }
  fail_input("there is no device {}; use {}", in_quotes(name), joined(names));
}

std::unique_ptr<plan::Backend> make_backend(const Options& options) {
  return find_device(options.device).make_backend(options);
}

}  // namespace tenon::backends
