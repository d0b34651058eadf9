#include "formats/format.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "formats/csv_numbers.hpp"

namespace tenon::formats {
namespace {

struct Extension {
  std::string_view name;
  Format format;
  char separator = 0;
};

constexpr Extension extensions[] = {
    {".npy", Format::npy},       {".npz", Format::npz},      {".csv", Format::csv, ','},
    {".tsv", Format::csv, '\t'}, {".txt", Format::csv, ' '}, {".dat", Format::csv, ' '},
    {".f32", Format::raw},       {".pb", Format::proto},
};

const Extension* find_extension(const std::string& path) {
  const std::string name = path == standard_stream
                               ? ".csv"
                               : lower_case(std::filesystem::path(path).extension().string());
  for (const Extension& extension : extensions) {
    if (extension.name == name) return &extension;
  }
  return nullptr;
}

}  // namespace

Format format_of(const std::string& path) {
  if (const Extension* extension = find_extension(path)) return extension->format;
  fail_input(
      "the name must end in .npy, .npz, .csv, .tsv, .txt, .dat, .f32 or .pb, which gives the "
      "format");
}

bool holds_several(const std::string& path) {
  const Extension* extension = find_extension(path);
  return extension != nullptr &&
         (extension->format == Format::csv || extension->format == Format::npz);
}

char separator_of(const std::string& path) { return find_extension(path)->separator; }

}  // namespace tenon::formats
