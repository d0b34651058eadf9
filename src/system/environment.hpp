// The process's environment variables.
#pragma once

#include <cstdlib>
#include <string>

namespace tenon {

/// `fallback` stands in for a variable that is unset or empty.
inline std::string environment_text(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? fallback : value;
}

}  // namespace tenon
