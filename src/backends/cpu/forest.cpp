// Tree ensembles. Each step down a tree waits for a load, so several walks advance side by side,
// without a branch that depends on the data.
#include <cmath>

#include "backends/cpu/kernels.hpp"
#include "backends/cpu/work.hpp"
#include "ir/interpreter.hpp"

namespace tenon::cpu {
namespace {

constexpr int walks = 8;
using Walks = std::array<int64_t, walks>;
// Samples that go through one tree before the next, while its nodes are in the cache.
constexpr int64_t sample_block = 128;

void narrow(std::span<const TensorView> values, const TensorView& packed) {
  std::transform(values[0].as<int64_t>(), values[0].as<int64_t>() + packed.size(),
                 packed.as<std::int32_t>(), [](int64_t x) { return static_cast<std::int32_t>(x); });
}

template <class T>
class ForestKernel final : public plan::Kernel {
 public:
  explicit ForestKernel(const Request& request)
      : forest_(*request.node.as<ir::Forest>()),
        nodes_(request.packed(2, {"narrowed", ElementType::int32,
                                  ir::evaluate(request.operand(2).type.shape), narrow})) {
    const Tensor nodes = ir::evaluate_constant(request.graph, request.node.operands[2]);
    const std::span<const int64_t> fields = nodes.values<int64_t>();
    for (size_t i = 0; i < fields.size(); i += 4)
      last_feature_ = std::max(last_feature_, fields[i]);
  }

  std::string name() const override { return "forest"; }
  double operations(const Launch& launch) const override {
    return static_cast<double>(launch.results[0].shape[0] * launch.operands[1].size() *
                               forest_.depth);
  }

  void run(const Launch& launch) const override {
    const int64_t samples = launch.results[0].shape[0];
    if (forest_.depth > 0) ir::checked_index(last_feature_, launch.operands[0].shape[1]);
    const double cost = 4.0 * static_cast<double>(launch.operands[1].size() * (forest_.depth + 1));
    for_each_range(launch.workers, samples, cost, [&](int64_t first, int64_t last, int /*worker*/) {
      for (; first < last; first += sample_block)
        score(launch, first, std::min(last, first + sample_block));
    });
  }

 private:
  /// Each sample's leaves are combined in the order of the trees, however the walks are grouped.
  void score(const Launch& launch, int64_t first, int64_t last) const {
    const Rows<const T> x = rows_of<T>(launch.operands[0]);
    const auto* roots = launch.operands[1].as<int64_t>();
    const auto* thresholds = launch.operands[3].as<T>();
    const int64_t trees = launch.operands[1].size();
    const int64_t targets = launch.results[0].shape[1];
    const Rows<const T> leaves{launch.operands[4].as<T>(), targets};
    const Rows<T> scores = rows_of<T>(launch.results[0]);
    const auto start = static_cast<T>(identity_of(forest_.combine, element_type_of<T>()).real());
    for (int64_t sample = first; sample < last; ++sample)
      std::fill_n(scores[sample], targets, start);

    const int64_t grouped = last - (last - first) % walks;
    for (int64_t tree = 0; tree < trees; ++tree) {
      for (int64_t sample = first; sample < grouped; sample += walks) {
        const Walks ends =
            descend(x.from(sample, 0), thresholds, [&](int /*walk*/) { return roots[tree]; });
        for (int i = 0; i < walks; ++i) combine(scores[sample + i], leaves[ends[i]], targets);
      }
    }
    for (int64_t sample = grouped; sample < last; ++sample) {
      for (int64_t tree = 0; tree < trees; tree += walks) {
        const Walks ends = descend({x[sample], 0}, thresholds,
                                   [&](int i) { return roots[std::min(tree + i, trees - 1)]; });
        for (int i = 0; i < walks && tree + i < trees; ++i)
          combine(scores[sample], leaves[ends[i]], targets);
      }
    }
  }

  /// The leaves that walk i reaches from `root_of(i)`, with the features in row i.
  template <class RootOf>
  Walks descend(Rows<const T> features, const T* thresholds, RootOf root_of) const {
    const Rows<const std::int32_t> table{nodes_->view().template as<std::int32_t>(), 4};
    Walks nodes;
#pragma GCC unroll 8
    for (int i = 0; i < walks; ++i) nodes[i] = root_of(i);
    int64_t moved = 1;
    for (int level = forest_.depth; level > 0 && moved != 0; --level) {
      moved = 0;
#pragma GCC unroll 8
      for (int i = 0; i < walks; ++i) {
        const std::int32_t* node = table[nodes[i]];
        const T value = features[i][node[0]];
        const T threshold = thresholds[nodes[i]];
        int64_t next = node[1 + static_cast<int>(value > threshold)];
        if (std::isunordered(value, threshold)) [[unlikely]]
          next = node[3];
        moved |= next ^ std::exchange(nodes[i], next);
      }
    }
    return nodes;
  }

  void combine(T* totals, const T* leaf, int64_t count) const {
    if (count == 1 && forest_.combine == ir::Reduction::sum) [[likely]] {
      *totals += *leaf;
      return;
    }
    for (int64_t j = 0; j < count; ++j) {
      if (forest_.combine == ir::Reduction::sum) {
        totals[j] += leaf[j];
      } else if (std::isnan(leaf[j]) ||
                 (forest_.combine == ir::Reduction::maximum ? leaf[j] > totals[j]
                                                            : leaf[j] < totals[j])) {
        totals[j] = leaf[j];
      }
    }
  }

  ir::Forest forest_;
  prepare::Object nodes_;
  int64_t last_feature_ = 0;
};

}  // namespace

std::optional<Choice> choose_forest(const Request& request) {
  if (!request.node.is<ir::Forest>()) return std::nullopt;
  return Choice{
      float_kernel<ForestKernel>(request.type(), request),
      {Layout::rows, Layout::contiguous, Layout::absorbed, Layout::contiguous, Layout::contiguous},
      Layout::rows};
}

}  // namespace tenon::cpu
