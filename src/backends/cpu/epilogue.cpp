#include "backends/cpu/epilogue.hpp"

namespace tenon::cpu {

using ir::Function;
using ir::Instruction;
using ir::product_operands;

std::vector<Layout> with_epilogue_layouts(std::vector<Layout> layouts, const ir::Node& node) {
  layouts.resize(node.operands.size(), Layout::rows);
  return layouts;
}

template <class T>
Epilogue<T>::Epilogue(const Request& request, const DenseRoutines<T>& routines) {
  const ir::Expression* expression = request.node.epilogue();
  if (expression == nullptr) return;
  text_ = to_string(*expression);
  if (!fits_registers(request, *expression)) {
    program_.emplace(*expression, request.node.operands.size() - product_operands + 1, routines);
  }
}

template <class T>
bool Epilogue<T>::fits_registers(const Request& request, const ir::Expression& expression) {
  const auto argument = [&](const Instruction& call, int k) {
    return expression.instructions[call.arguments[k]];
  };
  const auto is_product = [](const Instruction& x) {
    return x.function == Function::operand && x.arguments[0] == 0;
  };
  const auto extra_shape = [&](const Instruction& x) -> std::optional<ir::Shape> {
    if (x.function != Function::operand || is_product(x)) return std::nullopt;
    return request.operand(product_operands + x.arguments[0] - 1).type.shape;
  };
  const auto is_number = [&](const Instruction& x) {
    const auto shape = extra_shape(x);
    return x.function == Function::literal || (shape && product(*shape) == 1);
  };

  const Instruction last = expression.result();
  const bool clips = last.function == Function::clip && is_number(argument(last, 1)) &&
                     is_number(argument(last, 2));
  const bool clamps = clips || last.function == Function::relu;
  const Instruction sum = clamps ? argument(last, 0) : last;
  for (int k = 0; k < 2 && sum.function == Function::add; ++k) {
    if (is_product(argument(sum, k)) &&
        extra_shape(argument(sum, 1 - k)) == request.node.type.shape) {
      residual_ = argument(sum, 1 - k).arguments[0];
    }
  }
  if (!residual_ && !is_product(sum)) return false;
  if (clamps) clamp_ = clips ? Finish<T>::Clamp::both : Finish<T>::Clamp::below;
  if (clips) {
    low_ = argument(last, 1);
    high_ = argument(last, 2);
  }
  return true;
}

template <class T>
Epilogue<T>::Bound::Bound(const Epilogue& epilogue, const Launch& launch)
    : program_(epilogue.program_ ? &*epilogue.program_ : nullptr),
      count_(launch.operands.size() - product_operands + 1) {
  for (size_t i = 0; i < count_; ++i) {
    const TensorView& tensor =
        i == 0 ? launch.results[0] : launch.operands[product_operands + i - 1];
    operands_[i] = {tensor.data, tensor.type, row_stride(tensor),
                    i > 0 && tensor.shape.back() == 1 ? 0 : 1};
  }
  const auto data = [&](int operand) { return static_cast<const T*>(operands_[operand].data); };
  const auto number = [&](const Instruction& x) {
    return x.function == Function::literal ? static_cast<T>(x.literal.real())
                                           : *data(x.arguments[0]);
  };
  finish_ = {{}, epilogue.clamp_, number(epilogue.low_), number(epilogue.high_)};
  if (epilogue.residual_)
    finish_.residual = {data(*epilogue.residual_), operands_[*epilogue.residual_].row_stride};
}

template <class T>
void Epilogue<T>::Bound::complete(int64_t row, int64_t column, int64_t rows,
                                  int64_t columns) const {
  if (program_ == nullptr) return;
  std::array<Matrix, ir::Expression::most_operands> block;
  for (size_t i = 0; i < count_; ++i) {
    block[i] = operands_[i];
    block[i].data = static_cast<T*>(block[i].data) + row * block[i].row_stride +
                    column * block[i].column_stride;
    // One channel is better seen as one row.
    if (columns == 1) block[i].column_stride = block[i].row_stride;
  }
  program_->run(columns == 1 ? 1 : rows, columns == 1 ? rows : columns,
                std::span(block).first(count_), block[0]);
}

template class Epilogue<float>;
template class Epilogue<double>;

}  // namespace tenon::cpu
