// Updates through indices. Those of one position keep their order, so a result's bits do not depend
// on the threads.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "base/vector_loop.hpp"
#include "ir/interpreter.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

struct Replace {
  template <class T>
  T operator()(T /*old*/, T update) const {
    return update;
  }
};

/// One line of indices. Each moves a row of `width` elements, or just one element.
template <class T>
struct UpdateLine {
  Rows<T> targets;
  Rows<const int64_t> indices;
  Rows<const T> updates;
  int64_t length;
  int64_t size;
  int64_t width;
  int64_t target_step;  ///< This and the next are along a row.
  int64_t update_step;
};

/// Applies the line's updates of the positions [first, last).
template <class T, class Function>
void apply_updates(const UpdateLine<T>& given, int64_t first, int64_t last) {
  const UpdateLine<T> line = given;
  const bool has_runs = line.width >= 16 && line.target_step == 1 && line.update_step == 1;
  for (int64_t i = 0; i < line.length; ++i) {
    const int64_t index = ir::checked_index(*line.indices[i], line.size);
    if (index < first || index >= last) continue;
    T* row = line.targets[index];
    const T* update = line.updates[i];
    if (has_runs) {
      vector_loop(line.width, [=](int64_t j) { row[j] = Function()(row[j], update[j]); });
      continue;
    }
    for (int64_t j = 0; j < line.width; ++j)
      row[j * line.target_step] =
          Function()(row[j * line.target_step], update[j * line.update_step]);
  }
}

template <class T>
class ScatterKernel final : public plan::Kernel {
 public:
  ScatterKernel(const ir::Scatter& scatter, ElementType type) : axis_(scatter.axis) {
    const auto routine = []<class Function>(Function) { return &apply_updates<T, Function>; };
    apply_ =
        scatter.combine ? with_combination(*scatter.combine, type, routine) : routine(Replace());
  }

  std::string name() const override { return "scatter"; }

  void run(const Launch& launch) const override {
    const TensorView& indices = launch.operands[1];
    const TensorView& updates = launch.operands[2];
    const TensorView& result = launch.results[0];
    if (indices.size() == 0) return;
    Dims lines = with_axis(indices.shape, axis_, 1);
    std::array strides{result.strides, indices.strides, updates.strides};
    simplify_loops(lines, strides, 1);
    const int64_t width = strides[1].back() == 0 ? std::exchange(lines.back(), 1) : 1;
    const int64_t length = indices.shape[axis_];
    const int64_t size = result.shape[axis_];

    // With few lines, each worker reads all of a line's indices, and owns some of its positions.
    const int64_t count = element_count(lines);
    const double cost = static_cast<double>(length) * (3 + static_cast<double>(width) / 4);
    const int64_t owners = std::min({ceil_divide(launch.workers.count(), count),
                                     task_count(launch.workers, cost), 1 + width / 4});
    for_each_item(launch.workers, count * owners, cost / static_cast<double>(owners),
                  [&](int64_t item, int /*worker*/) {
                    const auto at = [&](size_t tensor) {
                      return offset_at(lines, strides[tensor], item / owners);
                    };
                    const int64_t share = ceil_divide(size, owners);
                    apply_({{result.as<T>() + at(0), result.strides[axis_]},
                            {indices.as<int64_t>() + at(1), indices.strides[axis_]},
                            {updates.as<T>() + at(2), updates.strides[axis_]},
                            length,
                            size,
                            width,
                            strides[0].back(),
                            strides[2].back()},
                           item % owners * share, (item % owners + 1) * share);
                  });
  }

 private:
  size_t axis_;
  void (*apply_)(const UpdateLine<T>&, int64_t, int64_t);
};

}  // namespace

std::optional<Choice> choose_scatter(const Request& request) {
  const auto* scatter = request.node.as<ir::Scatter>();
  if (scatter == nullptr) return std::nullopt;
  return Choice{number_kernel<ScatterKernel>(request.type(), *scatter, request.type()),
                {Layout::updated}};
}

}  // namespace tenon::cpu
