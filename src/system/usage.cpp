#include "system/usage.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace tenon {
namespace {

rusage resource_usage() {
  rusage usage{};
#ifndef __wasm__
  getrusage(RUSAGE_SELF, &usage);
#endif
  return usage;
}

double seconds_of(const timeval& time) {
  return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
}

}  // namespace

Usage usage_so_far() {
  const rusage usage = resource_usage();
  return {seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), usage.ru_minflt, usage.ru_majflt,
          512 * usage.ru_inblock};
}

std::int64_t physical_memory_bytes() {
#ifdef __wasm__
  return std::int64_t{1} << 32;
#else
  return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
#endif
}

std::int64_t peak_resident_bytes() {
#if defined(__APPLE__)
  return resource_usage().ru_maxrss;
#elif defined(__wasm__)
  return std::int64_t{65536} * __builtin_wasm_memory_size(0);
#else
  // getrusage would count the peak of the process that started this one too.
  std::int64_t kibibytes = resource_usage().ru_maxrss;
  if (std::FILE* status = std::fopen("/proc/self/status", "re")) {
    for (char line[256]; std::fgets(line, sizeof line, status) != nullptr;) {
      if (std::string_view(line).starts_with("VmHWM:")) kibibytes = std::atoll(line + 6);
    }
    std::fclose(status);
  }
  return 1024 * kibibytes;
#endif
}

}  // namespace tenon
