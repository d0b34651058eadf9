// Scalar expressions: what a Map computes at each element.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensor/scalar.hpp"

namespace tenon::ir {

enum class Function : std::uint8_t {
#define TENON_FUNCTION(name, arity, family) name,
#include "ir/functions.inc"
  cast,     ///< Converts its argument to the instruction's type.
  operand,  ///< Reads an operand of the Map.
  literal,
};
inline constexpr std::size_t function_count = static_cast<std::size_t>(Function::cast);

enum class Family { numeric, comparison, real, bitwise, structural };

struct FunctionInfo {
  const char* name;
  int arity;
  Family family;
};
const FunctionInfo& info(Function function);

struct Instruction {
  Function function = Function::literal;
  ElementType type = ElementType::undefined;  ///< Of the result.
  /// Earlier instructions; for `operand`, the first is the operand's position.
  std::array<int, 3> arguments{};
  Scalar literal = Scalar::from_integer(0);

  std::span<const int> used_arguments() const {
    return {arguments.data(), static_cast<std::size_t>(info(function).arity)};
  }
  friend bool operator==(const Instruction&, const Instruction&) = default;
};

/// Instructions in order of evaluation. The last gives the result.
struct Expression {
  /// Fusion stops at these sizes, so that evaluating needs only stack memory.
  static constexpr std::size_t most_instructions = 48;
  static constexpr std::size_t most_operands = 12;

  std::vector<Instruction> instructions;

  bool empty() const { return instructions.empty(); }
  const Instruction& result() const { return instructions.back(); }

  /// Returns the instruction's position, which is that of an equal earlier one if there is one.
  int append(const Instruction& instruction);
  int append_operand(int position, ElementType type);
  /// Appends all of `other`, with its operand i replaced by instruction `operands[i]` of this.
  int append(const Expression& other, std::span<const int> operands);
  /// The one instruction that reads the result of another, if there is just one and it does so
  /// once.
  std::optional<int> only_reader(int position) const;
  /// What instruction `last` needs, with some instructions replaced by operands at the given
  /// positions.
  Expression part(int last, const std::map<int, int>& operands) const;
};

/// The float type in whose SIMD lanes the whole expression can be computed, if there is one. Truth
/// values are 0 and 1 there. An operand of another type may be cast to it, and the result from it.
std::optional<ElementType> lane_type(const Expression& expression);

/// As nested calls: "relu(add($0, $1))".
std::string to_string(const Expression& expression);

}  // namespace tenon::ir
