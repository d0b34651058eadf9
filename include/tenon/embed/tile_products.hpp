// A dense layer on tensor cores, for all of a warp's samples.
#pragma once

#include "tile_warpgroups.hpp"

namespace tenon::embed {

/// How a warp computes the panel of a layer that starts at neuron `first`. The limits were found by
/// trial on an H200.
template <class Warp, int layer_neurons, int first, int depth>
struct PanelPlan {
  static constexpr int neurons = fewer(
      layer_neurons - first, panel_groups(layer_neurons, Warp::precision, Warp::team) * group_size);

  TENON_DEVICE static constexpr bool can_unroll() {
    const int values = depth + layer_neurons;
    if (Warp::team > 1) return values <= (Warp::warps > 12 || !Warp::is_short ? 150 : 272);
    if (Warp::precision == Precision::float64) return values <= (Warp::is_short ? 160 : 96);
    const int squares = group_count(depth) * group_count(neurons);
    return depth * Warp::rows <= 576 && (Warp::is_short || squares * Warp::rows <= 32);
  }
  /// Registers cannot be indexed, so a loop over strips that is not unrolled has its inputs in
  /// memory.
  static constexpr bool is_unrolled = can_unroll();
  /// A team's narrow strip is over before a load is, so such a loop loads for two at a time.
  static constexpr bool takes_pairs = Warp::team > 1 && neurons <= 80;
  /// A sample's values in registers beyond a strip's, and the largest block of a team's neurons for
  /// whose sums those leave room.
  static constexpr int held = neurons + (is_unrolled ? depth + first - 2 * group_size : 0);
  static constexpr int most_octets = held <= 160 ? 8 : held <= 176 ? 6 : 4;
};

/// Adds the terms of `inputs`, which are laid out like group `k`, and replaces them by `next()`.
/// The sums of the group that `is_first` go straight into the totals.
template <class Plan, int depth, int k, bool is_first, class Warp, class Next>
TENON_DEVICE void add_group(const Warp& warp, Panel<Warp, Plan::neurons>& panel,
                            typename Warp::Group& inputs, const Next& next) {
  constexpr bool makes_parts = Warp::precision == Precision::float32 && !is_first;
  const auto now = inputs;
  if constexpr (Warp::team == 1) inputs = next();
  const ptx::Words* strip = warp.weights.take(panel.groups * square_vectors(Warp::precision));
  Operands<Warp, depth, k> operands(warp, now);
  if constexpr (Warp::team == 1) {
    add_strip<makes_parts>(panel, operands, strip + warp.lane);
  } else {
    auto& operand = operands.pairs[0];
    unrolled<2 * slot_count(depth, k)>([&](int i) {
      ptx::pin(operand.high[i / 4].at[i % 4]);
      ptx::pin(operand.low[i / 4].at[i % 4]);
    });
    add_strip_in_team<makes_parts, Plan::most_octets>(panel, operand, ptx::matrix_at(strip), [&] {
      inputs = next();
      unrolled<8>([&](int i) { ptx::pin(inputs.at[i / 2][i % 2]); });
    });
  }
}

/// Adds the strips of all groups but the last, which it leaves in `inputs`. A group's loads start a
/// whole strip before it is needed.
template <class Plan, class Warp, class Source>
TENON_DEVICE void add_whole_groups(const Warp& warp, Panel<Warp, Plan::neurons>& panel,
                                   typename Warp::Group& inputs, const Source& x) {
  constexpr int depth = Source::size;
  constexpr int last = group_count(depth) - 1;
  if constexpr (Plan::is_unrolled || (Plan::takes_pairs && last % 2 == 1))
    add_group<Plan, depth, 0, true>(warp, panel, inputs, x.start(1));
  if constexpr (Plan::is_unrolled) {
    TENON_UNROLL
    for (int k = 1; k < last; ++k)
      add_group<Plan, depth, 0, false>(warp, panel, inputs, x.start(k + 1));
  } else if constexpr (Plan::takes_pairs) {
    TENON_UNROLL_BY(1)
    for (int k = last % 2; k < last; k += 2) {
      const auto next = x.start(k + 1);
      const auto after_next = x.start(k + 2);
      add_group<Plan, depth, 0, false>(warp, panel, inputs, next);
      add_group<Plan, depth, 0, false>(warp, panel, inputs, after_next);
    }
  } else {
    TENON_UNROLL_BY(1)
    for (int k = 0; k < last; ++k)
      add_group<Plan, depth, 0, false>(warp, panel, inputs, x.start(k + 1));
  }
}

/// The panels of a layer, from neuron `first` on.
template <int neurons, int first, class Warp, class Source>
TENON_DEVICE void run_panels(const Warp& warp, typename Warp::Group* results, const Source& x) {
  using Plan = PanelPlan<Warp, neurons, first, Source::size>;
  using Real = typename Warp::Real;
  constexpr int last = group_count(Source::size) - 1;
  Panel<Warp, Plan::neurons> panel{};
  if constexpr (!has_bias_last(Warp::precision))
    panel.with_biases(warp, [](Real& total, Real bias) { total = bias; });
  auto inputs = x.group(0);
  if constexpr (has_plain_sums(Warp::precision, Source::size)) {
    add_plain_strip<Source::size>(warp, panel, inputs);
  } else {
    if constexpr (last > 0) add_whole_groups<Plan>(warp, panel, inputs, x);
    add_group<Plan, Source::size, last, last == 0>(warp, panel, inputs, [&] { return inputs; });
  }
  if constexpr (has_bias_last(Warp::precision))
    panel.with_biases(warp, [](Real& total, Real bias) { total += bias; });
  panel.give(results + first / group_size);
  if constexpr (first + Plan::neurons < neurons)
    run_panels<neurons, first + Plan::neurons>(warp, results, x);
}

/// The layer whose packed weights come next.
template <int neurons, class Warp, class Source>
TENON_DEVICE auto layer(const Warp& warp, const Source& x) {
  Tile<typename Warp::Group, neurons> y;
  run_panels<neurons, 0>(warp, y.groups, handle_to(x));
  return y;
}

}  // namespace tenon::embed
