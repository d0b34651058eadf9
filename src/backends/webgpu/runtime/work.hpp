// One launch of a kernel: a loop nest over strided tensors, and the shader's own parameters.
#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "tenon/tensor.hpp"

namespace tenon::webgpu {

using std::int64_t;

struct Operand {
  /// `steps` are its strides in the nest.
  Operand(const TensorView& tensor, const Dims& steps)
      : data(tensor.size() > 0 ? tensor.data : nullptr), strides(steps) {}

  /// Says that the shader goes `count` positions along an axis that the nest lacks, from `first`.
  Operand& reaching(int64_t count, int64_t step, int64_t first = 0) {
    const int64_t from = first * step;
    const int64_t to = (first + std::max<int64_t>(count, 1) - 1) * step;
    low += std::min(from, to);
    high += std::max(from, to);
    return *this;
  }

  const void* data;  ///< Null if it has no elements, or only counts positions.
  Dims strides;
  int64_t low = 0;
  int64_t high = 0;
};

/// An i32, or a vec3i.
struct Parameter {
  Parameter(const char* name, int64_t number) : name(name), numbers{number} {}
  Parameter(const char* name, const Dims& three) : name(name), numbers(three) {}

  const char* name;
  Dims numbers;
};

/// The lists are in the order of the shader's row in the table.
struct Work {
  /// It ends with the shader's own axes. The loops before those count its items.
  Dims shape;
  std::vector<Operand> tensors;
  int threads;  ///< Of a workgroup.
  std::vector<Parameter> arguments;
  std::vector<Parameter> settings;
};

/// How many workgroups it takes to cover a shape: the whole of the work's, or that of a part.
using GroupCount = FunctionRef<int64_t(const Dims& shape)>;

}  // namespace tenon::webgpu
