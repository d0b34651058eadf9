// Libraries that are opened at run time, because a machine may not have them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tenon {

/// It stays loaded until the process ends.
class SharedLibrary {
 public:
  /// A path, or a name for the system's loader to find. On failure `cause` says why.
  static std::optional<SharedLibrary> open(const std::string& name, std::string& cause);

  /// Null if it has no such symbol.
  void* find(const char* symbol) const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

/// The program or the module that holds Tenon's code. Empty if that is unknown.
std::filesystem::path own_binary();

}  // namespace tenon
