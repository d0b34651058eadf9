#include "backends/cuda/runtime/nvrtc.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "base/text.hpp"
#include "system/environment.hpp"

namespace tenon::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_major = 12;
constexpr int newest_major = 14;

std::vector<fs::path> entries_starting(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) paths.push_back(entry->path());
  }
  return paths;
}

/// The module is site-packages/tenon/_native.so, and the command is bin/tenon.
std::vector<fs::path> site_packages() {
  const fs::path above = own_binary().parent_path().parent_path();
  std::vector<fs::path> folders{above};
  for (const fs::path& prefix : {above, fs::path(environment_text("VIRTUAL_ENV")),
                                 fs::path(environment_text("CONDA_PREFIX"))}) {
    if (prefix.empty()) continue;
    for (const fs::path& python : entries_starting(prefix / "lib", "python"))
      folders.push_back(python / "site-packages");
  }
  return folders;
}

/// The empty folder leaves the search to the loader.
std::vector<fs::path> folders_to_search(int major) {
  std::vector<fs::path> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    const fs::path root = environment_text(variable);
    if (!root.empty()) folders.insert(folders.end(), {root / "lib64", root / "lib"});
  }
  for (const fs::path& site : site_packages()) {
    if (!site.is_absolute()) continue;
    folders.push_back(site / "nvidia" / formatted("cu{}", major) / "lib");
    folders.push_back(site / "nvidia/cuda_nvrtc/lib");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

std::optional<SharedLibrary> open_with_builtins(const fs::path& path, std::string& cause) {
  const auto library = SharedLibrary::open(path, cause);
  if (!library || !path.has_parent_path()) return library;
  // NVRTC opens its builtins library by name alone, which succeeds if it is loaded already.
  for (const fs::path& builtins : entries_starting(path.parent_path(), "libnvrtc-builtins.so."))
    SharedLibrary::open(builtins, cause);
  return library;
}

/// In order of preference.
std::vector<fs::path> paths_to_try(int newest) {
  std::vector<fs::path> paths;
  for (int major = std::min(newest, newest_major); major >= oldest_major; --major) {
    for (const fs::path& folder : folders_to_search(major))
      paths.push_back(folder / formatted("libnvrtc.so.{}", major));
  }
  return paths;
}

}  // namespace

const Nvrtc& Nvrtc::get(int newest, const Architecture& architecture) {
  static std::mutex mutex;
  // None is ever destroyed, because another thread may be compiling when the process ends.
  static auto* const found = new std::map<std::pair<int, int>, const Nvrtc*>;
  const std::lock_guard lock(mutex);
  const Nvrtc*& compiler = (*found)[{newest, architecture.version}];
  if (compiler == nullptr) compiler = find(newest, architecture);
  return *compiler;
}

const Nvrtc* Nvrtc::find(int newest, const Architecture& architecture) {
  const fs::path chosen = environment_text("TENON_NVRTC");
  std::optional<Nvrtc> unsuited;
  std::string cause;
  for (const fs::path& path : chosen.empty() ? paths_to_try(newest) : std::vector{chosen}) {
    const auto library = open_with_builtins(path, cause);
    if (!library) continue;
    const Nvrtc compiler(*library);
    if (compiler.knows(architecture)) return new Nvrtc(compiler);
    if (!unsuited) unsuited = compiler;
  }
  if (unsuited) unsuited->fail_to_know(architecture);
  if (!chosen.empty())
    fail_system("CUDA needs NVRTC, but TENON_NVRTC names none: {}", printable(cause));
  fail_system(
      "CUDA needs NVRTC, version {} or later and no newer than the driver, which is missing: "
      "install the CUDA toolkit or the pip package nvidia-cuda-nvrtc{}, or set TENON_NVRTC to the "
      "library's path",
      oldest_major, newest == 12 || architecture.version < 75 ? "-cu12" : "");
}

bool Nvrtc::knows(const Architecture& architecture) const {
  return std::ranges::binary_search(architectures_, architecture.version);
}

void Nvrtc::fail_to_know(const Architecture& architecture) const {
  const char* advice =
      architecture.version < architectures_.front()
          ? "install NVRTC 12, which is the pip package nvidia-cuda-nvrtc-cu12 or part of a CUDA "
            "12 "
            "toolkit, and if need be set TENON_NVRTC to its path"
          : "install a newer NVRTC, or set TENON_CUDA_ARCH=sm_80 to run as that older card";
  fail_system("CUDA's NVRTC {} compiles for sm_{} to sm_{}, and not for {}: {}", version_,
              architectures_.front(), architectures_.back(), architecture.name(), advice);
}

Nvrtc::Nvrtc(const SharedLibrary& library) {
  const auto bind = [&]<class Pointer>(Pointer& function, const char* symbol) {
    function = reinterpret_cast<Pointer>(library.find(symbol));
    if (function == nullptr) fail_system("CUDA needs NVRTC, but the library lacks {}", symbol);
  };
  int (*get_version)(int*, int*) = nullptr;
  int (*count_architectures)(int*) = nullptr;
  int (*list_architectures)(int*) = nullptr;
  bind(get_version, "nvrtcVersion");
  bind(count_architectures, "nvrtcGetNumSupportedArchs");
  bind(list_architectures, "nvrtcGetSupportedArchs");
  bind(create_, "nvrtcCreateProgram");
  bind(destroy_, "nvrtcDestroyProgram");
  bind(compile_, "nvrtcCompileProgram");
  bind(log_size_, "nvrtcGetProgramLogSize");
  bind(log_, "nvrtcGetProgramLog");
  bind(cubin_size_, "nvrtcGetCUBINSize");
  bind(cubin_, "nvrtcGetCUBIN");
  bind(ptx_size_, "nvrtcGetPTXSize");
  bind(ptx_, "nvrtcGetPTX");
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  version_ = formatted("{}.{}", major, minor);
  int count = 0;
  count_architectures(&count);
  architectures_.resize(std::max(count, 1));
  list_architectures(architectures_.data());
}

std::string Nvrtc::read(Program program, int (*size)(Program, std::size_t*),
                        int (*content)(Program, char*)) const {
  std::size_t length = 0;
  size(program, &length);
  std::string bytes(length, '\0');
  if (length == 0 || content(program, bytes.data()) != 0) return "";
  return bytes;
}

std::string Nvrtc::compile(const std::string& name, const std::string& source,
                           std::span<const EmbeddedFile> headers,
                           const std::vector<std::string>& options) const {
  // Embedded files are string literals, so each ends with a zero.
  std::vector<const char*> names;
  std::vector<const char*> contents;
  for (const EmbeddedFile& header : headers) {
    names.push_back(header.name.data());
    contents.push_back(header.content.data());
  }
  std::vector<const char*> flags;
  flags.reserve(options.size());
  for (const std::string& option : options) flags.push_back(option.c_str());

  Program program = nullptr;
  if (create_(&program, source.c_str(), name.c_str(), static_cast<int>(names.size()),
              contents.data(), names.data()) != 0) {
    fail_system("CUDA's NVRTC cannot start a program");
  }
  const std::unique_ptr<Program, decltype(destroy_)> owner(&program, destroy_);
  const int status = compile_(program, static_cast<int>(flags.size()), flags.data());
  const bool is_virtual = options.front().starts_with("-arch=compute_");
  std::string cubin = status != 0  ? ""
                      : is_virtual ? read(program, ptx_size_, ptx_)
                                   : read(program, cubin_size_, cubin_);
  if (cubin.empty()) {
    fail_system("CUDA's NVRTC {} cannot compile the kernel {} with {}:\n{}", version_, name,
                options.front(), read(program, log_size_, log_).c_str());
  }
  return cubin;
}

}  // namespace tenon::cuda
