#include "mpi/node_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "base/text.hpp"
#include "system/environment.hpp"

namespace tenon::mpi {

namespace fs = std::filesystem;

NodeFolder::NodeFolder() {
  const fs::path usual = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : fs::temp_directory_path();
  const fs::path parent = environment_text("TENON_NODE_FOLDER", usual.string());
  std::string name = fs::absolute(parent / "tenon-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) {
    const std::string cause = std::generic_category().message(errno);
    fail_system("cannot make a folder in {}: {}; TENON_NODE_FOLDER names another place",
                printable(parent.string()), cause);
  }
  path_ = name;
}

NodeFolder::~NodeFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path descriptor_path(const fs::path& folder) {
  static std::mutex mutex;
  static int kept = -1;  // Never closed, so that the host cannot reuse the number.
  const std::lock_guard lock(mutex);
  const int opened = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (opened < 0) {
    const std::string cause = std::generic_category().message(errno);
    fail_system("cannot open {}: {}", printable(folder.string()), cause);
  }
  if (kept < 0) {
    kept = opened;
  } else {
    dup3(opened, kept, O_CLOEXEC);
    close(opened);
  }
  return formatted("/proc/self/fd/{}", kept);
}

}  // namespace tenon::mpi
