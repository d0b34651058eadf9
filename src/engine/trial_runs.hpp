// Runs a model on inputs of ones at a few likely sizes, to find the kernels that it launches.
#pragma once

#include "engine/state.hpp"

namespace tenon::engine {

/// A model, loaded onto the given back end. It reads no weights until a run needs them.
std::unique_ptr<Engine::State> load_for_trials(const std::filesystem::path& model,
                                               const Options& options,
                                               std::unique_ptr<plan::Backend> backend);

/// `given` fixes dimensions by name. Throws if the model refuses every size that is tried.
void run_trials(Engine::State& engine, const std::map<std::string, int64_t>& given,
                plan::TrialRun kind);

}  // namespace tenon::engine
