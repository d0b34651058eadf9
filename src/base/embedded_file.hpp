// Source files that the build puts into the library, with tenon_embed_files.
#pragma once

#include <span>
#include <string_view>

namespace tenon {

struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

}  // namespace tenon
