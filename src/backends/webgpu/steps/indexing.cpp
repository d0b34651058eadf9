// The kernels that read or write through indices, and the sort that makes them.
#include "backends/webgpu/steps/coded_weights.hpp"
#include "ir/strides.hpp"

namespace tenon::webgpu {
namespace {

constexpr ElementType index_type = ElementType::int64;
// A thread walks a whole line of updates if the line is this short, or if that fills the device.
constexpr int64_t longest_walked_line = 64;
constexpr int64_t lines_to_fill = 1 << 16;

class GatherKernel final : public plan::Kernel {
 public:
  /// A gather only moves words, so every element type is treated as int32.
  GatherKernel(const Request& request, const CodedWeights& coded, ir::Picking picking)
      : coded_(coded),
        routine_("gather",
                 coded.declared(Preamble()
                                    .result(ElementType::int32)
                                    .operand("x", ElementType::int32)
                                    .operand("indices", index_type),
                                "x"),
                 request.node.name),
        picking_(picking) {}

  std::string name() const override { return "gather"; }

  void run(const Launch& launch) const override {
    const TensorView x = coded_.places(launch.operands[0]);
    const TensorView& indices = launch.operands[1];
    const TensorView& result = launch.results[0];
    const auto [data_strides, index_strides, step] = picking_.strides(x.strides, indices.strides);
    Operand from(x, data_strides);
    const Operand picks(indices, index_strides);
    const int64_t size = x.shape[picking_.axis];
    Work work{result.shape,
              {{result, result.strides}, from.reaching(size, step), picks},
              workgroup_threads(launch),
              {{"size", size}, {"step", step}}};
    coded_.add_codes(work);
    routine_.launch(launch, std::move(work));
  }

 private:
  CodedWeights coded_;
  Routine routine_;
  ir::Picking picking_;
};

/// Sorts each line of indices, in time that is linear in its length.
class IndexSorter {
 public:
  explicit IndexSorter(const std::string& node)
      : radix_("radix",
               Preamble()
                   .result(index_type)
                   .operand("indices", index_type)
                   .operand("order", index_type)
                   .operand("places", index_type),
               node),
        scan_(make_scan({ir::Reduction::sum, 1}, index_type, node)) {}

  /// The order of each line, in scratch memory. It has the indices' shape.
  TensorView sort(const Launch& launch, const TensorView& indices, size_t axis,
                  int64_t size) const {
    constexpr int64_t digit_bits = 4;
    constexpr int64_t chunk_entries = 64;
    const Dims lines = ir::lines_of_scatter(indices.shape, indices.strides, axis).lines;
    const int64_t count = element_count(lines);
    const int64_t length = indices.shape[axis];
    const int64_t chunks = ceil_divide(length, chunk_entries);
    const int64_t table = chunks << digit_bits;
    const TensorView memory =
        queue_of(launch).scratch().tensor(ElementType::int32, {2 * count * (length + table)});
    const auto part = [&](int64_t start, int64_t width) {
      TensorView rows = advanced(memory, count * start);
      rows.shape = {count, width};
      rows.strides = {width, 1};
      return rows;
    };
    const auto strides_of = [&](const TensorView& rows) {
      Dims strides = broadcast_strides(lines, row_major_strides(lines));
      for (int64_t& stride : strides) stride *= rows.shape[1];
      return strides;
    };
    const auto by_line = [&](const TensorView& rows) {
      return Operand(rows, strides_of(rows)).reaching(rows.shape[1], 1);
    };
    TensorView order = part(0, length);
    TensorView next = part(length, length);
    const TensorView counts = part(2 * length, table);
    const TensorView places = part(2 * length + table, table);
    for (int64_t shift = 0; shift == 0 || size >> shift > 0; shift += digit_bits) {
      const auto run = [&](const TensorView& result, bool moves) {
        radix_.launch(launch,
                      {lines,
                       {by_line(result), lines_of(indices, axis), by_line(order), by_line(places)},
                       workgroup_threads(launch),
                       {{"chunks", chunks},
                        {"length", length},
                        {"size", size},
                        {"index_step", indices.strides[axis]},
                        {"shift", shift},
                        {"moves", moves}}},
                      chunks);
      };
      run(counts, false);
      scan_->run({{&counts, 1},
                  {&places, 1},
                  launch.symbols,
                  launch.workers,
                  launch.scratch,
                  launch.queue});
      run(next, true);
      std::swap(order, next);
    }
    order.strides = with_axis(strides_of(order), axis, 1);
    order.shape = indices.shape;
    return order;
  }

 private:
  Routine radix_;
  std::unique_ptr<plan::Kernel> scan_;
};

class ScatterKernel final : public plan::Kernel {
 public:
  ScatterKernel(const Request& request, const ir::Scatter& scatter)
      : routine_(
            "scatter",
            Preamble()
                .result(request.type())
                .operand("indices", index_type)
                .operand("updates", request.type())
                .operand("order", index_type)
                .binary("combine",
                        scatter.combine ? std::optional(combiner(*scatter.combine)) : std::nullopt,
                        request.type()),
            request.node.name),
        sorter_(request.node.name),
        axis_(scatter.axis) {}

  std::string name() const override { return "scatter"; }

  void run(const Launch& launch) const override {
    const TensorView& indices = launch.operands[1];
    const TensorView& updates = launch.operands[2];
    const TensorView& result = launch.results[0];
    if (indices.size() == 0) return;
    const Dims lines = with_axis(indices.shape, axis_, 1);
    const int threads = workgroup_threads(launch);
    const bool sorts =
        indices.shape[axis_] > longest_walked_line && element_count(lines) < lines_to_fill;
    const int64_t lanes = sorts ? indices.shape[axis_] : 1;
    const TensorView order =
        sorts ? sorter_.sort(launch, indices, axis_, result.shape[axis_]) : indices;
    routine_.launch(launch,
                    {lines,
                     {lines_of(result, axis_), lines_of(indices, axis_), lines_of(updates, axis_),
                      lines_of(order, axis_)},
                     threads,
                     {{"lanes", lanes},
                      {"length", indices.shape[axis_]},
                      {"size", result.shape[axis_]},
                      {"result_step", result.strides[axis_]},
                      {"index_step", indices.strides[axis_]},
                      {"update_step", updates.strides[axis_]}}},
                    lanes);
  }

 private:
  Routine routine_;
  IndexSorter sorter_;
  size_t axis_;
};

class SortKernel final : public plan::Kernel {
 public:
  SortKernel(const ir::Sort& sort, ElementType type)
      : routine_("sort", Preamble()
                             .result(index_type)
                             .operand("x", type)
                             .operand("runs", index_type)
                             .element(type)),
        sort_(sort) {}

  std::string name() const override { return "sort"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const size_t axis = sort_.axis;
    const int64_t length = x.shape[axis];
    const Dims lines = with_axis(x.shape, axis, 1);
    // Each pass reads one half of the scratch memory, in which lines are whole, and writes the
    // other.
    Dims whole_lines = row_major_strides(lines);
    for (int64_t& stride : whole_lines) stride *= length;
    TensorView runs = queue_of(launch).scratch().tensor(ElementType::int32, {2, x.size()});
    runs.shape = x.shape;
    runs.strides = with_axis(whole_lines, axis, 1);
    TensorView merged = advanced(runs, x.size());
    for (int64_t run = 1; run == 1 || run < length; run *= 2) {
      const TensorView& target = 2 * run < length ? merged : launch.results[0];
      routine_.launch(launch,
                      {lines,
                       {lines_of(target, axis), lines_of(x, axis), lines_of(runs, axis)},
                       workgroup_threads(launch),
                       {{"length", length},
                        {"run", run},
                        {"result_step", target.strides[axis]},
                        {"x_step", x.strides[axis]},
                        {"descending", sort_.descending}}},
                      length);
      std::swap(runs, merged);
    }
  }

 private:
  Routine routine_;
  ir::Sort sort_;
};

}  // namespace

std::optional<Choice> choose_gather(const Request& request) {
  const auto picking = ir::as_picking(request.node.primitive);
  if (!picking) return std::nullopt;
  const CodedWeights coded(request);
  return Choice{std::make_unique<GatherKernel>(request, coded, *picking),
                {coded.layout(Layout::any)}};
}

std::optional<Choice> choose_scatter(const Request& request) {
  if (!request.node.is<ir::Scatter>()) return std::nullopt;
  return Choice{std::make_unique<ScatterKernel>(request, *request.node.as<ir::Scatter>()),
                {Layout::updated}};
}

std::optional<Choice> choose_sort(const Request& request) {
  if (!request.node.is<ir::Sort>()) return std::nullopt;
  return Choice{
      std::make_unique<SortKernel>(*request.node.as<ir::Sort>(), request.operand_type(0))};
}

}  // namespace tenon::webgpu
