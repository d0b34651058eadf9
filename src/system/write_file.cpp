#include "system/write_file.hpp"

#include <forward_list>

#include "base/text.hpp"
#include "system/pending_file.hpp"

namespace tenon {

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  PendingFile file(path);
  std::uint64_t offset = 0;
  for (const std::string_view part : parts) {
    file.write(offset, part);
    offset += part.size();
  }
  file.finish();
  file.publish();
}

void write_files(const std::string& folder, const Files& files) {
  // Newest first, so that after a failure each file is removed before an older PendingFile tries to
  // remove the folder that it made.
  std::forward_list<PendingFile> drafts;
  std::string place;
  try {
    for (const auto& [name, content] : files) {
      place = std::filesystem::path(folder) / name;
      const PendingFile& draft = drafts.emplace_front(place);
      draft.write(0, content);
      draft.finish();
    }
    place = folder;
    for (PendingFile& draft : drafts) draft.publish();
  } catch (const Error& error) {
    throw error.at(printable(place));
  }
}

}  // namespace tenon
