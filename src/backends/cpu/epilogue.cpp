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
  const int done = take_into_registers(request, *expression);
  if (done + 1 == std::ssize(expression->instructions)) return;
  const ir::Expression rest =
      expression->part(static_cast<int>(expression->instructions.size()) - 1, {{done, 0}});
  program_.emplace(rest, request.node.operands.size() - product_operands + 1, routines);
  for (const Instruction& instruction : rest.instructions) {
    if (instruction.function == Function::operand) is_read_later_[instruction.arguments[0]] = true;
  }
}

template <class T>
int Epilogue<T>::take_into_registers(const Request& request, const ir::Expression& expression) {
  const std::vector<Instruction>& all = expression.instructions;
  // The shape that an operand may have: one number, one for each channel, or any.
  enum class Extent { number, row, any };
  const auto source_of = [&](int position, Extent extent) -> std::optional<Source> {
    const auto& [function, type, arguments, literal] = all[position];
    if (function == Function::literal) return Source{.literal = static_cast<T>(literal.real())};
    if (function != Function::operand || arguments[0] == 0) return std::nullopt;
    const ir::Shape& shape = request.operand(product_operands + arguments[0] - 1).type.shape;
    const bool fits =
        extent == Extent::any || product(shape) == (extent == Extent::row ? shape.back() : 1);
    return fits ? std::optional(Source{.operand = arguments[0]}) : std::nullopt;
  };

  const Instruction sums{Function::operand, request.node.type.element};
  int done = static_cast<int>(std::ranges::find(all, sums) - all.begin());
  while (const std::optional<int> next = expression.only_reader(done)) {
    const auto& [function, type, arguments, literal] = all[*next];
    const bool comes_first = arguments[0] == done;
    if (function == Function::relu) {
      clamp_ = Finish<T>::Clamp::below;
      return *next;
    }
    if (function == Function::clip) {
      const auto low = source_of(arguments[1], Extent::number);
      const auto high = source_of(arguments[2], Extent::number);
      if (!comes_first || !low || !high) break;
      std::tie(clamp_, low_, high_) = std::tuple(Finish<T>::Clamp::both, *low, *high);
      return *next;
    }
    const bool fits =
        function == Function::add || function == Function::multiply ||
        (comes_first && (function == Function::subtract || function == Function::divide));
    const Extent extent = function == Function::add ? Extent::any : Extent::row;
    const auto other = fits ? source_of(arguments[comes_first ? 1 : 0], extent) : std::nullopt;
    if (!other || adjustments_.size() == most_adjustments) break;
    adjustments_.emplace_back(function, *other);
    done = *next;
  }
  return done;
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
  const auto data = [&](const Source& source) {
    return source.operand == 0 ? &source.literal
                               : static_cast<const T*>(operands_[source.operand].data);
  };
  for (size_t i = 0; i < epilogue.adjustments_.size(); ++i) {
    const auto& [function, source] = epilogue.adjustments_[i];
    const bool is_uniform =
        source.operand == 0 || launch.operands[product_operands + source.operand - 1].size() == 1;
    adjustments_[i] = {function,
                       {data(source), is_uniform ? 0 : operands_[source.operand].row_stride},
                       is_uniform};
  }
  finish_ = {.adjustments = {adjustments_.data(), epilogue.adjustments_.size()},
             .clamp = epilogue.clamp_,
             .low = *data(epilogue.low_),
             .high = *data(epilogue.high_)};
  // An operand that only the registers needed must not keep a block from running as one row.
  for (size_t i = 1; i < count_; ++i) {
    if (!epilogue.is_read_later_[i]) operands_[i].row_stride = operands_[i].column_stride = 0;
  }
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
    // A block of one column runs as one row, which fills the SIMD lanes.
    if (columns == 1) block[i].column_stride = block[i].row_stride;
  }
  program_->run(columns == 1 ? 1 : rows, columns == 1 ? rows : columns,
                std::span(block).first(count_), block[0]);
}

template class Epilogue<float>;
template class Epilogue<double>;

}  // namespace tenon::cpu
