// What can be known of a model without running it.
#include "backends/devices.hpp"
#include "base/deadline.hpp"
#include "engine/state.hpp"
#include "lowering/survey.hpp"
#include "onnx/reader.hpp"
#include "system/float_environment.hpp"

namespace tenon {

Validation examine(const std::filesystem::path& model, const Options& options) {
  engine::check_options(options);
  const std::string name = printable(model.string());
  const DefaultFloatEnvironment environment;
  const DeadlineScope deadline(options.timeout, "loading");
  std::optional<engine::OpenedModel> opened;
  lowering::Findings findings;
  try {
    opened.emplace(options, [&] { return onnx::read_model(model.string(), options.limits); });
    findings = lowering::survey(*opened->model, options.dims);
  } catch (...) {
    engine::rethrow_for(name);
  }
  Validation found{opened->obstacles, std::move(findings.unchecked)};
  std::ranges::move(findings.obstacles, std::back_inserter(found.obstacles));
  std::unique_ptr<plan::Backend> backend = backends::make_backend(options);
  if (!found.obstacles.empty()) return found;

  // Only planning meets what the device or the memory budget cannot take.
  try {
    const Engine::State trial(name, *opened, engine::without_reading(options), std::move(backend));
    if (!trial.pending.empty()) {
      found.unchecked.push_back(
          formatted("the plan for the device, which waits for a call: {}", trial.pending));
    }
  } catch (const Error& error) {
    found.obstacles.emplace_back(error.what());
  }
  return found;
}

std::vector<std::string> validate(const std::filesystem::path& model, const Options& options) {
  return examine(model, options).obstacles;
}

}  // namespace tenon
