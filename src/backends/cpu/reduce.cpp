// Reductions and running totals, of every type.
#include <numeric>

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "base/vector_loop.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

// Rows up to this length are transposed, so that each lane reduces one row.
constexpr int64_t longest_short_line = 24;
constexpr int64_t short_lines_at_once = 96;

/// A contiguous tensor as [outer, length, inner], for work along the middle axis.
struct Lines {
  Lines(const Dims& shape, size_t first, size_t last)
      : outer(element_count(axes_of(shape, 0, first))),
        length(element_count(axes_of(shape, first, last))),
        inner(element_count(axes_of(shape, last, shape.size()))) {}

  /// Calls `body(outer index, first column, columns)` for strips of at most `widest` columns.
  template <class Body>
  void for_each_strip(Workers& workers, int64_t widest, Body body) const {
    const int64_t width = block_size(inner, widest, 48);
    const int64_t strips = ceil_divide(inner, width);
    const double cost = 20 + static_cast<double>(length * std::min(width, inner)) / 4;
    for_each_item(workers, outer * strips, cost, [&](int64_t item, int /*worker*/) {
      const int64_t column = strips == 1 ? 0 : item % strips * width;
      body(strips == 1 ? item : item / strips, column, std::min(width, inner - column));
    });
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

template <class T>
class ReduceKernel final : public plan::Kernel {
 public:
  explicit ReduceKernel(const Request& request)
      : isa_(request.isa), kind_(request.node.as<ir::Reduce>()->kind), type_(request.type()) {
    const std::span shape(request.node.type.shape);
    for (const int axis : request.node.as<ir::Reduce>()->axes) {
      const bool joins = !runs_.empty() &&
                         product(shape.subspan(runs_.back().last, axis - runs_.back().last)) == 1;
      if (!joins) runs_.push_back({static_cast<size_t>(axis)});
      runs_.back().last = axis + 1;
    }
    is_innermost_ = product(shape.subspan(runs_.back().last)) == 1;
  }

  std::string name() const override { return "reduce"; }
  double operations(const Launch& launch) const override {
    return static_cast<double>(launch.operands[0].size());
  }

  /// One pass for each run of neighbouring axes, from the last.
  void run(const Launch& launch) const override {
    Dims shape = launch.operands[0].shape;
    Dims largest = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      largest[axis] = axis >= runs_.back().first ? launch.results[0].shape[axis]
                                                 : std::max<int64_t>(shape[axis], 1);
    const PerWorker<T> partials(launch.scratch, 2, runs_.size() > 1 ? element_count(largest) : 0);
    const T* x = launch.operands[0].as<T>();
    for (size_t i = runs_.size(); i-- > 0;) {
      const auto [first, last] = runs_[i];
      T* y = i == 0 ? launch.results[0].as<T>() : partials[static_cast<int>(i % 2)];
      const Lines lines(shape, first, last);
      if (lines.inner > 0)
        reduce(lines, is_innermost_ && i + 1 == runs_.size(), x, y, launch.workers);
      std::fill(shape.begin() + first, shape.begin() + last, 1);
      x = y;
    }
  }

 private:
  struct Run {
    size_t first;
    size_t last;
  };

  void reduce(const Lines& lines, bool is_innermost, const T* from, T* to, Workers& workers) const {
    const Rows<const T> x{from, lines.length * lines.inner};
    const Rows<T> y{to, lines.inner};
    if constexpr (std::is_floating_point_v<T>) {
      const DenseRoutines<T>& routines = isa_.dense<T>();
      if (is_innermost && lines.length > 0 && lines.length <= longest_short_line)
        return reduce_short(routines, lines, x, to, workers);
      lines.for_each_strip(workers, 96, [&](int64_t line, int64_t column, int64_t columns) {
        if (is_innermost) {
          *y[line] = routines.reduce(kind_, x[line], lines.length);
        } else {
          routines.fold(kind_, {x[line] + column, lines.inner}, y[line] + column, lines.length,
                        columns);
        }
      });
    } else {
      const auto fold = with_combination(
          kind_, type_, []<class Function>(Function) { return &fold_integers<Function>; });
      const T start = identity_as<T>(kind_, type_);
      lines.for_each_strip(workers, 960, [&](int64_t line, int64_t column, int64_t columns) {
        std::fill_n(y[line] + column, columns, start);
        fold({x[line] + column, lines.inner}, y[line] + column, lines.length, columns);
      });
    }
  }

  void reduce_short(const DenseRoutines<T>& routines, const Lines& lines, Rows<const T> x, T* y,
                    Workers& workers) const {
    for_each_range(workers, lines.outer, static_cast<double>(lines.length) / 2,
                   [&](int64_t first, int64_t last, int /*worker*/) {
                     alignas(64) std::array<T, longest_short_line * short_lines_at_once> memory;
                     const Rows<T> turned{memory.data(), short_lines_at_once};
                     for (; first < last; first += short_lines_at_once) {
                       const int64_t count = std::min(short_lines_at_once, last - first);
                       routines.transpose(x.from(first, 0), turned, count, lines.length);
                       routines.fold(kind_, turned, y + first, lines.length, count);
                     }
                   });
  }

  /// Combines each column of x with its total.
  template <class Function>
  static void fold_integers(Rows<const T> x, T* totals, int64_t rows, int64_t columns) {
    if (x.stride == 1) {
      T total = *totals;
      int64_t i = 0;
      // A fixed count lets the compiler vectorise.
      for (; i + 64 <= rows; i += 64) total = std::accumulate(x[i], x[i] + 64, total, Function());
      total = std::accumulate(x[i], x[rows], total, Function());
      *totals = total;
      return;
    }
    for (int64_t i = 0; i < rows; ++i)
      vector_loop(columns,
                  [totals, row = x[i]](int64_t j) { totals[j] = Function()(totals[j], row[j]); });
  }

  const Isa& isa_;
  ir::Reduction kind_;
  ElementType type_;
  std::vector<Run> runs_;
  bool is_innermost_ = false;
};

template <class T>
class ScanKernel final : public plan::Kernel {
 public:
  ScanKernel(const ir::PrefixScan& scan, ElementType type)
      : axis_(scan.axis),
        start_(identity_as<Total>(scan.kind, type)),
        scan_(with_combination(scan.kind, type,
                               []<class Function>(Function) { return &scan_columns<Function>; })) {}

  std::string name() const override { return "scan"; }
  double operations(const Launch& launch) const override {
    return static_cast<double>(launch.results[0].size());
  }

  void run(const Launch& launch) const override {
    const Lines lines(launch.results[0].shape, axis_, axis_ + 1);
    lines.for_each_strip(
        launch.workers, widest, [&](int64_t line, int64_t column, int64_t columns) {
          const int64_t first = line * lines.length * lines.inner + column;
          scan_({launch.operands[0].as<T>() + first, lines.inner},
                {launch.results[0].as<T>() + first, lines.inner}, lines.length, columns, start_);
        });
  }

 private:
  /// A long sum in float32 would drift.
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  static constexpr int64_t widest = 480;

  template <class Function>
  static void scan_columns(Rows<const T> x, Rows<T> y, int64_t rows, int64_t columns, Total start) {
    const auto advance = [](Total& total, T next) {
      return static_cast<T>(total = Function()(total, Total{next}));
    };
    if (columns == 1) {
      for (int64_t i = 0; i < rows; ++i) *y[i] = advance(start, *x[i]);
      return;
    }
    std::array<Total, widest> totals;
    std::fill_n(totals.begin(), columns, start);
    for (int64_t i = 0; i < rows; ++i)
      vector_loop(columns,
                  [&, in = x[i], out = y[i]](int64_t j) { out[j] = advance(totals[j], in[j]); });
  }

  size_t axis_;
  Total start_;
  void (*scan_)(Rows<const T>, Rows<T>, int64_t, int64_t, Total);
};

class IotaKernel final : public plan::Kernel {
 public:
  std::string name() const override { return "iota"; }

  void run(const Launch& launch) const override {
    auto* numbers = launch.results[0].as<int64_t>();
    std::iota(numbers, numbers + launch.results[0].size(), int64_t{0});
  }
};

}  // namespace

std::optional<Choice> choose_reduce(const Request& request) {
  const auto* reduce = request.node.as<ir::Reduce>();
  if (reduce == nullptr || reduce->kind >= ir::Reduction::arg_maximum) return std::nullopt;
  return Choice{number_kernel<ReduceKernel>(request.type(), request),
                {Layout::contiguous},
                Layout::contiguous};
}

std::optional<Choice> choose_scan(const Request& request) {
  const auto* scan = request.node.as<ir::PrefixScan>();
  if (scan == nullptr) return std::nullopt;
  return Choice{number_kernel<ScanKernel>(request.type(), *scan, request.type()),
                {Layout::contiguous},
                Layout::contiguous};
}

std::optional<Choice> choose_iota(const Request& request) {
  if (!request.node.is<ir::Iota>()) return std::nullopt;
  return Choice{std::make_unique<IotaKernel>(), {}, Layout::contiguous};
}

}  // namespace tenon::cpu
