// The epilogue of a product or a convolution. A residual and a clamp happen in registers; any other
// expression runs over each block of the result while that is in cache.
#pragma once

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/map_program.hpp"

namespace tenon::cpu {

/// The layouts of a product's operands: those given, and rows for the epilogue's.
std::vector<Layout> with_epilogue_layouts(std::vector<Layout> layouts, const ir::Node& node);

template <class T>
class Epilogue {
 public:
  Epilogue(const Request& request, const DenseRoutines<T>& routines);

  const std::string& text() const { return text_; }

  /// The epilogue with one launch's operands. It sees the result as rows of channels.
  class Bound {
   public:
    Bound(const Epilogue& epilogue, const Launch& launch);

    /// For the routine that computes the block from (row, column).
    Finish<T> finish(int64_t row, int64_t column) const {
      return {finish_.residual.from(row, column), finish_.clamp, finish_.low, finish_.high};
    }
    /// Does the rest, once that block is stored.
    void complete(int64_t row, int64_t column, int64_t rows, int64_t columns) const;

   private:
    const MapProgram<T>* program_;
    Finish<T> finish_;
    size_t count_;
    std::array<Matrix, ir::Expression::most_operands> operands_;
  };

 private:
  /// Sets up the register form, if the whole expression has it.
  bool fits_registers(const Request& request, const ir::Expression& expression);

  std::string text_;
  std::optional<MapProgram<T>> program_;
  typename Finish<T>::Clamp clamp_ = Finish<T>::Clamp::none;
  ir::Instruction low_{.literal =
                           Scalar::from_real(0)};  // A literal, or an operand of one element.
  ir::Instruction high_;
  std::optional<int> residual_;
};

}  // namespace tenon::cpu
