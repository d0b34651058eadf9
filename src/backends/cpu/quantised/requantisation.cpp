#include "backends/cpu/quantised/requantisation.hpp"

namespace tenon::cpu {

FilterTables FilterTables::start(const TensorView& packed, const TensorView& zero_points) {
  std::fill_n(packed.as<std::byte>(), packed.size(), std::byte());
  const FilterTables tables(packed, zero_points.size());
  for (int64_t n = 0; n < zero_points.size(); ++n) {
    const std::uint8_t zero = zero_points.as<std::uint8_t>()[n * zero_points.strides[0]];
    tables.zeros[n] =
        zero_points.type == ElementType::uint8 ? zero - 128 : static_cast<std::int8_t>(zero);
    if (tables.zeros[n] != 0) tables.has_zeros = 1;
  }
  return tables;
}

prepare::Object packed_filters(const Request& request, const std::string& layout,
                               int64_t code_bytes, prepare::Packing::Pack pack) {
  const int64_t filters = request.node.type.shape.back().constant_term();
  return request.store.declare(request.graph,
                               std::array{request.node.operands[1], request.node.operands[4]},
                               {.layout = layout,
                                .type = ElementType::uint8,
                                .shape = {FilterTables::bytes(filters) + code_bytes},
                                .pack = std::move(pack),
                                .isa = request.isa.name,
                                .takes_strides = true});
}

std::vector<Layout> integer_layouts(const ir::Node& node) {
  std::vector<Layout> layouts(node.operands.size(), Layout::rows);
  if (!node.as<ir::IntegerConv>()->windows.empty()) layouts[0] = Layout::unit;
  layouts[1] = layouts[4] = Layout::absorbed;
  return layouts;
}

BoundStages::BoundStages(const ByteRoutines& routines, const ir::IntegerConv& conv,
                         const Launch& launch, const FilterTables& filters)
    : routines_(routines),
      call_{.bias = launch.operands[2].as<std::int32_t>(),
            .weight_sums = filters.sums,
            .x_zero = *launch.operands[3].as<std::uint8_t>() - routines.term_offset,
            .stages = {stages_.data(), conv.stages.size()},
            .zero = conv.zero,
            .result = launch.results[0].data,
            .result_stride = row_stride(launch.results[0])},
      table_(conv.translates ? launch.operands.back().as<std::uint8_t>() : nullptr) {
  const TensorView* next = &launch.operands[0] + ir::IntegerConv::first_stage_operand;
  for (size_t i = 0; i < conv.stages.size(); ++i) {
    stages_[i] = {conv.stages[i], next[0].as<float>(), next[1].as<float>(), {}};
    next += 2;
    if (conv.stages[i].residual_scale != 0) stages_[i].residual = rows_of<std::uint8_t>(*next++);
  }
}

void BoundStages::complete(int64_t row, int64_t filter, int64_t rows, int64_t columns) const {
  if (table_ == nullptr) return;
  const auto block =
      Rows<std::uint8_t>{static_cast<std::uint8_t*>(call_.result), call_.result_stride}.from(
          row, filter);
  if (block.stride == columns) columns *= std::exchange(rows, 1);
  for (int64_t i = 0; i < rows; ++i) routines_.translate(block[i], block[i], columns, table_);
}

}  // namespace tenon::cpu
