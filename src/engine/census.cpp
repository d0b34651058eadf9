#include "engine/census.hpp"

#include "backends/devices.hpp"
#include "engine/trial_runs.hpp"
#include "lowering/random_key.hpp"
#include "lowering/support.hpp"
#include "onnx/reader.hpp"
#include "system/float_environment.hpp"

namespace tenon::engine {
namespace {

const plan::DeviceKind& device_with_kernels(const std::string& name) {
  const plan::DeviceKind& device = backends::find_device(name);
  if (device.census == nullptr) fail_input("the device {} has no kernels", in_quotes(name));
  return device;
}

/// Whether the plan that was made at loading serves every valid call.
bool has_one_plan(const Engine::State& engine) {
  return engine.first && !engine.first->rest && !engine.first->stage.facts.made_choices();
}

}  // namespace

plan::Census census_of(const std::string& device) { return device_with_kernels(device).census(); }

ModelCensus take_census(const std::filesystem::path& model, const Options& options,
                        const std::string& architecture) {
  check_options(options);
  const DefaultFloatEnvironment environment;
  const plan::DeviceKind& device = device_with_kernels(options.device);
  plan::Launched launched;
  const auto engine =
      load_for_trials(model, options, device.make_census_backend(options, architecture, launched));

  onnx::Model whole = onnx::read_model(model.string(), options.limits);
  lowering::add_random_key(whole, lowering::KeyFor::run);
  ModelCensus census{lowering::list_operators(whole), device.census()};
  const bool knows_by_planning = device.census_runs == plan::TrialRun::computes;
  if (has_one_plan(*engine)) {
    // An Engine that is given fixed sizes may choose other kernels. So the census is complete only
    // if no size is free, or if planning shows the kernels and the plan treats each sample of a
    // batch alike.
    const Variant& only = *engine->first;
    census.is_complete =
        only.stage.facts.symbol_count() == 0 || (knows_by_planning && only.plan.slicing);
  }
  try {
    if (!census.is_complete || !knows_by_planning) run_trials(*engine, {}, device.census_runs);
  } catch (const Error& error) {
    // Some models refuse inputs filled with ones. Planning has still shown some of their kernels.
    if (error.kind() == ErrorKind::system || !knows_by_planning) throw;
  }
  std::erase_if(census.kernels,
                [&](const auto& kernel) { return !launched.contains(kernel.name); });
  return census;
}

}  // namespace tenon::engine
