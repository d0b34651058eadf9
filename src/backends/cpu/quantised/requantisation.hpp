// What the two kernels of an ir::IntegerConv share: their packed weights, and the stages after the
// sums.
#pragma once

#include "backends/cpu/kernels.hpp"
#include "plan/narrow_matrices.hpp"

namespace tenon::cpu {

/// The start of a kernel's packed weights. Each weight is packed as an int8, so a uint8 and its
/// zero point are 128 less.
struct FilterTables {
  static int64_t bytes(int64_t filters) { return round_up((2 * filters + 1) * 4, 64); }
  FilterTables(const TensorView& packed, int64_t filters)
      : sums(packed.as<std::int32_t>()),
        zeros(sums + filters),
        has_zeros(zeros[filters]),
        codes(packed.as<std::byte>() + bytes(filters)) {}

  /// Clears all of `packed`, and sets the zero points.
  static FilterTables start(const TensorView& packed, const TensorView& zero_points);

  std::int32_t* sums;  ///< Of each filter's weights.
  std::int32_t* zeros;
  std::int32_t& has_zeros;
  std::byte* codes;
};

/// Declares the node's weights and their zero points, packed in `code_bytes` after the
/// FilterTables.
prepare::Object packed_filters(const Request& request, const std::string& layout,
                               int64_t code_bytes, prepare::Packing::Pack pack);

/// The layouts of the node's operands.
std::vector<Layout> integer_layouts(const ir::Node& node);

/// The stages with one launch's operands.
class BoundStages {
 public:
  BoundStages(const ByteRoutines& routines, const ir::IntegerConv& conv, const Launch& launch,
              const FilterTables& filters);
  BoundStages(const BoundStages&) = delete;
  BoundStages& operator=(const BoundStages&) = delete;

  const Requantisation& call() const { return call_; }
  /// Runs the table, if there is one, once a block is stored.
  void complete(int64_t row, int64_t filter, int64_t rows, int64_t columns) const;

 private:
  const ByteRoutines& routines_;
  std::array<Requantisation::Stage, ir::IntegerConv::most_stages> stages_{};
  Requantisation call_;
  const std::uint8_t* table_;
};

}  // namespace tenon::cpu
