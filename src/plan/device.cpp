#include "plan/device.hpp"

#include "base/numbers.hpp"

namespace tenon::plan {

std::optional<int> device_number(const std::string& device) {
  const size_t colon = device.find(':');
  if (colon == std::string::npos) return 0;
  const std::optional<int> number = number_in<int>(std::string_view(device).substr(colon + 1));
  return number >= 0 ? number : std::nullopt;
}

}  // namespace tenon::plan
