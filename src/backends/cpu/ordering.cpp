// The positions of float32 elements by their order: the first extreme, or all of them sorted.
#include <bit>
#include <cmath>

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

/// Calls `visit(values, positions, worker)` for each line along `axis`. A Rows is one such line,
/// with an element in each row.
template <class Visit>
void for_each_line(const Launch& launch, int axis, double element_cost, Visit visit) {
  const TensorView& x = launch.operands[0];
  const TensorView& result = launch.results[0];
  Dims lines = x.shape;
  const double cost = element_cost * static_cast<double>(std::exchange(lines[axis], 1));
  for_each_range(
      launch.workers, element_count(lines), cost, [&](int64_t first, int64_t last, int worker) {
        for_each_index<2>(lines, {&x.strides, &result.strides}, first, last, [&](const auto& at) {
          visit(Rows<const float>{x.as<float>() + at[0], x.strides[axis]},
                Rows<int64_t>{result.as<int64_t>() + at[1], result.strides[axis]}, worker);
        });
      });
}

/// A key that orders as the floats do, with both zeros equal and NaN largest. Flipping every bit
/// reverses the order.
std::uint32_t rank_of(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  const auto bits = std::bit_cast<std::uint32_t>(value + 0.0F);
  return bits ^ (0x80000000U | (0U - (bits >> 31U)));
}

class SearchKernel final : public plan::Kernel {
 public:
  SearchKernel(int axis, bool finds_largest) : axis_(axis), sign_(finds_largest ? 1 : -1) {}

  std::string name() const override { return "search"; }

  void run(const Launch& launch) const override {
    const int64_t length = launch.operands[0].shape[axis_];
    for_each_line(launch, axis_, 3,
                  [&](Rows<const float> values, Rows<int64_t> position, int /*worker*/) {
                    std::uint32_t best = 0;
                    int64_t found = 0;
                    for (int64_t i = 0; i < length; ++i) {
                      const std::uint32_t rank = rank_of(sign_ * *values[i]);
                      found = rank > best ? i : found;
                      best = std::max(best, rank);
                    }
                    *position[0] = found;
                  });
  }

 private:
  int axis_;
  float sign_;
};

class SortKernel final : public plan::Kernel {
 public:
  SortKernel(const ir::Sort& sort, int64_t wanted)
      : axis_(sort.axis), flip_(sort.descending ? UINT32_MAX : 0), wanted_(wanted) {}

  std::string name() const override { return "sort"; }

  void run(const Launch& launch) const override {
    const int64_t length = launch.operands[0].shape[axis_];
    if (length > UINT32_MAX) fail_unsupported("it sorts {} elements, and the most is 2^32", length);
    const int64_t wanted = std::min(wanted_, length);
    const PerWorker<std::uint64_t> memory(launch.scratch, launch.workers.count(), length);
    for_each_line(launch, axis_, 30,
                  [&](Rows<const float> values, Rows<int64_t> positions, int worker) {
                    // The position in the low half makes the sort stable.
                    std::uint64_t* keys = memory[worker];
                    for (int64_t i = 0; i < length; ++i)
                      keys[i] = std::uint64_t{rank_of(*values[i]) ^ flip_} << 32U | i;
                    if (wanted < length / 4) {
                      std::partial_sort(keys, keys + wanted, keys + length);
                    } else {
                      std::sort(keys, keys + length);
                    }
                    for (int64_t i = 0; i < wanted; ++i)
                      *positions[i] = static_cast<std::uint32_t>(keys[i]);
                  });
  }

 private:
  int axis_;
  std::uint32_t flip_;
  int64_t wanted_;
};

/// How many of a sort's first positions are ever read: k, where it serves only a TopK.
int64_t positions_read(const Request& request, int axis) {
  const ir::Graph& graph = request.graph;
  const auto id = static_cast<ir::NodeId>(&request.node - graph.nodes.data());
  if (std::ranges::count(graph.outputs, id) > 0) return INT64_MAX;
  int64_t count = 0;
  for (const ir::Node& user : graph.nodes) {
    if (std::ranges::count(user.operands, id) == 0) continue;
    const auto* view = user.as<ir::View>();
    if (view == nullptr) return INT64_MAX;
    ir::Size end = view->start[axis] + 1;
    for (size_t i = 0; i < view->axes.size(); ++i) {
      if (view->axes[i].source == axis)
        end = end + (user.type.shape[i] - 1) * std::max<int64_t>(view->axes[i].step, 0);
    }
    if (!end.is_constant()) return INT64_MAX;
    count = std::max(count, end.constant_term());
  }
  return count;
}

}  // namespace

std::optional<Choice> choose_search_or_sort(const Request& request) {
  const auto* sort = request.node.as<ir::Sort>();
  const auto* reduce = request.node.as<ir::Reduce>();
  const bool searches = reduce != nullptr && reduce->kind >= ir::Reduction::arg_maximum;
  if ((sort == nullptr && !searches) || request.operand(0).type.element != ElementType::float32)
    return std::nullopt;
  if (searches)
    return Choice{std::make_unique<SearchKernel>(reduce->axes[0],
                                                 reduce->kind == ir::Reduction::arg_maximum)};
  return Choice{std::make_unique<SortKernel>(*sort, positions_read(request, sort->axis))};
}

}  // namespace tenon::cpu
