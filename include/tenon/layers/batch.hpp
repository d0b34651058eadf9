// The kernels that run a whole batch. Each is one launch.
#pragma once

#include "tenon/layers/run.hpp"

namespace tenon::layers::internal {

/// A thread for each sample, with the features in the model's scratch. On an H200, keeping them in
/// shared memory was a tenth quicker for the narrowest networks and slower for the others.
template <class real, class Input, class Output, class Params>
struct EachSample {
  Input input;
  Output output;
  Params params;

  KOKKOS_FUNCTION void operator()(int sample) const {
    run_sample<real>(input, output, params, sample);
  }
};

/// All the places of a plan in one small array, which stays in cache.
template <class List>
struct TileLayout {
  int offsets[Plan<List>::place_count];
  int size = 0;

  explicit TileLayout(typename Plan<List>::Widths widths) {
    // The input and the output each share a temporary that is idle at the time.
    const int idle =
        Plan<List>::last_step.from == first_temporary ? second_temporary : first_temporary;
    widths[second_temporary] = std::max(widths[second_temporary], widths[input_place]);
    widths[idle] = std::max(widths[idle], widths[output_place]);
    for (int place = first_temporary; place < Plan<List>::place_count; ++place) {
      offsets[place] = size;
      size += widths[place];
    }
    offsets[input_place] = offsets[second_temporary];
    offsets[output_place] = offsets[idle];
  }
};

template <class Value>
struct Tile {
  Value* values;
  const int* offsets;

  template <int place>
  TENON_INLINE Features<Value> features(int size) const {
    return {values + offsets[place], 1, size};
  }
};

/// A host puts a sample in each lane of three vectors.
template <class real>
using HostPack = math::Pack<Number<real>, 3 * std::max(math::vector_width<Number<real>>,
                                                       int{16 / sizeof(Number<real>)})>;

/// Each worker takes an even share of the batch through a tile of its own, a pack at a time.
template <class real, class Input, class Output, class List>
struct EachPack {
  using Pack = HostPack<real>;
  using Lane = Number<real>;
  static constexpr int lanes = Pack::size();

  Input input;
  Output output;
  List layers;
  TileLayout<List> layout;
  Pack* tiles;
  int workers;

  void operator()(int worker) const {
    const Tile<Pack> tile{tiles + std::ptrdiff_t{worker} * layout.size, layout.offsets};
    const auto samples = static_cast<std::ptrdiff_t>(input.extent(1));
    const std::ptrdiff_t packs = (samples + lanes - 1) / lanes;
    for (auto pack = packs * worker / workers; pack < packs * (worker + 1) / workers; ++pack) {
      const std::ptrdiff_t first = pack * lanes;
      const int count = static_cast<int>(std::min<std::ptrdiff_t>(lanes, samples - first));
      load(tile.values + layout.offsets[input_place], first, count);
      run_steps<real>(layers, tile);
      store(tile.values + layout.offsets[output_place], first, count);
    }
  }

  /// Unused lanes repeat the last sample, so they raise no floating-point exception of their own.
  void load(Pack* x, std::ptrdiff_t first, int count) const {
    const int size = input.extent_int(0);
    if constexpr (std::is_same_v<typename Input::non_const_value_type, Lane>) {
      if (input.stride(1) == 1 && count == lanes) {
        for (int i = 0; i < size; ++i) x[i] = Pack::load(&input(i, first));
        return;
      }
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const auto column = column_of<Lane>(input, first + std::min(lane, count - 1), size);
      TENON_UNROLL
      for (int i = 0; i < size; ++i) x[i][lane] = column[i];
    }
  }

  void store(const Pack* y, std::ptrdiff_t first, int count) const {
    const int size = output.extent_int(0);
    if constexpr (std::is_same_v<typename Output::value_type, Lane>) {
      if (output.stride(1) == 1 && count == lanes) {
        for (int i = 0; i < size; ++i) y[i].store(&output(i, first));
        return;
      }
    }
    for (int lane = 0; lane < count; ++lane) {
      const auto column = column_of<Lane>(output, first + lane, size);
      TENON_UNROLL
      for (int i = 0; i < size; ++i) column.set(i, y[i][lane]);
    }
  }
};

inline int groups_in(int samples, int group) { return samples / group + (samples % group > 0); }

template <class ExecutionSpace, class List>
inline constexpr bool runs_on_packs =
    std::is_same_v<typename ExecutionSpace::memory_space, Kokkos::HostSpace>&&
        Plan<List>::runs_on_tiles;

/// `tiles` has a row for each worker of a host.
template <class real, class ExecutionSpace, class Input, class Output, class Params, class Tiles>
void launch(const ExecutionSpace& space, const Input& input, const Output& output,
            const Params& params, [[maybe_unused]] const Tiles& tiles) {
  using List = decltype(params.layers);
  using Range = Kokkos::RangePolicy<ExecutionSpace, Kokkos::IndexType<int>>;
  const auto start = [](const auto& policy, const auto& kernel) {
    // Passes the kernel as a launch argument. Otherwise Kokkos may send it through constant memory,
    // for which all streams take turns.
    const auto as_argument = Kokkos::Experimental::WorkItemProperty::HintLightWeight;
    Kokkos::parallel_for("tenon::forward_batch_parallel",
                         Kokkos::Experimental::require(policy, as_argument), kernel);
  };
  const int samples = input.extent_int(1);

  if constexpr (runs_on_packs<ExecutionSpace, List>) {
    using Pack = HostPack<real>;
    const TileLayout<List> layout(Plan<List>::widths_of(params.layers));
    const int workers = std::min(tiles.extent_int(0), groups_in(samples, Pack::size()));
    start(Range(space, 0, workers),
          EachPack<real, Input, Output, List>{input, output, params.layers, layout,
                                              reinterpret_cast<Pack*>(tiles.data()), workers});
  } else {
    start(Range(space, 0, samples), EachSample<real, Input, Output, Params>{input, output, params});
  }
}

}  // namespace tenon::layers::internal
