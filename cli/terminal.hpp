// Standard error, where a person may be watching: errors, and the progress of long work.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tenon::cli {

/// "error: message", with colour on a terminal unless NO_COLOR is set.
void print_error(const std::string& message);

/// Cut to the terminal's width, or to COLUMNS, or else to 100 letters, with "..." at a cut.
std::string fitted_to_terminal(const std::string& line);

/// A bar that appears only on a terminal, and only once the work has proved long. It leaves no
/// trace, and gives way to any other line.
class Progress {
 public:
  Progress(std::string label, bool is_wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void show(std::int64_t done, std::int64_t total);
  static void erase();

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  bool is_visible_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_;
};

}  // namespace tenon::cli
