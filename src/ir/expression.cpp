#include "ir/expression.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenon::ir {

const FunctionInfo& info(Function function) {
  static constexpr auto table = std::to_array<FunctionInfo>({
#define TENON_FUNCTION(name, arity, family) {#name, arity, Family::family},
#include "ir/functions.inc"
      {"cast", 1, Family::structural},
      {"operand", 0, Family::structural},
      {"literal", 0, Family::structural},
  });
  return table[static_cast<std::size_t>(function)];
}

int Expression::append(const Instruction& instruction) {
  const auto position = std::ranges::find(instructions, instruction) - instructions.begin();
  if (position == std::ssize(instructions)) instructions.push_back(instruction);
  return static_cast<int>(position);
}

int Expression::append_operand(int position, ElementType type) {
  return append({Function::operand, type, {position}});
}

int Expression::append(const Expression& other, std::span<const int> operands) {
  std::vector<int> moved;
  for (Instruction instruction : other.instructions) {
    for (int i = 0; i < info(instruction.function).arity; ++i) {
      instruction.arguments[i] = moved[instruction.arguments[i]];
    }
    const bool is_operand = instruction.function == Function::operand;
    moved.push_back(is_operand ? operands[instruction.arguments[0]] : append(instruction));
  }
  return moved.back();
}

std::optional<int> Expression::only_reader(int position) const {
  std::vector<int> readers;
  for (int i = position + 1; i < std::ssize(instructions); ++i) {
    for (const int argument : instructions[i].used_arguments()) {
      if (argument == position) readers.push_back(i);
    }
  }
  return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
}

Expression Expression::part(int last, const std::map<int, int>& operands) const {
  Expression rest;
  std::map<int, int> copies;
  const auto copy = [&](const auto& self, int position) -> int {
    if (copies.contains(position)) return copies[position];
    Instruction instruction = instructions[position];
    if (operands.contains(position))
      return rest.append_operand(operands.at(position), instruction.type);
    for (size_t i = 0; i < instruction.used_arguments().size(); ++i)
      instruction.arguments[i] = self(self, instruction.arguments[i]);
    return copies[position] = rest.append(instruction);
  };
  copy(copy, last);
  return rest;
}

std::optional<ElementType> lane_type(const Expression& expression) {
  const std::vector<Instruction>& all = expression.instructions;
  const auto is_double = [](const Instruction& one) { return one.type == ElementType::float64; };
  const ElementType lane =
      std::ranges::any_of(all, is_double) ? ElementType::float64 : ElementType::float32;
  const auto fits = [&](ElementType type) { return type == lane || type == ElementType::boolean; };
  for (const Instruction& instruction : all) {
    const auto& [function, type, arguments, literal] = instruction;
    if (function == Function::cast) {
      const bool is_last = &instruction == &all.back();
      if (type != lane && !(fits(all[arguments[0]].type) && (is_last || fits(type))))
        return std::nullopt;
    } else if (function != Function::operand) {
      const auto argument_fits = [&](int argument) { return fits(all[argument].type); };
      // Only these keep truth values at 0 or 1. A sum of two, for example, could give 2.
      const bool is_logic = function == Function::minimum || function == Function::maximum ||
                            function == Function::select || function == Function::literal ||
                            info(function).family == Family::comparison;
      if (!(type == lane || (fits(type) && is_logic)) ||
          !std::ranges::all_of(instruction.used_arguments(), argument_fits)) {
        return std::nullopt;
      }
    }
  }
  return lane;
}

std::string to_string(const Expression& expression) {
  std::vector<int> uses(expression.instructions.size());
  for (const Instruction& instruction : expression.instructions) {
    for (const int argument : instruction.used_arguments()) ++uses[argument];
  }
  std::string definitions;
  std::vector<std::string> texts;
  for (const auto& instruction : expression.instructions) {
    const auto& [function, type, arguments, literal] = instruction;
    std::vector<std::string> parts;
    for (const int argument : instruction.used_arguments()) parts.push_back(texts[argument]);
    std::string text = formatted(
        "{}({})", function == Function::cast ? tenon::to_string(type) : info(function).name,
        joined(parts));
    if (function == Function::operand) {
      text = formatted("${}", arguments[0]);
    } else if (function == Function::literal) {
      text = is_float(type) ? formatted("{}", literal.real()) : formatted("{}", literal.integer());
      if (type != ElementType::float32) text += formatted(":{}", type);
    } else if (uses[texts.size()] > 1) {
      definitions += formatted("t{} = {}; ", texts.size(), text);
      text = formatted("t{}", texts.size());
    }
    texts.push_back(std::move(text));
  }
  return texts.empty() ? "" : definitions + texts.back();
}

}  // namespace tenon::ir
