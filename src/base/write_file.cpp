#include "base/write_file.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>
#include <vector>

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

/// New files, each beside the one that it will replace. What is not published is removed.
class Drafts {
 public:
  Drafts() = default;
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts() {
    std::error_code ignored;
    for (const auto& [draft, target] : files_) fs::remove(draft, ignored);
    // A longer path sorts later, and only an empty folder can go.
    for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder)
      fs::remove(*folder, ignored);
  }

  void add(const std::string& path, std::initializer_list<std::string_view> parts);

  void publish() {
    std::error_code error;
    for (const auto& [draft, target] : files_) {
      fs::rename(draft, target, error);
      if (error) fail_system("cannot write the file: {}", error.message());
    }
    files_.clear();
    folders_.clear();
  }

 private:
  std::vector<std::pair<fs::path, fs::path>> files_;
  std::set<fs::path> folders_;
};

void Drafts::add(const std::string& path, std::initializer_list<std::string_view> parts) {
  std::error_code error;
  std::error_code ignored;
  // A link stays a link: the file that it leads to is replaced.
  const fs::path target = fs::weakly_canonical(fs::absolute(path, ignored), error);
  for (fs::path folder = target.parent_path();
       folder.has_relative_path() && !fs::exists(fs::symlink_status(folder, ignored));
       folder = folder.parent_path()) {
    folders_.insert(folder);
  }
  if (!error) fs::create_directories(target.parent_path(), error);
  if (error) fail_system("cannot make its folder: {}", error.message());
  const fs::file_status old = fs::status(target, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail_system("this is not a regular file");

  static std::atomic<int> count = 0;
  const fs::path draft = target.parent_path() / formatted(".tenon-{}-{}.tmp", getpid(), ++count);
  files_.emplace_back(draft, target);
  error = write_new(draft, parts);
  if (error) fail_system("cannot write the file: {}", error.message());
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);
}

}  // namespace

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  Drafts drafts;
  drafts.add(path, parts);
  drafts.publish();
}

void write_files(const std::string& folder, const Files& files) {
  Drafts drafts;
  std::string place;
  try {
    for (const auto& [name, content] : files)
      drafts.add(place = fs::path(folder) / name, {content});
    place = folder;
    drafts.publish();
  } catch (const Error& error) {
    throw error.at(printable(place));
  }
}

}  // namespace tenon
