// What happens to a file between its opening and a read.
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "refusal.hpp"
#include "system/byte_source.hpp"
#include "system/descriptor.hpp"
#include "temporary_folder.hpp"

#include <fcntl.h>

namespace tenon {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class ChangedFile : public ::testing::Test {
 protected:
  static constexpr std::size_t size = 1 << 20;

  // A file's times advance in ticks.
  void SetUp() override { std::this_thread::sleep_for(20ms); }

  char last_byte() const {
    char byte = 0;
    file->read(size - 1, 1, &byte);
    return byte;
  }

  TemporaryFolder folder;
  std::string path = folder.write("data", std::string(size, 'a'));
  std::shared_ptr<const ByteSource> file = open_file(path);
};

TEST_F(ChangedFile, ANewModeOwnerLinkOrNameIsHarmless) {
  fs::permissions(path, fs::status(path).permissions());
  EXPECT_EQ(last_byte(), 'a');
  fs::permissions(path, fs::perms::owner_read);
  EXPECT_EQ(last_byte(), 'a');
  EXPECT_EQ(chown(path.c_str(), getuid(), getgid()), 0);
  EXPECT_EQ(last_byte(), 'a');
  fs::create_hard_link(path, folder / "second");
  fs::rename(path, folder / "third");
  EXPECT_EQ(last_byte(), 'a');
  folder.write("third", "another file");
  fs::remove(folder / "second");
  EXPECT_EQ(last_byte(), 'a');
}

TEST_F(ChangedFile, OneNewByteIsNoticedBehindANewMode) {
  Descriptor(path, O_WRONLY).write(12345, "b");
  fs::permissions(path, fs::perms::owner_read);
  EXPECT_REFUSAL(last_byte(), "changed after it was opened");
}

TEST_F(ChangedFile, NewContentIsNoticedThoughTheOldTimeIsPutBack) {
  const fs::file_time_type written = fs::last_write_time(path);
  Descriptor(path, O_WRONLY).write(size / 2, std::string(size / 8, 'b'));
  fs::last_write_time(path, written);
  fs::permissions(path, fs::perms::owner_read);
  EXPECT_REFUSAL(last_byte(), "changed after it was opened");
}

}  // namespace
}  // namespace tenon
