#include "ir/scalar_evaluation.hpp"

#include <cmath>
#include <utility>

#include "base/deadline.hpp"
#include "ir/integer_functions.hpp"
#include "ir/kept_functions.hpp"
#include "tenon/embed/lanes.hpp"
#include "tensor/strided.hpp"

namespace tenon::ir {
namespace {

/// The formulas over the C library, in place of the approximations that the kernels use.
namespace exact {
using math::absolute, math::at_least, math::at_most, math::each_lane, math::mul_add, math::where;
using math::round_down, math::round_even, math::round_up, math::square_root;
using std::erf, std::exp, std::log, std::tanh;
double exp_flushed(double x) { return std::exp(x); }
double expm1_nonpositive(double x) { return std::expm1(x); }
double log1p_unit(double x) { return std::log1p(x); }
#include "tenon/embed/c_library.inc"
#include "tenon/embed/formulas.inc"
}  // namespace exact

using Arguments = std::array<const Scalar*, 3>;

template <int arity, class Formula>
void evaluate_reals(Formula formula, const Arguments& x, int64_t count, Scalar* results) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (arity == 1) {
      results[i] = Scalar::from_real(formula(x[0][i].real()));
    } else if constexpr (arity == 2) {
      results[i] = Scalar::from_real(formula(x[0][i].real(), x[1][i].real()));
    } else {
      results[i] = Scalar::from_real(formula(x[0][i].real(), x[1][i].real(), x[2][i].real()));
    }
  }
}

void evaluate_reals(Function function, const Arguments& x, int64_t count, Scalar* results) {
  switch (function) {
#define TENON_FLOAT_FUNCTION(name, arity, family)  \
  case Function::name:                             \
    if constexpr (!is_kept(Function::name)) break; \
    return evaluate_reals<arity>([](auto... v) { return exact::name(v...); }, x, count, results);
#include "ir/float_functions.inc"
    default:
      break;
  }
  fail_invalid("{} is not defined for floats", info(function).name);
}

template <class Integer, Function function, int arity>
void evaluate_integers(const Arguments& x, int64_t count, Scalar* results) {
  for (int64_t i = 0; i < count; ++i) {
    const auto at = [&](int k) { return static_cast<Integer>(k < arity ? x[k][i].integer() : 0); };
    results[i] =
        Scalar::from_integer(static_cast<int64_t>(evaluate_integer<function>(at(0), at(1), at(2))));
  }
}

template <class Integer>
void evaluate_integers(Function function, const Arguments& x, int64_t count, Scalar* results) {
  static constexpr std::array loops{
#define TENON_FUNCTION(name, arity, family) evaluate_integers<Integer, Function::name, arity>,
#include "ir/functions.inc"
  };
  loops[static_cast<size_t>(function)](x, count, results);
}

// Elements are evaluated a chunk at a time, which spreads the cost of decoding an instruction.
constexpr int64_t chunk = 64;
using Registers = std::array<std::array<Scalar, chunk>, Expression::most_instructions>;

/// Fills the register of instruction `position`, which is not an operand.
void execute(const Expression& expression, size_t position, int64_t count, Registers& registers) {
  const Instruction& instruction = expression.instructions[position];
  const auto& [function, type, arguments, literal] = instruction;
  Scalar* results = registers[position].data();
  if (function == Function::literal) {
    std::fill_n(results, count, literal);
    return;
  }
  const ElementType from = expression.instructions[instruction.used_arguments().back()].type;
  const Arguments x{registers[arguments[0]].data(), registers[arguments[1]].data(),
                    registers[arguments[2]].data()};
  if (function == Function::cast) {
    std::copy_n(x[0], count, results);
    return convert(results, count, from, type);
  }
  evaluate(function, from, x, count, results);
  narrow(type, results, count);
}

}  // namespace

void evaluate(Function function, ElementType type, const Arguments& arguments, int64_t count,
              Scalar* results) {
  if (function == Function::select) {
    for (int64_t i = 0; i < count; ++i)
      results[i] = arguments[arguments[0][i].integer() != 0 ? 1 : 2][i];
  } else if (type == ElementType::uint64) {
    evaluate_integers<std::uint64_t>(function, arguments, count, results);
  } else if (!is_float(type)) {
    evaluate_integers<int64_t>(function, arguments, count, results);
  } else {
    evaluate_reals(function, arguments, count, results);
    if (info(function).family != Family::comparison) return;
    for (int64_t i = 0; i < count; ++i)
      results[i] = Scalar::from_integer(results[i].real() != 0 ? 1 : 0);
  }
}

void evaluate(const Expression& expression, std::span<const TensorView> operands,
              const TensorView& result) {
  std::array<Dims, Expression::most_operands + 1> strides{result.strides};
  for (size_t i = 0; i < operands.size(); ++i) {
    strides[i + 1] = broadcast_strides(operands[i].shape, operands[i].strides);
  }
  Dims rows = result.shape;
  simplify_loops(rows, std::span(strides).first(operands.size() + 1), 1);
  const int64_t length = rows.back();
  rows.pop_back();

  Registers registers;
  DeadlinePacer pacer;
  const int64_t row_count = element_count(rows);
  for (int64_t row = 0; row < row_count; ++row) {
    for (int64_t start = 0; start < length; start += chunk) {
      const int64_t count = std::min(chunk, length - start);
      pacer.add(count);
      const auto first = [&](const Dims& own) {
        return offset_at(rows, own, row) + start * own.back();
      };
      for (size_t i = 0; i < expression.instructions.size(); ++i) {
        const Instruction& instruction = expression.instructions[i];
        if (instruction.function != Function::operand) {
          execute(expression, i, count, registers);
          continue;
        }
        const Dims& own = strides[instruction.arguments[0] + 1];
        load(instruction.type, operands[instruction.arguments[0]].data, first(own), own.back(),
             count, registers[i].data());
      }
      store(result.type, result.data, first(strides[0]), strides[0].back(), count,
            registers[expression.instructions.size() - 1].data());
    }
  }
}

}  // namespace tenon::ir
