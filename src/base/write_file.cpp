#include "base/write_file.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/text.hpp"

namespace tenon {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code write_new(const fs::path& path, std::initializer_list<std::string_view> parts) {
  std::FILE* file = std::fopen(path.c_str(), "wbx");
  if (file == nullptr) return last_error();
  bool written = true;
  for (const std::string_view part : parts) {
    written = written && (part.empty() || std::fwrite(part.data(), part.size(), 1, file) == 1);
  }
  written = written && std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const std::error_code error = written ? std::error_code() : last_error();
  return std::fclose(file) != 0 && !error ? last_error() : error;
}

}  // namespace

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  std::error_code error;
  std::error_code ignored;
  // A link stays a link: the file that it leads to is replaced.
  const fs::path target = fs::weakly_canonical(fs::absolute(path, ignored), error);
  if (!error) fs::create_directories(target.parent_path(), error);
  if (error) fail_system("cannot make its folder: {}", error.message());
  const fs::file_status old = fs::status(target, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail_system("this is not a regular file");

  static std::atomic<int> count = 0;
  const fs::path draft = target.parent_path() / formatted(".tenon-{}-{}.tmp", getpid(), ++count);
  error = write_new(draft, parts);
  if (!error && fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);
  if (!error) fs::rename(draft, target, error);
  if (error) {
    fs::remove(draft, ignored);
    fail_system("cannot write the file: {}", error.message());
  }
}

}  // namespace tenon
