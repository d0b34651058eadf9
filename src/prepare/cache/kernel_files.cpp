#include "prepare/cache/kernel_files.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/text.hpp"
#include "system/byte_source.hpp"
#include "system/environment.hpp"
#include "system/private_folder.hpp"
#include "system/write_file.hpp"

namespace tenon::prepare {
namespace {

namespace fs = std::filesystem;

constexpr int kernel_format_version = 1;
// Room for some thousands of kernels, where a model has some tens.
constexpr std::uintmax_t most_bytes = 256U << 20U;

/// The file NAME-KEY.kernel is this line and then the code.
std::string first_line(const fs::path& path, std::string_view code) {
  const std::string stem = path.stem();
  return formatted("tenon-kernel {} {} {}\n", kernel_format_version,
                   stem.substr(stem.rfind('-') + 1), digest_of(code));
}

/// Other processes may be doing the same, so a file that has gone is no fault.
void remove_least_used(const fs::path& folder) {
  struct File {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator item(folder, error), end; !error && item != end;
       item.increment(error)) {
    if (item->path().extension() != kernel_extension) continue;
    std::error_code gone;
    const File file{item->last_write_time(gone), item->file_size(gone), item->path()};
    if (!gone) files.push_back(file);
  }
  std::ranges::sort(files, std::greater(), &File::used);
  std::uintmax_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > most_bytes) fs::remove(file.path, error);
  }
}

}  // namespace

fs::path default_cache_dir() {
  const fs::path chosen = fs::path(environment_text("XDG_CACHE_HOME"));
  if (chosen.is_absolute()) return chosen / "tenon";
  const fs::path home = fs::path(environment_text("HOME"));
  return home.is_absolute() ? home / ".cache/tenon" : fs::path();
}

fs::path kernel_folder(const fs::path& cache_dir) { return cache_dir / "kernels"; }

fs::path kernel_path(const fs::path& folder, const std::string& name, const Digest& key) {
  return folder / formatted("{}-{}{}", name, key, kernel_extension);
}

std::string read_kernel(const fs::path& path) try {
  const std::string bytes = read_file(path);
  std::string code = bytes.substr(bytes.find('\n') + 1);
  return bytes.starts_with(first_line(path, code)) ? code : "";
} catch (const Error&) {
  return "";
}

void mark_used(const fs::path& path) {
  // Once an hour at most, so that a job of many ranks does not write to a shared folder.
  const auto now = fs::file_time_type::clock::now();
  std::error_code ignored;
  if (fs::last_write_time(path, ignored) < now - std::chrono::hours(1)) {
    fs::last_write_time(path, now, ignored);
  }
}

void write_kernel(const fs::path& path, std::string_view code) {
  make_private_folder(path.parent_path());
  write_file(path, {first_line(path, code), code});
  remove_least_used(path.parent_path());
}

}  // namespace tenon::prepare
