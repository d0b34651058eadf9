// What the tests that need a GPU share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "backends/devices.hpp"

namespace tenon::testing {

/// Whether the driver is the stand-in, on which large tests take too long.
inline bool is_stand_in() {
  const char* driver = std::getenv("TENON_CUDA_DRIVER");
  return driver != nullptr && std::string_view(driver).find("stand_in") != std::string_view::npos;
}

/// A fixture whose tests are skipped where there is no GPU.
class GpuTest : public ::testing::Test {
 protected:
  void SetUp() override try {
    backends::make_backend({.device = "cuda"});
  } catch (const Error& error) {
    if (is_stand_in()) throw;
    GTEST_SKIP() << error.what();
  }
};

}  // namespace tenon::testing
