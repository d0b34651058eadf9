#include "base/numbers.hpp"

#include <clocale>
#include <cstdlib>

namespace tenon {

// The web's C++ library has no std::from_chars for floats.
std::optional<double> real_in(const std::string& text) {
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  const double value = strtod_l(text.c_str(), &end, plain);
  const size_t length = end - text.c_str();
  if (length == 0 || text.find_first_not_of(" \t\r\n", length) != std::string::npos)
    return std::nullopt;
  return value;
}

}  // namespace tenon
