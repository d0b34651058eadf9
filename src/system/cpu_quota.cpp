#include "system/cpu_quota.hpp"

#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/split.hpp"

namespace tenon {
namespace {

/// Reads to the end, since files in /proc and /sys report no true size. Empty if there is no file.
std::string text_of(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"));
  std::string text;
  for (char line[256]; file && std::fgets(line, sizeof line, file.get()) != nullptr;) text += line;
  return text;
}

/// One cgroup's quota, in cores. For "no quota", version 1 has -1 and version 2 has "max".
std::optional<int> quota_in(const std::string& folder, bool is_version_2) {
  const std::vector<std::string> words = is_version_2
                                             ? split(text_of(folder + "/cpu.max"), ' ')
                                             : std::vector{text_of(folder + "/cpu.cfs_quota_us"),
                                                           text_of(folder + "/cpu.cfs_period_us")};
  if (words.size() != 2) return std::nullopt;
  const auto quota = static_cast<double>(std::strtoll(words[0].c_str(), nullptr, 10));
  const auto period = static_cast<double>(std::strtoll(words[1].c_str(), nullptr, 10));
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<double>(std::ceil(quota / period), INT_MAX));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  // A line is NUMBER:CONTROLLERS:PATH, and that of version 2 names no controllers.
  for (const std::string& line : split(text_of(root + "/proc/self/cgroup"), '\n')) {
    const std::size_t start = line.find(':') + 1;
    const std::size_t end = line.find(":/", start);
    if (end == std::string::npos) continue;
    const std::string controllers = line.substr(start, end - start);
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && std::ranges::count(split(controllers, ','), "cpu") == 0) continue;
    const std::string mount = root + (is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may have its own cgroup at the top, and no folders for the rest of the path.
    for (std::string path = line.substr(end + 1);; path.resize(path.rfind('/'))) {
      const std::optional<int> quota = quota_in(mount + path, is_version_2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (path.empty()) break;
    }
  }
  return tightest;
}

}  // namespace tenon
