// What stands behind C's opaque handles.
#pragma once

#include <atomic>
#include <mutex>

#include "samples.hpp"

struct tenon_options {
  tenon::Options options;
};

struct tenon_context {
  tenon::c::Caller caller;
};

struct tenon_engine {
  /// Working memory that one call at a time occupies. Each thread tries its own seat first, so the
  /// threads of a parallel region share no cache line and take no lock.
  struct alignas(64) Seat {
    std::atomic<bool> is_taken = false;
    std::unique_ptr<tenon::c::Caller> caller;
    std::unique_ptr<tenon::c::SampleRunner> samples;
  };
  static constexpr unsigned seat_count = 512;

  /// `model_name` is put in front of error messages.
  tenon_engine(tenon::Engine loaded, std::string model_name)
      : engine(std::move(loaded)), name(std::move(model_name)) {}

  tenon::Engine engine;
  std::string name;
  mutable std::array<Seat, seat_count> seats;
  /// Found by the first call that needs it.
  mutable std::optional<tenon::c::SampleLayout> layout;
  mutable std::mutex layout_mutex;
};

namespace tenon::c {

inline Options options_of(const tenon_options* given) { return given ? given->options : Options(); }

}  // namespace tenon::c
