// Tenon under PONNI's names, for programs that were written for it. See docs/ponni.md.
#pragma once

// Programs written for PONNI rely on these includes.
#include <Kokkos_Core.hpp>
#include <algorithm>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <random>
#include <sstream>

#include "tenon/layers.hpp"
#include "tenon/layers/ponni/file.hpp"
#include "tenon/layers/ponni/generated_model.hpp"
#include "tenon/layers/ponni/json.hpp"
#include "tenon/layers/ponni/sarray.hpp"
#include "tenon/layers/ponni/two_half.hpp"
#include "tenon/layers/ponni/views.hpp"

namespace ponni {

using namespace tenon::layers;

inline void debug_print(const char* file, int line) {
  std::cout << file << ':' << line << std::endl;
}

template <class T>
void debug_print_val(const T& value, const char* file, int line, const char* name) {
  std::cout << file << ':' << line << ": " << name << " = " << value << std::endl;
}

}  // namespace ponni

// PONNI's `params.layers` is a std::tuple, which its programs read with std::get.
namespace std {
using ::tenon::layers::internal::get;
}

#define PONNI_AUTO_LABEL() (::ponni::my_basename(__FILE__) + ':' + std::to_string(__LINE__)).c_str()
#define PONNI_SCOPE(name, object) auto& name = std::ref(object).get()
#define PONNI_DEBUG_PRINT() ::ponni::debug_print(__FILE__, __LINE__);
#define PONNI_DEBUG_PRINT_VAL(value) ::ponni::debug_print_val((value), __FILE__, __LINE__, #value);
