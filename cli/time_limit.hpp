// One time limit for all of a command's work on a model: loading, reading data, and every run.
#pragma once

#include <future>
#include <string>

#include "base/deadline.hpp"
#include "report.hpp"

namespace tenon::cli {

/// At the deadline the library throws an error. If the work has not ended half a second later, as
/// when a file system hangs, a watchdog thread reports the error and ends the process.
class TimeLimit {
 public:
  /// With no `seconds`, it does nothing.
  TimeLimit(const std::optional<double>& seconds, const std::string& model, const Report& report);
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit() { lifted_.set_value(); }

 private:
  DeadlineScope deadline_;
  std::promise<void> lifted_;
  std::future<void> watch_;
};

}  // namespace tenon::cli
