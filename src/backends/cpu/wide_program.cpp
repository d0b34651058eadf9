#include "backends/cpu/wide_program.hpp"

namespace tenon::cpu {
namespace {

// The registers together leave room in a 32 KiB cache for the operands' own lines.
constexpr int64_t wide_values = 3072;
constexpr int64_t longest_register = 512;

}  // namespace

void WideProgram::run(int64_t rows, int64_t columns, std::span<const Matrix> operands,
                      const Matrix& target) const {
  const std::vector<ir::Instruction>& instructions = expression_.instructions;
  const int64_t count = std::ssize(instructions);
  alignas(64) std::array<Scalar, wide_values> memory;
  const Rows<Scalar> registers{memory.data(),
                               std::min(wide_values / count / 16 * 16, longest_register)};
  const int64_t width = std::min(columns, registers.stride);
  const int64_t height = std::min(rows, registers.stride / width);
  // The routines for doubles take whole vectors.
  const int64_t used = round_up(width * height, isa_.f64.lanes);
  for (int64_t i = 0; i < count; ++i) std::fill_n(registers[i], used, instructions[i].literal);

  for (int64_t top = 0; top < rows; top += height) {
    for (int64_t left = 0; left < columns; left += width) {
      const int64_t lines = std::min(height, rows - top);
      const int64_t length = std::min(width, columns - left);
      const auto move = [&](const auto& load_or_store, const Matrix& matrix, Scalar* values) {
        for (int64_t line = 0; line < lines; ++line) {
          load_or_store(matrix.type, matrix.data,
                        (top + line) * matrix.row_stride + left * matrix.column_stride,
                        matrix.column_stride, length, values + line * length);
        }
      };
      for (int64_t i = 0; i < count; ++i) {
        const ir::Instruction& instruction = instructions[i];
        if (instruction.function == ir::Function::operand) {
          move([](auto... all) { load(all...); }, operands[instruction.arguments[0]], registers[i]);
        } else if (instruction.function != ir::Function::literal) {
          execute(instruction, registers, lines * length, registers[i]);
        }
      }
      move([](auto... all) { store(all...); }, target, registers[count - 1]);
    }
  }
}

void WideProgram::execute(const ir::Instruction& instruction, Rows<Scalar> registers, int64_t count,
                          Scalar* result) const {
  const auto& [function, type, arguments, literal] = instruction;
  const ElementType from = expression_.instructions[instruction.used_arguments().back()].type;
  const std::array<const Scalar*, 3> x{registers[arguments[0]], registers[arguments[1]],
                                       registers[arguments[2]]};
  if (function == ir::Function::cast) {
    std::copy_n(x[0], count, result);
    return convert(result, count, from, type);
  }
  if (is_float(from) && function != ir::Function::select) {
    MapCall<double> call{
        1, round_up(count, isa_.f64.lanes), {reinterpret_cast<double*>(result), 0}};
    for (size_t k = 0; k < x.size(); ++k)
      call.sources[k] = {{reinterpret_cast<const double*>(x[k]), 0}, false};
    isa_.f64.map[static_cast<int>(function)](call);
    if (type != ElementType::float64) convert(result, count, ElementType::float64, type);
    return;
  }
  const IntegerRoutines& routines =
      from == ElementType::uint64 ? isa_.unsigned_integers : isa_.signed_integers;
  routines[static_cast<int>(function)](x, count, result);
  const bool is_in_range = function == ir::Function::select || bit_width(type) == 64 ||
                           info(function).family == ir::Family::comparison;
  if (!is_in_range) narrow(type, result, count);
}

}  // namespace tenon::cpu
