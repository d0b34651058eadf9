// Runs an expression whose values do not fit the lanes of one float type. Each is held in 64 bits,
// as a double or an integer, and is rounded or wrapped to its own type after each function.
#pragma once

#include "backends/cpu/map_program.hpp"

namespace tenon::cpu {

/// It is called as a MapProgram is.
class WideProgram {
 public:
  WideProgram(ir::Expression expression, const Isa& isa)
      : expression_(std::move(expression)), isa_(isa) {}

  void run(int64_t rows, int64_t columns, std::span<const Matrix> operands,
           const Matrix& target) const;
  double cost() const { return static_cast<double>(expression_.instructions.size()); }

 private:
  void execute(const ir::Instruction& instruction, Rows<Scalar> registers, int64_t count,
               Scalar* result) const;

  ir::Expression expression_;
  const Isa& isa_;
};

}  // namespace tenon::cpu
