// Runs an expression in floats that starts by dequantising bytes, or ends by quantising. Each of
// those is one routine, and a MapProgram does whatever lies between them.
#pragma once

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/map_program.hpp"

namespace tenon::cpu {

/// It is called as a MapProgram is.
class ByteProgram {
 public:
  /// For a Map in float32 lanes. Nothing if it converts no bytes.
  static std::optional<ByteProgram> of(const Request& request);

  void run(int64_t rows, int64_t columns, std::span<const Matrix> operands,
           const Matrix& target) const;
  double cost() const { return 0.25 + (middle_ ? middle_->cost() : 0); }

 private:
  /// A literal, or else an operand of one element.
  struct Number {
    static constexpr int is_literal = -1;
    int operand = is_literal;
    float literal;

    float value(std::span<const Matrix> operands) const;
  };
  struct Conversion {
    int operand;  ///< Of a dequantisation.
    Number scale{.literal = 1};
    Number zero{.literal = 0};

    ByteScale value(std::span<const Matrix> operands) const {
      return {scale.value(operands), zero.value(operands)};
    }
  };
  class Matcher;

  explicit ByteProgram(const Isa& isa) : isa_(isa) {}
  void run_piece(int64_t rows, int64_t columns, std::span<Matrix> operands,
                 const Matrix& target) const;

  const Isa& isa_;
  std::vector<Conversion> loads_;
  std::optional<MapProgram<float>> middle_;
  int only_operand_ = 0;  // The result in floats, if there is no middle.
  std::optional<Conversion> store_;
};

}  // namespace tenon::cpu
