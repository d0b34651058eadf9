#include "emit/expression_printer.hpp"

#include <cmath>

namespace tenon::emit {

using ir::Family;
using ir::Function;

namespace {

constexpr size_t longest_term = 56;

/// Whether its result is a truth value or one of its arguments, and so needs no check.
bool only_chooses(Function function) {
  return info(function).family == Family::comparison || function == Function::select ||
         function == Function::minimum || function == Function::maximum ||
         function == Function::clip || function == Function::relu || function == Function::sign;
}

}  // namespace

std::string literal_text(double value, ElementType type, const Dialect& dialect) {
  if (std::isnan(value)) return dialect.not_a_number;
  if (std::isinf(value)) return formatted("{}{}", value < 0 ? "-" : "", dialect.infinity);
  if (value == 0 && std::signbit(value)) return "-0.0";
  if (value == std::floor(value) && std::abs(value) < largest_integer)
    return std::to_string(static_cast<int64_t>(value));
  const bool is_single = type != ElementType::float64 && static_cast<float>(value) == value;
  // The shortest text of the largest float is a little above it, which WGSL refuses.
  const bool is_short = is_single && std::abs(value) < std::numeric_limits<float>::max();
  std::string text = is_short ? formatted("{}", static_cast<float>(value)) : formatted("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return is_single ? text + dialect.single_suffix : text;
}

std::string find_unprintable(const ir::Expression& expression) {
  for (const auto& [function, type, arguments, literal] : expression.instructions) {
    const bool is_logic = type == ElementType::boolean && function != Function::shift_left &&
                          function != Function::shift_right;
    if ((info(function).family == Family::bitwise && !is_logic) ||
        (function == Function::power && !is_float(type))) {
      return formatted("{} of integers", info(function).name);
    }
    if (function == Function::literal && !is_float(type) &&
        std::abs(to_double(literal, type)) >= largest_integer) {
      return formatted("the integer {}", literal.integer());
    }
  }
  return "";
}

const char* ExpressionPrinter::guard() {
  uses_guard_ = true;
  return "guard";
}

std::string ExpressionPrinter::checked(const std::string& value, ElementType type) {
  if (is_float(type)) return value;
  const double lowest = to_double(lowest_of(type), type);
  const std::string bounds =
      bit_width(type) <= 32
          ? formatted(", {}, {}", lowest_of(type).integer(), highest_of(type).integer())
      : lowest == 0 ? ", 0"
                    : "";
  return formatted("{}.whole({}{})", guard(), value, bounds);
}

std::string ExpressionPrinter::number(double value, ElementType type) {
  const std::string text = formatted(dialect_.number, literal_text(value, type, dialect_));
  return std::abs(value) < always_exact ? text : checked(text, type);
}

std::string ExpressionPrinter::named(const std::string& function,
                                     const std::string& arguments) const {
  return formatted(dialect_.function, function, arguments);
}

ExpressionPrinter::Term ExpressionPrinter::cast(const Term& value, ElementType from,
                                                ElementType to) {
  if (to == ElementType::boolean) {
    return {named("select", formatted("{}, {}, {}", value.text, number(1, to), number(0, to)))};
  }
  if (from == ElementType::boolean) return value;
  if (!is_float(to))
    return {checked(is_float(from) ? named("round_toward_zero", value.text) : value.text, to)};
  if (to == ElementType::float64 || (to == ElementType::float32 && from != ElementType::float64))
    return value;
  const char* format = to == ElementType::float32   ? "23, 127"
                       : to == ElementType::float16 ? "10, 15"
                                                    : "7, 127";
  return {named(formatted("round_to_format<{}>", format), value.text)};
}

ExpressionPrinter::Term ExpressionPrinter::apply(Function function, ElementType type,
                                                 const std::vector<Term>& arguments) {
  // Only truth values get here with a bitwise function: and is min, or is max, and xor is a != b.
  if (function == Function::bit_and) function = Function::minimum;
  if (function == Function::bit_or) function = Function::maximum;
  if (function == Function::bit_xor) function = Function::subtract;

  Term result;
  if (function == Function::divide && !is_float(type)) {
    result.text = formatted("{}.quotient({}, {})", guard(), arguments[0].text, arguments[1].text);
  } else if (function <= Function::divide) {
    result.level = function <= Function::subtract ? Level::sum : Level::product;
    const auto wrapped = [](const Term& term, bool is_loose) {
      return is_loose ? formatted("({})", term.text) : term.text;
    };
    constexpr std::array signs{"+", "-", "*", "/"};
    result.text = formatted("{} {} {}", wrapped(arguments[0], arguments[0].level < result.level),
                            signs[static_cast<int>(function)],
                            wrapped(arguments[1], arguments[1].level <= result.level));
  } else {
    std::vector<std::string> texts;
    texts.reserve(arguments.size());
    for (const Term& argument : arguments) texts.push_back(argument.text);
    result.text = named(info(function).name, joined(texts));
  }
  if (is_float(type) || only_chooses(function)) return result;
  return cast(result, ElementType::int64, type);
}

std::string ExpressionPrinter::call(Function function, ElementType type, const std::string& a,
                                    const std::string& b) {
  return apply(function, type, {{a}, {b}}).text;
}

std::string ExpressionPrinter::print(const ir::Expression& expression,
                                     const std::vector<std::string>& operands) {
  const std::vector<ir::Instruction>& all = expression.instructions;
  std::vector<int> uses(all.size());
  for (const ir::Instruction& instruction : all) {
    for (const int argument : instruction.used_arguments()) ++uses[argument];
  }
  std::vector<Term> terms;
  for (const ir::Instruction& instruction : all) {
    const auto& [function, type, positions, literal] = instruction;
    std::vector<Term> arguments;
    for (const int position : instruction.used_arguments()) arguments.push_back(terms[position]);
    Term term = function == Function::operand   ? Term{operands[positions[0]]}
                : function == Function::literal ? Term{number(to_double(literal, type), type)}
                : function == Function::cast    ? cast(arguments[0], all[positions[0]].type, type)
                                                : apply(function, type, arguments);
    const int used = uses[terms.size()];
    if (!arguments.empty() && (used > 1 || (used == 1 && term.text.size() > longest_term))) {
      const std::string name = formatted("t{}", temporaries_++);
      source_.line(dialect_.constant, name, term.text);
      term = {name};
    }
    terms.push_back(std::move(term));
  }
  return terms.back().text;
}

}  // namespace tenon::emit
