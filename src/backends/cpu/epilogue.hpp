// The epilogue of a product or a convolution. Scales, shifts, a residual and a clamp happen in
// registers; the rest of the expression runs over each block of the result while that is in cache.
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
    Bound(const Bound&) = delete;
    Bound& operator=(const Bound&) = delete;

    /// For the routine that computes the block from (row, column).
    Finish<T> finish(int64_t row, int64_t column) const {
      return {finish_.adjustments, row, column, finish_.clamp, finish_.low, finish_.high};
    }
    /// Runs the rest of the epilogue, once the block is stored.
    void complete(int64_t row, int64_t column, int64_t rows, int64_t columns) const;

   private:
    const MapProgram<T>* program_;
    Finish<T> finish_;
    size_t count_;
    std::array<Matrix, ir::Expression::most_operands> operands_;
    std::array<Adjustment<T>, most_adjustments> adjustments_;
  };

 private:
  /// A literal, or else one of the expression's operands.
  struct Source {
    int operand = 0;
    T literal = 0;
  };

  /// Picks the leading instructions that can run in registers. Returns the last one's position.
  int take_into_registers(const Request& request, const ir::Expression& expression);

  std::string text_;
  std::vector<std::pair<ir::Function, Source>> adjustments_;
  typename Finish<T>::Clamp clamp_ = Finish<T>::Clamp::none;
  Source low_;
  Source high_;
  std::optional<MapProgram<T>> program_;
  std::array<bool, ir::Expression::most_operands> is_read_later_{};  // By `program_`.
};

}  // namespace tenon::cpu
