#include "system/shared_library.hpp"

#include <dlfcn.h>

#include <cstdlib>

namespace tenon {

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& cause) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return SharedLibrary(handle);
  const char* text = dlerror();
  cause = text != nullptr ? text : "it cannot be loaded";
  return std::nullopt;
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

std::filesystem::path own_binary() {
  Dl_info info{};
  const bool is_known = dladdr(reinterpret_cast<void*>(&own_binary), &info) != 0;
  // For a program the loader gives the name that it was started by, which may be no path.
  const bool is_path = is_known && info.dli_fname != nullptr && info.dli_fname[0] == '/';
  std::error_code ignored;
  return std::filesystem::canonical(is_path ? info.dli_fname : "/proc/self/exe", ignored);
}

}  // namespace tenon
