// A model: a list of layers, the execution space instance that it runs on, and its scratch.
#pragma once

#include <array>
#include <climits>
#include <iostream>

#include "tenon/embed/overlap.hpp"
#include "tenon/embed/sarray.hpp"
#include "tenon/layers/batch.hpp"
#include "tenon/layers/parameters.hpp"

namespace tenon::layers {

template <class Tuple, class real = float, class ExecutionSpace = Kokkos::DefaultExecutionSpace,
          class MemorySpace = typename ExecutionSpace::memory_space>
class Inference;

/// Copies share their parameters and scratch, as Views do. On the host a wrong argument throws
/// std::invalid_argument, and changes nothing.
template <class... Layers, class real, class ExecutionSpace, class MemorySpace>
class Inference<std::tuple<Layers...>, real, ExecutionSpace, MemorySpace> {
  static_assert(sizeof...(Layers) > 0, "a model needs a layer");
  static_assert(Kokkos::SpaceAccessibility<ExecutionSpace, MemorySpace>::accessible,
                "a model's execution space must be able to reach its memory space");
  using List = internal::LayerList<Layers...>;
  using Plan = internal::Plan<List>;
  using Number = internal::Number<real>;
  using Pack = internal::HostPack<real>;

 public:
  using execution_space = ExecutionSpace;
  using memory_space = MemorySpace;
  using real1d = internal::RowMajor<real*, MemorySpace>;
  using real2d = internal::RowMajor<real**, MemorySpace>;
  static constexpr int num_layers = sizeof...(Layers);
  /// The sizes of the SArrays that it takes and gives.
  static constexpr int IN_GL = std::tuple_element_t<0, List>::INPUT_SIZE;
  static constexpr int OUT_GL = std::tuple_element_t<num_layers - 1, List>::OUTPUT_SIZE;

  struct SavedState {
    real2d state;
  };

  /// All that a kernel needs. The scratch Views are (feature, sample).
  struct Params {
    List layers;
    SArray<SavedState, (Plan::slot_count > 0 ? Plan::slot_count : 1)> saved_states;
    real2d tmp1;
    real2d tmp2;
    int capacity = 0;
  } params;
  ExecutionSpace execution_space_;

  Inference() = default;
  Inference(const std::tuple<Layers...>& layers, const ExecutionSpace& space = ExecutionSpace())
      : params{List(layers), {}, {}, {}}, execution_space_(space) {}

  static constexpr int get_num_saved_states() { return Plan::slot_count; }
  static constexpr int get_num_fused_dense_blocks() {
    return (int{is_dense_layer_v<Layers>} + ...);
  }

  template <int position>
  KOKKOS_FUNCTION auto& get_layer() {
    return internal::get<position>(params.layers);
  }
  template <int position>
  KOKKOS_FUNCTION const auto& get_layer() const {
    return internal::get<position>(params.layers);
  }
  int get_num_inputs() const { return get_layer<0>().get_num_inputs(); }
  int get_num_outputs() const { return get_layer<num_layers - 1>().get_num_outputs(); }

  /// Throws, naming the first layer whose size or setting is wrong.
  void validate() const { internal::check_layers(params.layers, true); }

  void print(std::ostream& stream = std::cout) const {
    stream << num_layers << " layers, " << get_num_trainable_parameters()
           << " trainable parameters\n";
    params.layers.for_each([&](const auto& layer, int position) {
      stream << "  " << position + 1 << ". " << internal::description_of(layer) << ": "
             << layer.get_num_inputs() << " -> " << layer.get_num_outputs() << ", "
             << internal::trainable_count_of(layer) << " trainable\n";
    });
  }

  int get_num_trainable_parameters() const { return internal::count_parameters(params.layers); }
  real1d get_trainable_parameters() const {
    return internal::gather_parameters<real1d>(params.layers);
  }
  /// From a View of one axis, in any memory space.
  template <class Vector>
  void set_trainable_parameters(const Vector& values) {
    internal::scatter_parameters(params.layers, internal::as_view<real1d>(values));
  }

  std::string weight_schema_fingerprint() const {
    return internal::architecture_of(params.layers).fingerprint();
  }

  bool load_weights(const std::string& path, std::string* error = nullptr) {
    return embed::attempt(path, error, [&] {
      auto values =
          internal::read_parameters<Number>(path, internal::architecture_of(params.layers));
      set_trainable_parameters(HostVector(values.data(), values.size()));
    });
  }

  bool save_weights(const std::string& path, std::string* error = nullptr) const {
    return embed::attempt(path, error, [&] {
      const auto values = internal::as_view<HostVector>(get_trainable_parameters());
      internal::write_parameters(path, internal::architecture_of(params.layers), values.data());
    });
  }

  /// The most samples that the scratch has room for.
  int internal_state_capacity() const { return params.capacity; }

  /// Makes room for exactly this many samples. Zero frees the scratch.
  void reallocate_internal_state(int samples) {
    if (samples < 0) internal::refuse("scratch cannot have room for ", samples, " samples");
    internal::check_layers(params.layers, false);
    execution_space_.fence("tenon: kernels that use the old scratch");
    widths_ = Plan::widths_of(params.layers);
    params.capacity = 0;  // In case an allocation fails.
    allocate(params.tmp1, widths_[internal::first_temporary], samples);
    allocate(params.tmp2, widths_[internal::second_temporary], samples);
    for (int slot = 0; slot < Plan::slot_count; ++slot) {
      allocate(params.saved_states(slot).state, widths_[internal::first_slot + slot], samples);
    }
    if constexpr (internal::runs_on_packs<ExecutionSpace, List>) {
      allocate(tiles_,
               std::min(execution_space_.concurrency(), internal::groups_in(samples, Pack::size())),
               internal::TileLayout<List>(widths_).size * Pack::size());
    }
    params.capacity = samples;
  }

  void ensure_internal_state_capacity(int samples) {
    if (samples <= params.capacity && widths_ == Plan::widths_of(params.layers)) return;
    reallocate_internal_state(std::max(samples, params.capacity));
  }

  /// The Views are (feature, sample), in any layout. Like any Kokkos kernel it may return early.
  template <class Input, class Output>
  void forward_batch_parallel(const Input& input, const Output& output) {
    static_assert(Input::rank == 2 && Output::rank == 2, "Views are (feature, sample)");
    static_assert(reaches<Input> && reaches<Output>,
                  "the model's execution space must be able to reach both Views");
    internal::check_layers(params.layers, false);
    const std::size_t samples = input.extent(1);
    if (samples == 0 && output.extent(1) == 0) return;
    check_shape("input", input, get_num_inputs(), samples);
    check_shape("output", output, get_num_outputs(), samples);
    if (samples > INT_MAX) internal::refuse("a batch has at most ", INT_MAX, " samples");
    ensure_internal_state_capacity(static_cast<int>(samples));
    if (!needs_copy(input, output))
      return internal::launch<real>(execution_space_, input, output, params, tiles_);
    const internal::RowMajor<typename Input::non_const_value_type**, MemorySpace> copy(
        Kokkos::view_alloc(execution_space_, Kokkos::WithoutInitializing, "tenon input"),
        input.extent(0), samples);
    Kokkos::deep_copy(execution_space_, copy, input);
    internal::launch<real>(execution_space_, copy, output, params, tiles_);
    execution_space_.fence("tenon: the copy of the input is in use");
  }

  template <class Input>
  real2d forward_batch_parallel(const Input& input) {
    internal::check_layers(params.layers, false);
    const real2d output(Kokkos::view_alloc(execution_space_, Kokkos::WithoutInitializing, "output"),
                        get_num_outputs(), input.extent(1));
    forward_batch_parallel(input, output);
    return output;
  }

  /// One sample of two Views. `params` must have been copied after its scratch was sized.
  template <class Input, class Output>
  KOKKOS_INLINE_FUNCTION static void forward_batch_parallel_in_kernel(const Input& input,
                                                                      const Output& output,
                                                                      const Params& params,
                                                                      int sample) {
    const auto& first = internal::get<0>(params.layers);
    const auto& last = internal::get<num_layers - 1>(params.layers);
    if (input.extent_int(0) != first.get_num_inputs(first.params) ||
        output.extent_int(0) != last.get_num_outputs(last.params) || sample < 0 ||
        sample >= input.extent_int(1) || sample >= output.extent_int(1)) {
      Kokkos::abort("tenon: a View is not (feature, sample) for this model, or lacks this sample");
    }
    if (!internal::sizes_fit(params.layers)) {
      Kokkos::abort("tenon: a layer does not fit the one before it; validate() names it");
    }
    if (Plan::template StepOf<0>::end < num_layers && sample >= params.capacity) {
      Kokkos::abort("tenon: call reallocate_internal_state(samples) before you copy the params");
    }
    if (overwrites_unread(input, output)) {
      Kokkos::abort("tenon: this model's output cannot be the View that is its input");
    }
    internal::run_sample<real>(input, output, params, sample);
  }

  /// Needs no scratch, but each layer must have its sizes as template arguments.
  template <template <class, int...> class Array, int inputs, int outputs>
  KOKKOS_INLINE_FUNCTION static void forward_batch_parallel_in_kernel(
      const Array<real, inputs>& input, Array<real, outputs>& output, const Params& params) {
    internal::run_on_arrays(params.layers, input, output);
  }

 private:
  using HostVector = internal::RowMajor<Number*, Kokkos::HostSpace>;

  template <class Array>
  static constexpr bool reaches =
      Kokkos::SpaceAccessibility<ExecutionSpace, typename Array::memory_space>::accessible;

  template <class Input, class Output>
  KOKKOS_INLINE_FUNCTION static bool overwrites_unread(const Input& input, const Output& output) {
    return !Plan::output_may_be_input && static_cast<const void*>(input.data()) == output.data();
  }

  /// Whether the output would overwrite a part of the input before it has been read.
  template <class Input, class Output>
  static bool needs_copy(const Input& input, const Output& output) {
    const auto layout_of = [](const auto& view) {
      return std::array<std::int64_t, 4>{view.extent_int(0), view.extent_int(1),
                                         static_cast<std::int64_t>(view.stride(0)),
                                         static_cast<std::int64_t>(view.stride(1))};
    };
    const auto from = layout_of(input);
    const auto to = layout_of(output);
    const bool coincide = static_cast<const void*>(input.data()) == output.data() &&
                          sizeof *input.data() == sizeof *output.data() && from[2] == to[2] &&
                          from[3] == to[3];
    return !(coincide && Plan::output_may_be_input) &&
           embed::may_overlap({input.data(), sizeof *input.data(), 2, from.data(), &from[2]},
                              {output.data(), sizeof *output.data(), 2, to.data(), &to[2]});
  }

  template <class Array>
  static void check_shape(const char* role, const Array& array, std::size_t features,
                          std::size_t samples) {
    if (array.extent(0) == features && array.extent(1) == samples) return;
    internal::refuse("the ", role, " View is ", internal::shape_text(array),
                     ", but (feature, sample) must be [", features, ", ", samples, "]");
  }

  template <class Matrix>
  void allocate(Matrix& matrix, int rows, int columns) const {
    matrix = Matrix();
    if (rows == 0 || columns == 0) return;
    matrix =
        Matrix(Kokkos::view_alloc(execution_space_, Kokkos::WithoutInitializing, "tenon scratch"),
               rows, columns);
  }

  typename Plan::Widths widths_{};
  internal::RowMajor<Number**, MemorySpace> tiles_;
};

}  // namespace tenon::layers
