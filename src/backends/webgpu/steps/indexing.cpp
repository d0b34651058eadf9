// The kernels that read or write through indices, and the sort that makes them.
#include "backends/webgpu/kernels.hpp"
#include "ir/strides.hpp"

namespace tenon::webgpu {
namespace {

constexpr ElementType index_type = ElementType::int64;

class GatherKernel final : public plan::Kernel {
 public:
  /// A gather only moves words, so every element type is treated as int32.
  GatherKernel(const Request& request, ir::Picking picking)
      : routine_("gather",
                 Preamble()
                     .result(ElementType::int32)
                     .operand("x", ElementType::int32)
                     .operand("indices", index_type),
                 request.node.name),
        picking_(picking) {}

  std::string name() const override { return "gather"; }

  void run(const Launch& launch) const override {
    const TensorView& x = launch.operands[0];
    const TensorView& indices = launch.operands[1];
    const TensorView& result = launch.results[0];
    const auto [data_strides, index_strides, step] = picking_.strides(x.strides, indices.strides);
    Operand from(x, data_strides);
    const Operand picks(indices, index_strides);
    const int64_t size = x.shape[picking_.axis];
    routine_.launch(launch, {result.shape,
                             {{result, result.strides}, from.reaching(size, step), picks},
                             workgroup_threads(launch),
                             {{"size", size}, {"step", step}}});
  }

 private:
  Routine routine_;
  ir::Picking picking_;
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
                .binary("combine",
                        scatter.combine ? std::optional(combiner(*scatter.combine)) : std::nullopt,
                        request.type()),
            request.node.name),
        axis_(scatter.axis) {}

  std::string name() const override { return "scatter"; }

  void run(const Launch& launch) const override {
    const TensorView& indices = launch.operands[1];
    const TensorView& updates = launch.operands[2];
    const TensorView& result = launch.results[0];
    copier_.copy(launch, launch.operands[0], result);
    if (indices.size() == 0) return;
    const Dims lines = with_axis(indices.shape, axis_, 1);
    const int threads = workgroup_threads(launch);
    const int lanes = Lanes(element_count(lines), indices.shape[axis_], threads, false).count;
    routine_.launch(launch,
                    {lines,
                     {lines_of(result, axis_), lines_of(indices, axis_), lines_of(updates, axis_)},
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
  Copier copier_;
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
  return Choice{std::make_unique<GatherKernel>(request, *picking)};
}

std::optional<Choice> choose_scatter(const Request& request) {
  if (!request.node.is<ir::Scatter>()) return std::nullopt;
  return Choice{std::make_unique<ScatterKernel>(request, *request.node.as<ir::Scatter>())};
}

std::optional<Choice> choose_sort(const Request& request) {
  if (!request.node.is<ir::Sort>()) return std::nullopt;
  return Choice{
      std::make_unique<SortKernel>(*request.node.as<ir::Sort>(), request.operand_type(0))};
}

}  // namespace tenon::webgpu
