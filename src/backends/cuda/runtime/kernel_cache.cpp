#include "backends/cuda/runtime/kernel_cache.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "prepare/cache/kernel_files.hpp"

namespace tenon {

std::span<const EmbeddedFile> cuda_sources();
std::span<const EmbeddedFile> runtime_sources();

namespace cuda {
namespace {

namespace fs = std::filesystem;

/// NVRTC has no standard library. standard.cuh stands for each of these.
constexpr std::array standard_headers{"cmath",  "cstddef", "cstdint",    "cstring",
                                      "limits", "utility", "type_traits"};

std::optional<EmbeddedFile> find_file(std::string_view name) {
  for (const char* header : standard_headers) {
    if (name == header) return EmbeddedFile{header, "#include \"standard.cuh\"\n"};
  }
  for (const auto files : {cuda_sources(), runtime_sources()}) {
    const auto found = std::ranges::find(files, name, &EmbeddedFile::name);
    if (found != files.end()) return *found;
  }
  return std::nullopt;
}

void collect_includes(std::string_view text, std::vector<EmbeddedFile>& files) {
  constexpr std::string_view directive = "#include ";
  for (size_t at = text.find(directive); at != std::string_view::npos;
       at = text.find(directive, at + 1)) {
    const std::string_view rest = text.substr(at + directive.size() + 1);
    const auto file = find_file(rest.substr(0, rest.find_first_of("\">")));
    if (!file || std::ranges::count(files, file->name, &EmbeddedFile::name) > 0) continue;
    files.push_back(*file);
    collect_includes(file->content, files);
  }
}

std::vector<EmbeddedFile> headers_of(const KernelSource& source) {
  std::vector<EmbeddedFile> files;
  collect_includes(source.text, files);
  return files;
}

std::string target_option(const Architecture& architecture) {
  if (architecture.is_virtual) return formatted("-arch=compute_{}", architecture.version);
  // Hopper's matrix instructions need the suffix.
  return formatted("-arch={}{}", architecture.name(), architecture.version == 90 ? "a" : "");
}

}  // namespace

KernelCache::KernelCache(const Nvrtc& compiler, const Architecture& architecture,
                         const std::optional<fs::path>& cache_dir)
    : compiler_(compiler),
      // A product and a sum fuse only where the source says so, as on the CPU.
      options_{target_option(architecture), "-std=c++17", "-default-device", "-fmad=false"} {
  const fs::path root = cache_dir.value_or(prepare::default_cache_dir());
  if (!root.empty()) folder_ = prepare::kernel_folder(root);
}

Digest KernelCache::key_of(const KernelSource& source) const {
  std::string identity = formatted("{} {}\n{}", compiler_.version(), joined(options_), source.text);
  for (const EmbeddedFile& file : headers_of(source))
    identity += formatted("\n{} {}", file.name, digest_of(file.content));
  return digest_of(identity);
}

KernelCache::Entry KernelCache::get(const KernelSource& source, const Digest& key) const {
  const fs::path path = prepare::kernel_path(folder_, source.entry, key);
  Entry entry{folder_.empty() ? "" : prepare::read_kernel(path)};
  if (!entry.cubin.empty()) {
    prepare::mark_used(path);
    return entry;
  }
  entry = {compiler_.compile(source.entry, source.text, headers_of(source), options_), true};
  try {
    if (folder_.empty()) fail_system("HOME is not set; give a cache folder");
    prepare::write_kernel(path, entry.cubin);
  } catch (const Error& error) {
    entry.write_error = formatted("{}: {}", printable(path.string()), error.what());
  }
  return entry;
}

}  // namespace cuda
}  // namespace tenon
