#include "system/pending_file.hpp"

#include <unistd.h>

#include "base/text.hpp"

namespace tenon {

namespace fs = std::filesystem;

PendingFile::PendingFile(const std::string& path) {
  std::error_code error;
  std::error_code ignored;
  target_ = fs::weakly_canonical(fs::absolute(path, ignored), error);
  const fs::file_status old = fs::status(target_, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail_system("this is not a regular file");
  for (fs::path folder = target_.parent_path();
       folder.has_relative_path() && !fs::exists(fs::symlink_status(folder, ignored));
       folder = folder.parent_path()) {
    made_.deepest_first.push_back(folder);
  }
  if (!error) fs::create_directories(target_.parent_path(), error);
  if (error) fail_system("cannot make its folder: {}", error.message());
  draft_.emplace(target_.parent_path(), Draft::Naming::late);
  if (fs::exists(old)) draft_->set_permissions(static_cast<unsigned>(old.permissions()));
}

void PendingFile::publish() {
  draft_->publish(target_);
  made_.deepest_first.clear();
}

PendingFile::MadeFolders::~MadeFolders() {
  for (const fs::path& folder : deepest_first) rmdir(folder.c_str());
}

}  // namespace tenon
