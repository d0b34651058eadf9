#include "plan/device.hpp"

#include <charconv>

namespace tenon::plan {

int device_number(const std::string& device) {
  const size_t colon = device.find(':');
  if (colon == std::string::npos) return 0;
  int number = -1;
  const char* end = device.data() + device.size();
  if (std::from_chars(device.data() + colon + 1, end, number).ptr != end || number < 0) {
    fail_input("{0} is not a device; they are {1}:0, {1}:1 and so on", in_quotes(device),
               printable(device.substr(0, colon)));
  }
  return number;
}

}  // namespace tenon::plan
