// The side of a queue that kernels see: they only record their launches in it.
#pragma once

#include "backends/cuda/device/alarm.cuh"
#include "backends/cuda/runtime/commands.hpp"
#include "plan/queue.hpp"

namespace tenon::cuda {

class Recorder : public plan::Queue {
 public:
  Commands& commands() { return commands_; }

  /// For a kernel of this node to report bad data with.
  virtual Alarm alarm_for(const std::string& node) = 0;
  /// `counter_count` numbers on the device that are zero. A kernel that uses them leaves them so.
  static constexpr int counter_count = 1024;
  virtual unsigned* counters() = 0;

  /// Set by a kernel that may read a cache's length from memory, but took it from a shape this
  /// time.
  bool used_lengths = false;

 protected:
  Commands commands_;
};

inline Recorder& recorder_of(const plan::Launch& launch) {
  return static_cast<Recorder&>(*launch.queue);
}

}  // namespace tenon::cuda
