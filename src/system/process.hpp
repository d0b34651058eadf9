// Runs another program, in a folder that is then thrown away.
#pragma once

#include <csignal>
#include <string>
#include <vector>

namespace tenon {

/// A new, private folder, which the destructor removes with all its contents. Until then SIGINT is
/// blocked in this thread, so Ctrl-C stops the child programs at once, and reaches this thread only
/// after the clean-up.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  sigset_t blocked_before_{};
};

/// The words of an environment variable, split at white space; none if it is unset.
std::vector<std::string> environment_words(const char* name);

/// Waits for a program, with no shell between. Its output and its errors go to the file `log`.
/// Returns whether it succeeded, and throws if it cannot be started.
bool run_process(const std::vector<std::string>& arguments, const std::string& log);

}  // namespace tenon
