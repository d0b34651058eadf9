#include "terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "system/environment.hpp"

namespace tenon::cli {
namespace {

constexpr std::chrono::milliseconds long_work(500);
constexpr std::chrono::milliseconds between_drawings(100);
constexpr int bar_cells = 30;

bool has_bar = false;

bool is_terminal() { return isatty(STDERR_FILENO) == 1 && environment_text("TERM") != "dumb"; }

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string fitted_to_terminal(const std::string& line) {
  winsize window{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  const char* given = std::getenv("COLUMNS");
  const std::size_t width =
      std::max<std::size_t>(number_in<std::size_t>(given != nullptr ? given : "")
                                .value_or(window.ws_col > 0 ? window.ws_col : 100),
                            72);
  const std::u32string letters = code_points_of(line);
  return letters.size() <= width ? line : utf8_of(letters.substr(0, width - 3)) + "...";
}

void print_error(const std::string& message) {
  Progress::erase();
  const bool has_colour = is_terminal() && environment_text("NO_COLOR").empty();
  std::fprintf(stderr, "%s %s\n",
               has_colour ? "\x1b[1;31merror:\x1b[0m" : "error:", message.c_str());
}

Progress::Progress(std::string label, bool is_wanted)
    : label_(std::move(label)),
      is_visible_(is_wanted && is_terminal()),
      next_drawing_(start_ + long_work) {}

void Progress::show(std::int64_t done, std::int64_t total) {
  if (!is_visible_ || Clock::now() < next_drawing_) return;
  const Clock::time_point now = Clock::now();
  next_drawing_ = now + between_drawings;
  const double share = done >= total ? 1 : static_cast<double>(done) / static_cast<double>(total);
  const std::string cells(static_cast<std::size_t>(share * bar_cells), '#');
  std::string line = formatted("{} [{:.<{}}] {:3.0f}%", label_, cells, bar_cells, 100 * share);
  const double seconds = std::chrono::duration<double>(now - start_).count();
  if (share > 0) line += formatted(", {:.0f} s left", seconds / share - seconds);
  // A line that wraps could not be erased.
  std::fprintf(stderr, "\r%s\x1b[K", line.substr(0, terminal_columns() - 1).c_str());
  has_bar = true;
}

void Progress::erase() {
  if (std::exchange(has_bar, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace tenon::cli
