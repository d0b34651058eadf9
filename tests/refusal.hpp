// For tests of what Tenon refuses.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "tenon/error.hpp"

namespace tenon {

/// The message of the Error that `action` throws.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

}  // namespace tenon

#define EXPECT_REFUSAL(expression, text) \
  EXPECT_THAT(::tenon::refusal_of([&] { (void)(expression); }), ::testing::HasSubstr(text))
