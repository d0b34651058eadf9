// Indexing along an axis: gathers, and the weighted sums of a resize.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "ir/interpreter.hpp"
#include "ir/strides.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

/// The result's and the data's elements along the innermost loop, one row for each trip.
template <class T>
struct Line {
  Rows<T> to;
  Rows<const T> from;
  int64_t pick_step;
  int64_t length;
};

/// The loops over a result, with the strides of the result, the data and the indices. The data
/// does not move along the indexed axis, and the innermost loop is set apart.
struct PickLoops {
  PickLoops(const TensorView& result, const ir::GatherStrides& gather)
      : shape(result.shape), strides{result.strides, gather.data, gather.indices} {
    simplify_loops(shape, strides, 1);
    length = shape.back();
    shape.pop_back();
  }

  /// Whether a line is one run of adjacent elements, picked by one index.
  bool has_runs() const {
    return strides[0].back() == 1 && strides[1].back() == 1 && strides[2].back() == 0;
  }

  template <class T>
  Line<T> line(const std::array<int64_t, 3>& at, const TensorView& result,
               const TensorView& data) const {
    return {{result.as<T>() + at[0], strides[0].back()},
            {data.as<T>() + at[1], strides[1].back()},
            strides[2].back(),
            length};
  }

  /// Calls `visit(offsets)` at the start of each line.
  template <class Visit>
  void for_each_line(Workers& workers, Visit visit) const {
    const double cost = 10 + static_cast<double>(length) * (has_runs() ? 0.5 : 3);
    for_each_range(
        workers, element_count(shape), cost, [&](int64_t first, int64_t last, int /*worker*/) {
          for_each_index<3>(shape, {&strides[0], &strides[1], &strides[2]}, first, last, visit);
        });
  }

  Dims shape;
  std::array<Dims, 3> strides;
  int64_t length;
};

template <class Word>
class GatherKernel final : public plan::Kernel {
 public:
  GatherKernel(ir::Picking picking, std::optional<prepare::Table> table)
      : picking_(picking), table_(std::move(table)) {}

  std::string name() const override { return "gather"; }

  void run(const Launch& launch) const override {
    const TensorView& data = table_ ? table_->tensor().view() : launch.operands[0];
    const TensorView& indices = launch.operands[1];
    const TensorView& result = launch.results[0];
    if (table_ && table_->needs_checks()) check_rows(data, indices);
    const int64_t pick_stride = data.strides[picking_.axis];
    const int64_t size = data.shape[picking_.axis];
    const PickLoops loops(result, picking_.strides(data.strides, indices.strides));
    loops.for_each_line(launch.workers, [&](const auto& at) {
      const Line<Word> line = loops.line<Word>(at, result, data);
      const int64_t* picks = indices.as<int64_t>() + at[2];
      if (loops.has_runs()) {
        std::memcpy(line.to.data, line.from.data + ir::checked_index(*picks, size) * pick_stride,
                    line.length * sizeof(Word));
      } else {
        pick_singly(line, picks, size, pick_stride);
      }
    });
  }

 private:
  void check_rows(const TensorView& data, const TensorView& indices) const {
    const size_t row_bytes = data.strides[0] * sizeof(Word);
    for_each_index<1>(indices.shape, {&indices.strides}, [&](const auto& at) {
      const int64_t row = ir::checked_index(indices.as<int64_t>()[at[0]], data.shape[0]);
      table_->check(row * row_bytes, row_bytes);
    });
  }

  static void pick_singly(Line<Word> line, const int64_t* picks, int64_t size,
                          int64_t pick_stride) {
    for (int64_t i = 0; i < line.length; ++i) {
      const int64_t index = ir::checked_index(picks[i * line.pick_step], size);
      std::memcpy(line.to[i], line.from[i] + index * pick_stride, sizeof(Word));
    }
  }

  ir::Picking picking_;
  std::optional<prepare::Table> table_;
};

template <class T>
class ResampleKernel final : public plan::Kernel {
 public:
  ResampleKernel(const Isa& isa, int axis) : routines_(isa.dense<T>()), axis_(axis) {}

  std::string name() const override { return "resample"; }
  double operations(const Launch& launch) const override {
    return 2.0 * static_cast<double>(launch.results[0].size() * launch.operands[1].shape[1]);
  }

  void run(const Launch& launch) const override {
    const TensorView& data = launch.operands[0];
    const auto* positions = launch.operands[1].as<int64_t>();
    const auto* weights = launch.operands[2].as<T>();
    const int64_t taps = launch.operands[1].shape[1];
    const PickLoops loops(launch.results[0],
                          ir::Picking(ir::Gather{axis_}).strides(data.strides, {taps}));
    const int64_t pick_stride = data.strides[axis_];
    for (int64_t i = launch.operands[1].size(); i-- > 0;) {
      if (positions[i] < 0 || positions[i] >= data.shape[axis_])
        fail_input("it samples outside its input, at {}", positions[i]);
    }
    loops.for_each_line(launch.workers, [&](const auto& at) {
      const Line<T> line = loops.line<T>(at, launch.results[0], data);
      if (loops.has_runs() && taps > 0 && line.length >= shortest_run) {
        bool has_terms = false;
        for (int64_t tap = at[2]; tap < at[2] + taps; ++tap) {
          if (weights[tap] == 0) continue;
          routines_.scale_into(weights[tap], line.from.data + positions[tap] * pick_stride,
                               line.to.data, line.length, std::exchange(has_terms, true));
        }
        if (!has_terms) std::fill_n(line.to.data, line.length, 0);
      } else if (taps == 2) {
        blend_singly(line, positions + at[2], weights + at[2], pick_stride,
                     std::integral_constant<int, 2>());
      } else {
        blend_singly(line, positions + at[2], weights + at[2], pick_stride, taps);
      }
    });
  }

 private:
  static constexpr int64_t shortest_run = 8;

  template <class Count>
  static void blend_singly(Line<T> line, const int64_t* positions, const T* weights,
                           int64_t pick_stride, Count taps) {
    for (int64_t i = 0; i < line.length;
         ++i, positions += line.pick_step, weights += line.pick_step) {
      T sum = 0;
      for (int64_t tap = 0; tap < taps; ++tap)
        sum += weights[tap] == 0 ? 0 : weights[tap] * line.from[i][positions[tap] * pick_stride];
      *line.to[i] = sum;
    }
  }

  const DenseRoutines<T>& routines_;
  int axis_;
};

std::unique_ptr<plan::Kernel> gather_of(const ir::Node& node,
                                        const std::optional<prepare::Table>& table) {
  const auto with = [&]<class Word>(Word) -> std::unique_ptr<plan::Kernel> {
    return std::make_unique<GatherKernel<Word>>(ir::as_picking(node.primitive).value(), table);
  };
  const size_t width = byte_width(node.type.element);
  return width == 1   ? with(std::uint8_t{})
         : width == 2 ? with(std::uint16_t{})
         : width == 4 ? with(std::uint32_t{})
                      : with(std::uint64_t{});
}

}  // namespace

std::optional<Choice> choose_gather(const Request& request) {
  const auto picking = ir::as_picking(request.node.primitive);
  if (!picking) return std::nullopt;
  const auto table = !picking->is_elementwise && picking->axis == 0
                         ? request.store.declare_table(request.graph, request.node.operands[0])
                         : std::nullopt;
  return Choice{gather_of(request.node, table), {table ? Layout::absorbed : Layout::any}};
}

std::unique_ptr<plan::Kernel> make_gather(const ir::Node& node) {
  return gather_of(node, std::nullopt);
}

std::optional<Choice> choose_resample(const Request& request) {
  const auto* resample = request.node.as<ir::Resample>();
  if (resample == nullptr) return std::nullopt;
  return Choice{float_kernel<ResampleKernel>(request.type(), request.isa, resample->axis),
                {Layout::any, Layout::contiguous, Layout::contiguous}};
}

}  // namespace tenon::cpu
