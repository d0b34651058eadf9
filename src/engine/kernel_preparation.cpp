// Compiles a model's kernels ahead of its first run, by running it on a device that only compiles.
#include "backends/devices.hpp"
#include "engine/trial_runs.hpp"
#include "system/float_environment.hpp"

namespace tenon {

PreparedKernels prepare_kernels(const std::filesystem::path& model, const Options& options,
                                const std::string& architecture) {
  engine::check_options(options);
  const plan::DeviceKind& device = backends::find_device(options.device);
  if (device.make_offline_backend == nullptr)
    fail_input("only CUDA has kernels to compile, but the device is {}", in_quotes(options.device));
  const DefaultFloatEnvironment environment;
  plan::KernelTally tally;
  // Compiles with the sizes fixed and with them free: a later Engine may get them in `dims`, or
  // only from its inputs.
  std::vector<Options> engines(options.dims.empty() ? 1 : 2, options);
  engines.back().dims.clear();
  for (const Options& chosen : engines) {
    const auto state = engine::load_for_trials(
        model, chosen, device.make_offline_backend(chosen, architecture, tally));
    engine::run_trials(*state, options.dims, plan::TrialRun::only_launches);
  }
  return tally.report;
}

}  // namespace tenon
