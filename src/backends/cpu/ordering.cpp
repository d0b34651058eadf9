// The positions of elements by their order: the first extreme, or all of them sorted.
#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

/// Calls `visit(values, positions, worker)` for each line along `axis`. A Rows is one such line,
/// with an element in each row.
template <class T, class Visit>
void for_each_line(const Launch& launch, int axis, double element_cost, Visit visit) {
  const TensorView& x = launch.operands[0];
  const TensorView& result = launch.results[0];
  Dims lines = x.shape;
  const double cost = element_cost * static_cast<double>(std::exchange(lines[axis], 1));
  for_each_range(
      launch.workers, element_count(lines), cost, [&](int64_t first, int64_t last, int worker) {
        for_each_index<2>(lines, {&x.strides, &result.strides}, first, last, [&](const auto& at) {
          visit(Rows<const T>{x.as<T>() + at[0], x.strides[axis]},
                Rows<int64_t>{result.as<int64_t>() + at[1], result.strides[axis]}, worker);
        });
      });
}

template <class T>
class SearchKernel final : public plan::Kernel {
 public:
  SearchKernel(int axis, bool finds_largest) : axis_(axis), flip_(finds_largest ? 0 : ~Rank()) {}

  std::string name() const override { return "search"; }

  void run(const Launch& launch) const override {
    const int64_t length = launch.operands[0].shape[axis_];
    for_each_line<T>(launch, axis_, 3,
                     [&](Rows<const T> values, Rows<int64_t> position, int /*worker*/) {
                       Rank best = 0;
                       int64_t found = 0;
                       for (int64_t i = 0; i < length; ++i) {
                         const Rank rank = rank_in_search(*values[i]);
                         found = rank > best ? i : found;
                         best = std::max(best, rank);
                       }
                       *position[0] = found;
                     });
  }

 private:
  using Rank = decltype(rank_of(T()));

  /// A NaN is the extreme in both directions.
  Rank rank_in_search(T value) const {
    if constexpr (std::is_floating_point_v<T>) return rank_of(flip_ == 0 ? value : -value);
    return rank_of(value) ^ flip_;
  }

  int axis_;
  Rank flip_;
};

/// A rank with its position, which makes the sort stable. Two of 32 bits compare as one number.
std::uint64_t sort_key(std::uint32_t rank, int64_t position) {
  return std::uint64_t{rank} << 32U | position;
}
std::pair<std::uint64_t, int64_t> sort_key(std::uint64_t rank, int64_t position) {
  return {rank, position};
}
int64_t position_in(std::uint64_t key) { return static_cast<std::uint32_t>(key); }
int64_t position_in(const std::pair<std::uint64_t, int64_t>& key) { return key.second; }

template <class T>
class SortKernel final : public plan::Kernel {
 public:
  SortKernel(const ir::Sort& sort, int64_t wanted)
      : axis_(sort.axis), flip_(sort.descending ? ~Rank() : 0), wanted_(wanted) {}

  std::string name() const override { return "sort"; }

  void run(const Launch& launch) const override {
    const int64_t length = launch.operands[0].shape[axis_];
    if (length > UINT32_MAX) fail_unsupported("it sorts {} elements, and the most is 2^32", length);
    const int64_t wanted = std::min(wanted_, length);
    const PerWorker<Key> memory(launch.scratch, launch.workers.count(), length);
    for_each_line<T>(launch, axis_, 30,
                     [&](Rows<const T> values, Rows<int64_t> positions, int worker) {
                       Key* keys = memory[worker];
                       for (int64_t i = 0; i < length; ++i)
                         keys[i] = sort_key(rank_of(*values[i]) ^ flip_, i);
                       if (wanted < length / 4) {
                         std::partial_sort(keys, keys + wanted, keys + length);
                       } else {
                         std::sort(keys, keys + length);
                       }
                       for (int64_t i = 0; i < wanted; ++i) *positions[i] = position_in(keys[i]);
                     });
  }

 private:
  using Rank = decltype(rank_of(T()));
  using Key = decltype(sort_key(Rank(), 0));

  int axis_;
  Rank flip_;
  int64_t wanted_;
};

}  // namespace

std::optional<Choice> choose_search_or_sort(const Request& request) {
  const auto* sort = request.node.as<ir::Sort>();
  const auto* reduce = request.node.as<ir::Reduce>();
  const bool searches = reduce != nullptr && reduce->kind >= ir::Reduction::arg_maximum;
  if (sort == nullptr && !searches) return std::nullopt;
  const ElementType type = request.operand(0).type.element;
  if (searches)
    return Choice{number_kernel<SearchKernel>(type, reduce->axes[0],
                                              reduce->kind == ir::Reduction::arg_maximum)};
  const auto id = static_cast<ir::NodeId>(&request.node - request.graph.nodes.data());
  return Choice{number_kernel<SortKernel>(type, *sort, positions_read(request.graph, id))};
}

}  // namespace tenon::cpu
