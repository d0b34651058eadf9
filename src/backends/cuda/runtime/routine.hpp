// A kernel's source file, and the variants of it that launches have asked for.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "backends/cuda/runtime/driver.hpp"
#include "backends/cuda/runtime/kernel_cache.hpp"
#include "plan/kernel.hpp"

namespace tenon::cuda {

/// The kernel sees it as `constexpr int name = value`.
struct Setting {
  template <class Value>
  Setting(const char* name, Value value) : name(name), value(static_cast<int>(value)) {}

  const char* name;
  int value;
};

/// The threads of a block, unless a kernel says otherwise.
inline constexpr int block_threads = 256;

struct Grid {
  int64_t blocks = 1;
  int threads = block_threads;
  int shared_bytes = 0;  ///< Dynamic.
  int blocks_y = 1;
  int blocks_z = 1;
};

/// A grid with a thread for each item, or fewer if there are very many. Kernels loop over the rest.
Grid grid_for(int64_t items);

struct Variant {
  std::string family;
  std::vector<int> settings;
  KernelSource source;
  /// Null until it has been loaded.
  mutable std::atomic<FunctionHandle> function = nullptr;
};

/// NAME.cu defines the kernel `tenon_NAME`, which takes one struct. Any thread may launch it.
class Routine {
 public:
  /// `preamble` stands between the settings and the file, outside any namespace.
  explicit Routine(std::string name, std::string preamble = "")
      : name_(std::move(name)), preamble_(std::move(preamble)) {}

  /// Records a launch, which the queue compiles if it must and submits later. Every launch gives
  /// the settings that the file's opening comment lists, in its order. No size should be among
  /// them.
  template <class Arguments>
  void launch(const plan::Launch& launch, std::initializer_list<Setting> settings, const Grid& grid,
              const Arguments& arguments) const {
    static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
    record(launch, settings, grid, std::as_bytes(std::span(&arguments, 1)));
  }

 private:
  void record(const plan::Launch& launch, std::initializer_list<Setting> settings, const Grid& grid,
              std::span<const std::byte> arguments) const;
  const Variant& variant_for(std::initializer_list<Setting> settings) const;

  std::string name_;
  std::string preamble_;
  mutable std::mutex mutex_;
  mutable std::deque<Variant> variants_;
};

}  // namespace tenon::cuda
