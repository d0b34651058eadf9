// What the user chose about preparing one model.
#pragma once

#include <optional>

#include "prepare/loading/recipe.hpp"
#include "prepare/loading/tuning.hpp"

namespace tenon::prepare {

struct Settings {
  std::optional<std::size_t> budget;
  std::optional<std::string> cache_dir;
  bool background = true;
  bool traces = false;
  Tuning tuning{};
  Clock::time_point start = Clock::now();
  std::optional<double> timeout;  ///< For folding and packing one object, on any thread.
  Folder fold = fold_by_interpreter;

  bool prefetches() const { return background && tuning.prefetch != 0; }
  double seconds_until(Clock::time_point time) const {
    return std::chrono::duration<double>(time - start).count();
  }
};

}  // namespace tenon::prepare
