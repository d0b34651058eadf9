// What a step of a plan runs, and what it is given.
#pragma once

#include <string>

#include "ir/size.hpp"
#include "system/memory.hpp"
#include "system/parallel.hpp"

namespace tenon::plan {

class Queue;

/// One run of a kernel. An operand that the kernel absorbed has a shape and no data.
struct Launch {
  std::span<const TensorView> operands;
  std::span<const TensorView> results;
  ir::Symbols symbols;
  Workers& workers;
  /// For use during this launch. Reserve it once, before sharing out the work.
  Scratch& scratch;
  /// Null on the CPU. Otherwise the tensors and the scratch memory are on its device.
  Queue* queue = nullptr;
};

/// A kernel is immutable, and any number of threads may run it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Its family, in one word.
  virtual std::string name() const = 0;
  /// How this one was set up, for `tenon inspect`.
  virtual std::string settings() const { return ""; }
  /// Allocates nothing, once the scratch memory has grown to fit.
  virtual void run(const Launch& launch) const = 0;
  /// The arithmetic that the model asks of a launch, with a multiply-add counted as two.
  virtual double operations(const Launch& /*launch*/) const { return 0; }
};

}  // namespace tenon::plan
