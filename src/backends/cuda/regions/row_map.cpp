#include "backends/cuda/regions/row_map.hpp"

#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"
#include "ir/strides.hpp"

namespace tenon::cuda {
namespace {

/// The shape of a value of the body, for one row.
Dims one_row_of(const ir::Node& node) {
  ir::Shape shape = node.type.shape;
  if (!node.is_constant()) shape[0] = 1;
  return ir::evaluate(shape);
}

/// Appends a node with all that it is made from. The operands that this adds have strides for the
/// node's own axes.
std::optional<int> append_node(const ir::Graph& body, ir::NodeId id, RowExpression& row) {
  const ir::Node& node = body[id];
  if (row.operands.size() > RowMapArguments::most_operands) return std::nullopt;
  const size_t first = row.operands.size();
  const auto* view = node.as<ir::View>();
  if (node.is_constant() || node.is<ir::Input>()) {
    if (node.type.element != body[body.outputs[0]].type.element) return std::nullopt;
    const Dims shape = one_row_of(node);
    row.operands.push_back({id, 0, broadcast_strides(shape, row_major_strides(shape))});
    return row.expression.append_operand(static_cast<int>(first), node.type.element);
  }
  if (view == nullptr && !node.is<ir::Map>()) return std::nullopt;
  std::vector<int> arguments;
  for (const ir::NodeId operand : node.operands) {
    const std::optional<int> argument = append_node(body, operand, row);
    if (!argument) return std::nullopt;
    arguments.push_back(*argument);
  }
  if (view == nullptr) return row.expression.append(node.as<ir::Map>()->expression, arguments);
  for (RowExpression::Operand& operand : std::span(row.operands).subspan(first)) {
    const auto [offset, strides] = strides_of(*view, operand.strides);
    operand.offset += offset;
    operand.strides = strides;
  }
  return arguments[0];
}

RowExpression plain_rows(int64_t width, ElementType type) {
  RowExpression row{{}, {{0, 0, {0, width > 1 ? 1 : 0}}}};
  row.expression.append_operand(0, type);
  return row;
}

class RowMapKernel final : public plan::Kernel {
 public:
  RowMapKernel(const Request& request, const RowExpression& row)
      : region_(*request.node.as<ir::Region>()),
        mapper_(row, request.type()),
        text_(to_string(row.expression)),
        node_(request.node.name) {
    const ir::Graph& body = *region_.body;
    for (const RowExpression::Operand& operand : row.operands) {
      const auto* input = body[operand.source].as<ir::Input>();
      sources_.push_back(
          input != nullptr
              ? Source{region_.entries[input->position], nullptr}
              : Source{{}, device_constant(request.device, request.store, body, operand.source)});
    }
  }

  std::string name() const override { return "region"; }
  std::string settings() const override { return text_; }

  void run(const Launch& launch) const override {
    RowMapArguments a{.alarm = recorder_of(launch).alarm_for(node_)};
    std::ranges::transform(sources_, a.operands, [&](const Source& source) {
      return source.constant ? PickedRows{source.constant->data()}
                             : rows_of_entry(source.entry, launch);
    });
    if (region_.sums) {
      const TensorView& segments = launch.operands.back();
      a.order = segments.as<int64_t>();
      a.starts = a.order + segments.size() - launch.results[0].shape[0] - 1;
    }
    mapper_.launch(launch, a, launch.results[0]);
  }

 private:
  struct Source {
    ir::Region::Entry entry;
    prepare::Object constant;
  };

  ir::Region region_;
  RowMapper mapper_;
  std::vector<Source> sources_;
  std::string text_;
  std::string node_;
};

}  // namespace

std::optional<RowExpression> as_row_expression(const ir::Graph& body) {
  RowExpression row;
  const std::optional<int> result = append_node(body, body.outputs[0], row);
  const bool fits = result == std::ssize(row.expression.instructions) - 1 &&
                    row.operands.size() <= RowMapArguments::most_operands;
  return fits ? std::optional(row) : std::nullopt;
}

RowMapper::RowMapper(const RowExpression& row, ElementType type)
    : routine_("row_map",
               Preamble()
                   .type("Element", type)
                   .function("evaluate", row.expression, std::vector(row.operands.size(), type))),
      operands_(row.operands) {}

RowMapper::RowMapper(int64_t width, ElementType type) : RowMapper(plain_rows(width, type), type) {}

void RowMapper::launch(const Launch& launch, RowMapArguments a, const TensorView& result) const {
  constexpr int tensors = RowMapArguments::most_operands + 1;
  const size_t count = operands_.size();
  std::array<Dims, tensors> strides{row_major_strides(result.shape)};
  for (size_t i = 0; i < count; ++i) strides[1 + i] = operands_[i].strides;
  Dims shape = with_axis(result.shape, 0, 1);
  a.result = result.data;
  a.rows = result.shape[0];
  a.result_step = element_count(shape);
  simplify_loops(shape, std::span(strides).first(1 + count), 1);
  a.loops = loops_over<tensors>(shape, std::span(strides).first(1 + count));

  bool is_wide = has_vectors(a.loops, 0, result);
  int repeated = 0;
  for (int i = 0; std::cmp_less(i, count); ++i) {
    PickedRows& rows = a.operands[i];
    const TensorView first =
        advanced(TensorView(const_cast<void*>(rows.data), result.type, {}), operands_[i].offset);
    rows.data = first.data;
    const bool is_repeated = a.loops.strides[1 + i][0] == 0;
    repeated |= is_repeated ? 1 << i : 0;
    is_wide = is_wide && (is_repeated ||
                          (has_vectors(a.loops, 1 + i, first) && rows.step % vector_width == 0));
  }
  if (is_wide) count_vectors(a.loops);
  a.width = extent_of(a.loops.count);
  routine_.launch(launch,
                  {{"operand_count", count},
                   {"width", is_wide ? vector_width : 1},
                   {"repeated", is_wide ? repeated : 0}},
                  grid_for(a.rows * a.loops.count), a);
}

PickedRows rows_of_entry(const ir::Region::Entry& entry, const Launch& launch) {
  const TensorView& data = launch.operands[entry.data];
  PickedRows rows{data.data, data.strides[0], nullptr, 0, data.shape[0]};
  if (entry.indices != ir::Region::Entry::direct) {
    rows.indices = launch.operands[entry.indices].as<int64_t>();
    rows.index_step = launch.operands[entry.indices].strides[0];
  }
  return rows;
}

std::unique_ptr<plan::Kernel> make_row_map(const Request& request, const RowExpression& row) {
  return std::make_unique<RowMapKernel>(request, row);
}

}  // namespace tenon::cuda
