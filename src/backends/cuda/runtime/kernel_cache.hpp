// Compiles kernels, and keeps their machine code on disk.
#pragma once

#include <filesystem>
#include <optional>

#include "backends/cuda/runtime/architecture.hpp"
#include "backends/cuda/runtime/nvrtc.hpp"
#include "base/hash.hpp"

namespace tenon::cuda {

/// A translation unit, which may include the embedded files by their names.
struct KernelSource {
  std::string entry;  ///< The name of its one kernel.
  std::string text;
};

class KernelCache {
 public:
  struct Entry {
    std::string cubin;
    bool was_compiled = false;
    std::string write_error;  ///< Why it could not be saved to disk, which costs only time.
  };

  /// Without a `cache_dir` it uses $XDG_CACHE_HOME/tenon.
  KernelCache(const Nvrtc& compiler, const Architecture& architecture,
              const std::optional<std::filesystem::path>& cache_dir);

  /// Empty if there is nowhere to keep entries.
  const std::filesystem::path& folder() const { return folder_; }

  /// Of the source, all that it includes, the options, the architecture and NVRTC's version.
  Digest key_of(const KernelSource& source) const;
  /// Compiles the source unless it finds a sound entry. Any thread may call it.
  Entry get(const KernelSource& source, const Digest& key) const;

 private:
  const Nvrtc& compiler_;
  std::vector<std::string> options_;
  std::filesystem::path folder_;
};

}  // namespace tenon::cuda
