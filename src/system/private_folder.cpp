#include "system/private_folder.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "base/text.hpp"

namespace tenon {

void make_private_folder(const std::string& folder) {
  std::filesystem::path path;
  for (const std::filesystem::path& part : std::filesystem::path(folder)) {
    std::error_code error;
    if (std::filesystem::is_directory(path /= part, error)) continue;
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
      fail_system("cannot make its folder: {}", std::generic_category().message(errno));
  }
}

}  // namespace tenon
