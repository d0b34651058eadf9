#include "backends/cpu/quantised/byte_program.hpp"

#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t piece_size = 2048;
constexpr size_t most_loads = 3;

Matrix moved(Matrix matrix, int64_t row, int64_t column) {
  matrix.data =
      static_cast<std::byte*>(matrix.data) +
      (row * matrix.row_stride + column * matrix.column_stride) * (bit_width(matrix.type) / 8);
  return matrix;
}

void copy_bytes(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  copy_elements({from.data, from.type, {rows, columns}, {from.row_stride, from.column_stride}},
                {to.data, to.type, {rows, columns}, {to.row_stride, to.column_stride}});
}

}  // namespace

class ByteProgram::Matcher {
 public:
  explicit Matcher(const Request& request)
      : request_(request), all_(request.node.as<ir::Map>()->expression.instructions) {}

  /// The instruction that gives the real numbers of the bytes that instruction `position` reads.
  int dequantisation(int position, Conversion& found) const {
    position = only_reader(position);
    if (position < 0 || all_[position].function != ir::Function::cast ||
        all_[position].type != ElementType::float32)
      return -1;
    for (const auto& [function, number] : {std::pair(ir::Function::subtract, &found.zero),
                                           std::pair(ir::Function::multiply, &found.scale)}) {
      int next = only_reader(position);
      const int reader = next;
      if (Number given{}; next >= 0 && take(next, function, given) && next == position)
        std::tie(position, *number) = std::pair(reader, given);
    }
    return position;
  }

  /// The instruction whose real numbers the result holds as bytes.
  int quantisation(Conversion& found) const {
    int position = static_cast<int>(all_.size()) - 1;
    if (all_[position].type != ElementType::uint8 || !take(position, ir::Function::cast)) return -1;
    const std::array<int, 3> clipped = all_[position].arguments;
    if (!take(position, ir::Function::clip) || !is_literal(clipped[1], 0) ||
        !is_literal(clipped[2], 255))
      return -1;
    const bool is_rounded = take(position, ir::Function::round_even);
    int steps = position;
    if (Number zero{}; take(steps, ir::Function::add, zero) && is_byte(zero) &&
                       take(steps, ir::Function::round_even)) {
      std::tie(position, found.zero) = std::pair(steps, zero);
    } else if (!is_rounded) {
      return -1;
    }
    take(position, ir::Function::divide, found.scale);
    return position;
  }

  bool is_whole_tensor(int operand) const {
    return product(request_.operand(operand).type.shape) != 1;
  }

 private:
  int only_reader(int position) const {
    return request_.node.as<ir::Map>()->expression.only_reader(position).value_or(-1);
  }
  bool is_literal(int position, double value) const {
    return all_[position].function == ir::Function::literal &&
           all_[position].literal.real() == value;
  }
  bool is_byte(const Number& number) const {
    if (number.operand == Number::is_literal)
      return number.literal == std::clamp(std::round(number.literal), 0.0F, 255.0F);
    const ir::Node* node = &request_.operand(number.operand);
    const auto only_converts = [](const ir::Map* map) {
      return map != nullptr && map->expression.instructions.size() == 2 &&
             map->expression.result().function == ir::Function::cast;
    };
    if (node->is<ir::View>()) node = &request_.graph[node->operands[0]];
    if (only_converts(node->as<ir::Map>())) node = &request_.graph[node->operands[0]];
    return node->type.element == ElementType::uint8;
  }

  /// Steps from function(x, ...) to x.
  bool take(int& position, ir::Function function) const {
    if (all_[position].function != function) return false;
    position = all_[position].arguments[0];
    return true;
  }
  /// The same for function(x, a number).
  bool take(int& position, ir::Function function, Number& number) const {
    if (all_[position].function != function) return false;
    int second = all_[position].arguments[1];
    if (all_[second].function == ir::Function::literal) {
      number = {.literal = static_cast<float>(all_[second].literal.real())};
    } else {
      if (all_[second].function == ir::Function::cast &&
          all_[all_[second].arguments[0]].type == ElementType::uint8)
        take(second, ir::Function::cast);
      if (all_[second].function != ir::Function::operand ||
          is_whole_tensor(all_[second].arguments[0]))
        return false;
      number = {.operand = all_[second].arguments[0]};
    }
    return take(position, function);
  }

  const Request& request_;
  const std::vector<ir::Instruction>& all_;
};

float ByteProgram::Number::value(std::span<const Matrix> operands) const {
  if (operand == is_literal) return literal;
  const void* data = operands[operand].data;
  return operands[operand].type == ElementType::uint8 ? *static_cast<const std::uint8_t*>(data)
                                                      : *static_cast<const float*>(data);
}

std::optional<ByteProgram> ByteProgram::of(const Request& request) {
  const ir::Expression& expression = request.node.as<ir::Map>()->expression;
  const Matcher matcher(request);
  ByteProgram program(request.isa);
  Conversion store{};
  int last = matcher.quantisation(store);
  if (last >= 0) program.store_ = store;
  if (last < 0) last = static_cast<int>(expression.instructions.size()) - 1;
  std::map<int, int> loaded;
  for (int i = 0; i < last && loaded.size() < most_loads; ++i) {
    const ir::Instruction& instruction = expression.instructions[i];
    Conversion load{instruction.arguments[0]};
    if (instruction.function != ir::Function::operand || instruction.type != ElementType::uint8 ||
        !matcher.is_whole_tensor(load.operand))
      continue;
    const int reals = matcher.dequantisation(i, load);
    if (reals < 0) continue;
    loaded[reals] = load.operand;
    program.loads_.push_back(load);
  }
  if (!program.store_ && loaded.empty()) return std::nullopt;
  const ir::Expression middle = expression.part(last, loaded);
  if (middle.result().function == ir::Function::operand) {
    program.only_operand_ = middle.result().arguments[0];
  } else {
    program.middle_.emplace(middle, request.node.operands.size(), request.isa.f32);
  }
  return program;
}

void ByteProgram::run(int64_t rows, int64_t columns, std::span<const Matrix> operands,
                      const Matrix& target) const {
  const auto is_even = [&](const Matrix& matrix) {
    return matrix.row_stride == columns * matrix.column_stride;
  };
  if (is_even(target) && std::ranges::all_of(operands, is_even)) columns *= std::exchange(rows, 1);
  const int64_t width = std::min(columns, piece_size);
  const int64_t height = piece_size / width;
  std::array<Matrix, ir::Expression::most_operands> parts;
  for (int64_t top = 0; top < rows; top += height) {
    for (int64_t left = 0; left < columns; left += width) {
      for (size_t i = 0; i < operands.size(); ++i) parts[i] = moved(operands[i], top, left);
      run_piece(std::min(height, rows - top), std::min(width, columns - left),
                std::span(parts).first(operands.size()), moved(target, top, left));
    }
  }
}

void ByteProgram::run_piece(int64_t rows, int64_t columns, std::span<Matrix> operands,
                            const Matrix& target) const {
  alignas(64) std::array<std::array<float, piece_size>, most_loads> floats;
  alignas(64) std::array<std::uint8_t, piece_size> bytes;
  const Matrix dense_bytes{bytes.data(), ElementType::uint8, columns, 1};
  const auto dense_floats = [&](size_t i) {
    return Matrix{floats[i].data(), ElementType::float32, columns, 1};
  };

  const bool only_loads = !middle_ && !store_ && target.column_stride == 1;
  Matrix result = store_ ? dense_floats(0) : target;
  for (size_t i = 0; i < loads_.size(); ++i) {
    Matrix& x = operands[loads_[i].operand];
    const Matrix reals = only_loads ? target : dense_floats(i);
    if (x.column_stride != 1) copy_bytes(std::exchange(x, dense_bytes), dense_bytes, rows, columns);
    isa_.bytes.dequantise({static_cast<const std::uint8_t*>(x.data), x.row_stride},
                          {static_cast<float*>(reals.data), reals.row_stride}, rows, columns,
                          loads_[i].value(operands));
    x = reals;
  }
  if (middle_) {
    middle_->run(rows, columns, operands, result);
  } else if (store_ && operands[only_operand_].column_stride == 1) {
    result = operands[only_operand_];
  } else if (!only_loads) {
    copy_matrix(isa_.f32, operands[only_operand_], result, rows, columns);
  }
  if (!store_) return;
  const Matrix& rounded = target.column_stride == 1 ? target : dense_bytes;
  isa_.bytes.quantise({static_cast<const float*>(result.data), result.row_stride},
                      {static_cast<std::uint8_t*>(rounded.data), rounded.row_stride}, rows, columns,
                      store_->value(operands));
  if (target.column_stride != 1) copy_bytes(rounded, target, rows, columns);
}

}  // namespace tenon::cpu
