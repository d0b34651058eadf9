#include <sys/resource.h>
#include <sys/stat.h>

#include "refusal.hpp"
#include "system/byte_source.hpp"
#include "temporary_folder.hpp"
#include "tensor/stored_tensor.hpp"

namespace tenon {
namespace {

namespace fs = std::filesystem;

TEST(Files, SaysWhyAFileCannotBeRead) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_REFUSAL(open_file(folder / "missing"), "No such file");
  EXPECT_REFUSAL(open_file(folder / "."), "a folder");
  EXPECT_REFUSAL(open_file(folder / "pipe"), "not a regular file");
}

TEST(Files, NoticesAFileThatShrankAfterItWasOpened) {
  const TemporaryFolder folder;
  const auto file = open_file(folder.write("data", "0123456789"));
  std::string part(3, ' ');
  file->read(4, 3, part.data());
  EXPECT_EQ(part, "456");
  fs::resize_file(folder / "data", 8);
  EXPECT_REFUSAL(file->read(4, 3, part.data()), "changed after it was opened");
}

TEST(Files, ATensorThatIsInUseIsNotReadASecondTime) {
  StoredTensor stored(ElementType::uint8, {3}, own_bytes("abcd"), 1, "test");
  const Tensor first = stored.read();
  stored.detach();
  EXPECT_EQ(stored.read().data(), first.data());
  EXPECT_EQ(first.values<std::uint8_t>()[0], 'b');
}

TEST(Files, WritingMakesFoldersAndKeepsLinksAndPermissions) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a/b/data", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "link");
  write_file(folder / "link", {"new", "", " bytes"});
  EXPECT_EQ(read_file(path), "new bytes");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Files, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const TemporaryFolder folder;
  const std::string path = folder.write("data", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{100, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = refusal_of([&] { write_file(path, {std::string(1000, 'x')}); });
  setrlimit(RLIMIT_FSIZE, &before);

  EXPECT_EQ(message, "cannot write the file: File too large");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "."), {}), 1);
}

}  // namespace
}  // namespace tenon
