// NVIDIA's run-time compiler, opened at run time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/cuda/runtime/architecture.hpp"
#include "base/embedded_file.hpp"
#include "system/shared_library.hpp"

namespace tenon::cuda {

class Nvrtc {
 public:
  /// Looks in TENON_NVRTC, or else on the loader's path, in a toolkit and in NVIDIA's pip packages,
  /// for the newest that knows the architecture and whose major version is at most `newest`.
  static const Nvrtc& get(int newest, const Architecture& architecture);

  /// "13.0"
  const std::string& version() const { return version_; }

  /// Returns a cubin, or PTX if the first option names a virtual architecture. Any thread may call
  /// it.
  std::string compile(const std::string& name, const std::string& source,
                      std::span<const EmbeddedFile> headers,
                      const std::vector<std::string>& options) const;

 private:
  using Program = struct OpaqueProgram*;
  using Texts = const char* const*;

  explicit Nvrtc(const SharedLibrary& library);
  static const Nvrtc* find(int newest, const Architecture& architecture);
  bool knows(const Architecture& architecture) const;
  [[noreturn]] void fail_to_know(const Architecture& architecture) const;
  std::string read(Program program, int (*size)(Program, std::size_t*),
                   int (*content)(Program, char*)) const;

  std::string version_;
  std::vector<int> architectures_;  // Ascending.
  int (*create_)(Program*, const char*, const char*, int, Texts, Texts) = nullptr;
  int (*destroy_)(Program*) = nullptr;
  int (*compile_)(Program, int, Texts) = nullptr;
  int (*log_size_)(Program, std::size_t*) = nullptr;
  int (*log_)(Program, char*) = nullptr;
  int (*cubin_size_)(Program, std::size_t*) = nullptr;
  int (*cubin_)(Program, char*) = nullptr;
  int (*ptx_size_)(Program, std::size_t*) = nullptr;
  int (*ptx_)(Program, char*) = nullptr;
};

}  // namespace tenon::cuda
