#include "backends/cuda/runtime/driver.hpp"

#include "base/text.hpp"
#include "system/environment.hpp"
#include "system/shared_library.hpp"

namespace tenon::cuda {
namespace {

Driver open_driver() {
  const std::string chosen = environment_text("TENON_CUDA_DRIVER");
  std::string cause;
  const auto library = SharedLibrary::open(chosen.empty() ? "libcuda.so.1" : chosen, cause);
  if (!library) fail_system("CUDA needs NVIDIA's driver, which is missing: {}", printable(cause));
  Driver table;
  const auto bind = [&](auto& function) {
    function.unchecked =
        reinterpret_cast<decltype(function.unchecked)>(library->find(function.symbol));
    if (function.unchecked == nullptr)
      fail_system("the CUDA driver is too old: it lacks {}", function.symbol);
  };
#define TENON_DRIVER(name, symbol, ...) bind(table.name);
#include "backends/cuda/runtime/driver.inc"
  return table;
}

}  // namespace

const Driver& driver() {
  static const Driver table = open_driver();
  return table;
}

void fail_in_driver(const char* symbol, int status) {
  const char* text = nullptr;
  driver().error_text.unchecked(status, &text);
  fail_system("CUDA failed in {}: {} (error {})", symbol, text != nullptr ? text : "unknown cause",
              status);
}

}  // namespace tenon::cuda
