#include "backends/cpu/map_program.hpp"

#include "base/vector_loop.hpp"

namespace tenon::cpu {
namespace {

using ir::Expression;
using ir::Function;

// All slots together leave room in a 32 KiB cache for the operands' own lines.
constexpr int64_t slot_bytes = 24 * 1024;
constexpr int64_t largest_slot = 1152;
constexpr int64_t slot_unit = 48;  // Three of the widest vectors.
constexpr size_t most_slots = Expression::most_instructions + Expression::most_operands;

template <class T>
bool holds(const Matrix& matrix) {
  return matrix.type == element_type_of<T>();
}

/// Converts a line of elements to or from T. Masks have loops of their own.
template <class T>
void convert_line(const DenseRoutines<T>& routines, const Matrix& from, int64_t from_offset,
                  const Matrix& to, int64_t to_offset, int64_t count) {
  const bool is_dense = from.column_stride == 1 && to.column_stride == 1;
  if (is_dense && from.type == ElementType::boolean) {
    return vector_loop(count, [mask = static_cast<const std::uint8_t*>(from.data) + from_offset,
                               numbers = static_cast<T*>(to.data) + to_offset](int64_t i) {
      numbers[i] = static_cast<T>(mask[i] != 0 ? 1 : 0);
    });
  }
  if (is_dense && to.type == ElementType::boolean) {
    return vector_loop(count, [numbers = static_cast<const T*>(from.data) + from_offset,
                               mask = static_cast<std::uint8_t*>(to.data) + to_offset](int64_t i) {
      mask[i] = numbers[i] != 0 ? 1 : 0;
    });
  }
  if (is_dense && from.type == ElementType::int32) {
    return vector_loop(count, [sums = static_cast<const std::int32_t*>(from.data) + from_offset,
                               numbers = static_cast<T*>(to.data) + to_offset](int64_t i) {
      numbers[i] = static_cast<T>(sums[i]);
    });
  }
  const auto widen = from.type == ElementType::float16    ? routines.from_float16
                     : from.type == ElementType::bfloat16 ? routines.from_bfloat16
                                                          : nullptr;
  if (is_dense && widen != nullptr)
    return widen(static_cast<const std::uint16_t*>(from.data) + from_offset,
                 static_cast<T*>(to.data) + to_offset, count);
  if (is_dense && to.type == ElementType::float16 && routines.to_float16 != nullptr)
    return routines.to_float16(static_cast<const T*>(from.data) + from_offset,
                               static_cast<std::uint16_t*>(to.data) + to_offset, count);
  constexpr int64_t chunk = 64;
  std::array<Scalar, chunk> values;
  for (int64_t i = 0; i < count; i += chunk) {
    const int64_t length = std::min(chunk, count - i);
    load(from.type, from.data, from_offset + i * from.column_stride, from.column_stride, length,
         values.data());
    if (is_float(from.type) != is_float(to.type))
      convert(values.data(), length, from.type, to.type);
    store(to.type, to.data, to_offset + i * to.column_stride, to.column_stride, length,
          values.data());
  }
}

template <class T>
Matrix part_of(Matrix matrix, int64_t row, int64_t column) {
  const auto width = static_cast<int64_t>(holds<T>(matrix) ? sizeof(T) : byte_width(matrix.type));
  matrix.data = static_cast<std::byte*>(matrix.data) +
                (row * matrix.row_stride + column * matrix.column_stride) * width;
  return matrix;
}

}  // namespace

template <class T>
void copy_matrix(const DenseRoutines<T>& routines, const Matrix& from, const Matrix& to,
                 int64_t rows, int64_t columns) {
  if (!holds<T>(from) || !holds<T>(to)) {
    for (int64_t i = 0; i < rows; ++i)
      convert_line<T>(routines, from, i * from.row_stride, to, i * to.row_stride, columns);
    return;
  }
  const Rows<const T> source{static_cast<const T*>(from.data), from.row_stride};
  const Rows<T> target{static_cast<T*>(to.data), to.row_stride};
  if (from.column_stride == 1 && to.column_stride == 1) {
    for (int64_t i = 0; i < rows && source.data != target.data; ++i)
      copy_few(source[i], target[i], columns);
  } else if (from.row_stride == 1 && to.row_stride == 1 && rows > 1) {
    for (int64_t j = 0; j < columns; ++j)
      copy_few(source.data + j * from.column_stride, target.data + j * to.column_stride, rows);
  } else if (from.row_stride == 1 && to.column_stride == 1) {
    routines.transpose({source.data, from.column_stride}, target, columns, rows);
  } else if (to.row_stride == 1 && from.column_stride == 1) {
    routines.transpose(source, {target.data, to.column_stride}, rows, columns);
  } else {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        target[i][j * to.column_stride] = source[i][j * from.column_stride];
    }
  }
}

template <class T>
MapProgram<T>::MapProgram(const Expression& expression, size_t operand_count,
                          const DenseRoutines<T>& routines)
    : routines_(routines) {
  const std::vector<ir::Instruction>& instructions = expression.instructions;
  // A cast into the lanes' type, or out of it at the end, happens as elements are loaded or stored.
  std::vector<int> origins;
  std::vector<int> last_uses(instructions.size(), INT32_MAX);
  for (int i = 0; i < std::ssize(instructions); ++i) {
    const auto& [function, type, arguments, literal] = instructions[i];
    const bool is_free = function == Function::cast && type != ElementType::boolean;
    origins.push_back(is_free ? origins[arguments[0]] : i);
    for (const int argument : instructions[i].used_arguments()) last_uses[origins[argument]] = i;
  }

  std::vector<Source> sources(instructions.size());
  std::vector<int> busy_until(operand_count, INT32_MAX);
  for (int i = 0; i < std::ssize(instructions); ++i) {
    const auto& [function, type, arguments, literal] = instructions[i];
    if (function == Function::operand) {
      sources[i].slot = arguments[0];
    } else if (function == Function::literal) {
      sources[i].literal =
          static_cast<T>(is_float(type) ? literal.real() : to_double(literal, type));
    } else if (origins[i] != i) {
      sources[i] = sources[origins[i]];
    } else {
      const Function callee = function == Function::cast ? Function::select : function;
      Call call{routines.map[static_cast<int>(callee)],
                info(callee).arity,
                {{{}, {.literal = 1}, {.literal = 0}}}};
      for (int k = 0; k < info(function).arity; ++k) call.sources[k] = sources[arguments[k]];
      call.slot = static_cast<int>(
          std::ranges::find_if(busy_until, [&](int end) { return end <= i; }) - busy_until.begin());
      busy_until.resize(std::max<size_t>(busy_until.size(), call.slot + 1));
      busy_until[call.slot] = last_uses[i];
      sources[i].slot = call.slot;
      calls_.push_back(call);
      cost_ += (info(callee).family == ir::Family::real ? 8.0 : 1.5) / routines.lanes;
    }
  }
  result_ = sources.back();
  const int64_t share =
      slot_bytes / static_cast<int64_t>(sizeof(T)) / std::max<int64_t>(std::ssize(busy_until), 1);
  slot_size_ = std::min(largest_slot, share - share % slot_unit);
  cost_ += 2.0 / routines.lanes;
}

template <class T>
void MapProgram<T>::run(int64_t rows, int64_t columns, std::span<const Matrix> operands,
                        const Matrix& target) const {
  const auto is_even = [&](const Matrix& matrix) {
    return matrix.row_stride == columns * matrix.column_stride;
  };
  if (rows > 1 && is_even(target) && std::ranges::all_of(operands, is_even))
    columns *= std::exchange(rows, 1);

  const int64_t ragged = columns & (routines_.lanes - 1);
  const int64_t whole = ragged != 0 && columns < 2 * routines_.lanes ? 0 : columns - ragged;
  const auto is_direct = [](const Matrix& matrix) {
    return holds<T>(matrix) && (matrix.column_stride == 1 || matrix.column_stride == 0);
  };
  const bool is_plain =
      is_direct(target) && target.column_stride == 1 && std::ranges::all_of(operands, is_direct);

  const auto run_columns = [&](int64_t first, int64_t last, int64_t width) {
    const int64_t height = rows == 1 ? 1 : slot_size_ / width;
    for (int64_t row = 0; row < rows; row += height) {
      for (int64_t column = first; column < last; column += width) {
        run_block({row, column, std::min(height, rows - row), std::min(width, last - column)},
                  operands, target);
      }
    }
  };
  if (whole > 0 && is_plain && calls_.size() == 1) {
    run_block({0, 0, rows, whole}, operands, target);
  } else if (whole > 0) {
    // Blocks are squarer when an operand must be transposed.
    run_columns(0, whole, std::min(whole, is_plain || rows < 16 ? slot_size_ : slot_unit));
  }
  if (whole < columns) run_columns(whole, columns, columns - whole);
}

template <class T>
void MapProgram<T>::run_vectors(int64_t columns,
                                std::span<const typename MapCall<T>::Source> operands,
                                T* target) const {
  alignas(64) std::array<T, slot_bytes / sizeof(T)> memory;
  MapCall<T> arguments;
  arguments.rows = 1;
  arguments.columns = columns;
  for (const Call& call : calls_) {
    arguments.target = {&call == &calls_.back() ? target : &memory[call.slot * slot_size_], 0};
    for (int k = 0; k < call.arity; ++k) {
      const auto& [slot, literal] = call.sources[k];
      if (slot == Source::is_literal) {
        arguments.sources[k] = {{&literal, 0}, true};
      } else if (slot < std::ssize(operands)) {
        arguments.sources[k] = operands[slot];
      } else {
        arguments.sources[k] = {{&memory[slot * slot_size_], 0}, false};
      }
    }
    call.routine(arguments);
  }
}

template <class T>
void MapProgram<T>::run_block(const Block& block, std::span<const Matrix> operands,
                              const Matrix& target) const {
  alignas(64) std::array<T, slot_bytes / sizeof(T)> memory;
  std::array<typename MapCall<T>::Source, most_slots> slots;
  const auto [row, column, rows, columns] = block;
  const auto slot_matrix = [&](int slot) {
    return Matrix{memory.data() + slot * slot_size_, element_type_of<T>(), block.columns, 1};
  };
  // A block that is not whole vectors wide is packed into one row, with zeros after it.
  const bool is_packed = (columns & (routines_.lanes - 1)) != 0;
  const int64_t packed_size = (rows * columns + routines_.lanes - 1) & -routines_.lanes;

  for (int i = 0; i < std::ssize(operands); ++i) {
    Matrix operand = part_of<T>(operands[i], row, column);
    const bool is_uniform = operand.column_stride == 0 && (!is_packed || operand.row_stride == 0);
    if (!holds<T>(operand) || !(is_uniform || (operand.column_stride == 1 && !is_packed))) {
      copy_matrix(routines_, operand, slot_matrix(i), rows, columns);
      operand = slot_matrix(i);
      std::fill(static_cast<T*>(operand.data) + rows * columns,
                static_cast<T*>(operand.data) + packed_size, 0);
    }
    slots[i] = {{static_cast<const T*>(operand.data), operand.row_stride},
                operand.column_stride == 0};
  }

  const Matrix result = part_of<T>(target, row, column);
  const bool writes_directly = holds<T>(result) && result.column_stride == 1 && !is_packed;
  for (const Call& call : calls_) {
    const bool is_final = writes_directly && &call == &calls_.back() && call.slot == result_.slot;
    const Matrix output = is_final ? result : slot_matrix(call.slot);
    MapCall<T> arguments{rows, columns, {static_cast<T*>(output.data), output.row_stride}};
    bool is_one_row = output.row_stride == columns;
    for (int k = 0; k < call.arity; ++k) {
      const Source& source = call.sources[k];
      const auto& [from, is_uniform] = arguments.sources[k] =
          source.slot == Source::is_literal
              ? typename MapCall<T>::Source{{&source.literal, 0}, true}
              : slots[source.slot];
      is_one_row = is_one_row && from.stride == (is_uniform ? 0 : columns);
    }
    if (is_one_row) {
      arguments.rows = 1;
      arguments.columns = packed_size;
    }
    call.routine(arguments);
    if (is_final) return;
    slots[call.slot] = {{static_cast<const T*>(output.data), columns}, false};
  }

  Matrix last{const_cast<T*>(&result_.literal), element_type_of<T>(), 0, 0};
  if (result_.slot != Source::is_literal) {
    const auto& [from, is_uniform] = slots[result_.slot];
    last = {const_cast<T*>(from.data), element_type_of<T>(), from.stride, is_uniform ? 0 : 1};
  }
  copy_matrix(routines_, last, result, rows, columns);
}

template void copy_matrix(const DenseRoutines<float>&, const Matrix&, const Matrix&, int64_t,
                          int64_t);
template void copy_matrix(const DenseRoutines<double>&, const Matrix&, const Matrix&, int64_t,
                          int64_t);
template class MapProgram<float>;
template class MapProgram<double>;

}  // namespace tenon::cpu
