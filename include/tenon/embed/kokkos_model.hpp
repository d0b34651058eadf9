// The class of a model that is generated for Kokkos. Copies share their weights, as Views do.
#pragma once

#include <Kokkos_Core.hpp>

#include "model_base.hpp"
#include "warp_view.hpp"

#if defined(KOKKOS_ENABLE_CUDA)
#include "cuda_launch.hpp"
#endif

namespace tenon::embed {

/// A wrong argument throws std::invalid_argument, and changes nothing. New weights go to new
/// memory: an earlier copy, such as one in a running kernel, keeps those that it had.
template <class Program, class Scalar, class ExecutionSpace, class MemorySpace>
class KokkosModel
    : public ModelBase<KokkosModel<Program, Scalar, ExecutionSpace, MemorySpace>, Program, Scalar>,
      public WarpView<Program, Scalar> {
  static_assert(Kokkos::SpaceAccessibility<ExecutionSpace, MemorySpace>::accessible,
                "a model's execution space must be able to read its memory space");
  using Base = embed::WarpView<Program, Scalar>;
  static constexpr bool is_host =
      std::is_same_v<typename ExecutionSpace::memory_space, Kokkos::HostSpace>;
  /// A device keeps a float16 copy of the weights, unless some are integers, which it would round.
  static constexpr bool keeps_halves = !is_host && !Program::has_tables;

 public:
  using execution_space = ExecutionSpace;
  using memory_space = MemorySpace;
  using InputView = Kokkos::View<Scalar**, Kokkos::LayoutRight, MemorySpace>;
  using OutputView = InputView;
  using ParameterView = Kokkos::View<Scalar*, MemorySpace>;
  static constexpr int pack_size = Base::Pack::size();

  KokkosModel() {
    if constexpr (Program::embeds_weights) {
      adopt({Program::embedded_weights.begin(), Program::embedded_weights.end()});
    }
  }

  /// A trivially copyable handle, which is valid until this model gets new weights or ends.
  KOKKOS_INLINE_FUNCTION Base view() const { return *this; }

  std::vector<Scalar> get_parameters() const {
    require_weights(view(), "get_parameters");
    return to_host(weights_);
  }

  /// Into a View of one axis, in any memory space.
  template <class Destination>
  void get_parameters(const Destination& destination) const {
    const std::vector<Scalar> values = get_parameters();
    if (destination.extent(0) != values.size()) {
      refuse<Program>("get_parameters", "the View has " + std::to_string(destination.extent(0)) +
                                            " values, but the model has " +
                                            std::to_string(values.size()));
    }
    using Element = typename Destination::non_const_value_type;
    using Space = typename Destination::memory_space;
    Kokkos::deep_copy(destination, to_space<Element, Space>(values));
  }

  void set_parameters(const std::vector<Scalar>& values) {
    this->check_parameters(values);
    adopt(values);
  }

  /// From a View of one axis, in any memory space.
  template <class Source, class = std::enable_if_t<Kokkos::is_view<Source>::value>>
  void set_parameters(const Source& source) {
    set_parameters(to_host(source));
  }

  /// The Views are (feature, sample), in any layout. Like any Kokkos kernel it may return early.
  template <class Inputs, class Outputs>
  void infer_batch(const ExecutionSpace& space, const Inputs& inputs,
                   const Outputs& outputs) const {
    if (!check_views("infer_batch", inputs, outputs)) return;
    if (overlap(inputs, outputs)) {
      infer_batch(space, copy_of(space, inputs), outputs);
      return space.fence("tenon: the copy of the inputs is in use");
    }
#if defined(KOKKOS_ENABLE_CUDA)
    if constexpr (std::is_same_v<ExecutionSpace, Kokkos::Cuda>) {
      check_cuda<Program>(cudaSetDevice(space.cuda_device()), "infer_batch");
      launch_batch(view(), inputs.data(), strides_of(inputs), outputs.data(), strides_of(outputs),
                   static_cast<std::ptrdiff_t>(inputs.extent(1)), space.cuda_stream());
    } else
#endif
    {
      launch_samples(space, inputs, outputs);
    }
  }
  template <class Inputs, class Outputs>
  void infer_batch(const Inputs& inputs, const Outputs& outputs) const {
    infer_batch(ExecutionSpace(), inputs, outputs);
  }

  /// The same, with two samples to a thread, in float16.
  template <class Inputs, class Outputs>
  void infer_batch_half2(const ExecutionSpace& space, const Inputs& inputs,
                         const Outputs& outputs) const {
    if (!check_views("infer_batch_half2", inputs, outputs)) return;
    if (overlap(inputs, outputs)) {
      infer_batch_half2(space, copy_of(space, inputs), outputs);
      return space.fence("tenon: the copy of the inputs is in use");
    }
    if constexpr (keeps_halves) {
      launch<math::HalfPair>(space, halves_.data(), inputs, outputs);
    } else {
      launch<math::HalfPair>(space, this->data(), inputs, outputs);
    }
  }
  template <class Inputs, class Outputs>
  void infer_batch_half2(const Inputs& inputs, const Outputs& outputs) const {
    infer_batch_half2(ExecutionSpace(), inputs, outputs);
  }

 private:
  template <class Element, class Space, class T>
  static Kokkos::View<Element*, Space> to_space(const std::vector<T>& values) {
    const Kokkos::View<Element*, Kokkos::HostSpace> host(std::string(Program::name), values.size());
    for (std::size_t i = 0; i < values.size(); ++i) host(i) = Element(values[i]);
    return Kokkos::create_mirror_view_and_copy(Space(), host);
  }

  template <class Source>
  static std::vector<Scalar> to_host(const Source& source) {
    static_assert(Source::rank == 1, "parameters are a View of one axis");
    // Only contiguous Views can be copied between memory spaces.
    const Kokkos::View<typename Source::non_const_value_type*, typename Source::memory_space>
        contiguous(std::string(Program::name), source.extent(0));
    Kokkos::deep_copy(contiguous, source);
    const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), contiguous);
    return std::vector<Scalar>(host.data(), host.data() + host.extent(0));
  }

  void adopt(const std::vector<Scalar>& values) {
    const ParameterView weights = to_space<Scalar, MemorySpace>(values);
    Kokkos::fence("tenon: kernels that read the old weights");
    if constexpr (keeps_halves) halves_ = to_space<math::HalfPair, MemorySpace>(values);
#if defined(KOKKOS_ENABLE_CUDA)
    if constexpr (Kokkos::SpaceAccessibility<Kokkos::Cuda, MemorySpace>::accessible) {
      packed_weights_ = to_space<std::uint32_t, MemorySpace>(pack_weights<Program>(values));
      this->packed_ = packed_weights_.data();
    }
#endif
    weights_ = weights;
    this->parameters_ = weights_.data();
  }

  /// Returns whether there are any samples.
  template <class Inputs, class Outputs>
  bool check_views(const char* function, const Inputs& inputs, const Outputs& outputs) const {
    static_assert(Inputs::rank == 2 && Outputs::rank == 2, "Views are (feature, sample)");
    static_assert(
        Kokkos::SpaceAccessibility<ExecutionSpace, typename Inputs::memory_space>::accessible &&
            Kokkos::SpaceAccessibility<ExecutionSpace, typename Outputs::memory_space>::accessible,
        "the model's execution space must be able to reach both Views");
    require_weights(view(), function);
    const std::size_t samples = inputs.extent(1);
    check_shape(function, "input", inputs, Program::num_inputs, samples);
    check_shape(function, "output", outputs, Program::num_outputs, samples);
    return samples > 0;
  }

  template <class Inputs, class Outputs>
  static bool overlap(const Inputs& inputs, const Outputs& outputs) {
    return overwrites_inputs<Program>(inputs.data(), strides_of(inputs), outputs.data(),
                                      strides_of(outputs),
                                      static_cast<std::ptrdiff_t>(inputs.extent(1)));
  }

  template <class Inputs>
  static auto copy_of(const ExecutionSpace& space, const Inputs& inputs) {
    using Copy = Kokkos::View<typename Inputs::non_const_value_type**, Kokkos::LayoutRight,
                              typename Inputs::memory_space>;
    const Copy copy(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(Program::name)),
                    inputs.extent(0), inputs.extent(1));
    Kokkos::deep_copy(space, copy, inputs);
    return copy;
  }

  using Policy = Kokkos::RangePolicy<ExecutionSpace, Kokkos::IndexType<std::ptrdiff_t>>;

  template <class Inputs, class Outputs>
  void launch_samples(const ExecutionSpace& space, const Inputs& inputs,
                      const Outputs& outputs) const {
    if constexpr (is_host) {
      const HostBatch<Program, Scalar, typename Inputs::non_const_value_type,
                      typename Outputs::value_type>
          batch{this->data(),   inputs.data(),       strides_of(inputs),
                outputs.data(), strides_of(outputs), static_cast<std::ptrdiff_t>(inputs.extent(1))};
      Kokkos::parallel_for(Program::name, Policy(space, 0, batch.part_count()), batch);
    } else {
      launch<Scalar>(space, this->data(), inputs, outputs);
    }
  }

  template <class Value, class Parameter, class Inputs, class Outputs>
  static void launch(const ExecutionSpace& space, const Parameter* parameters, const Inputs& inputs,
                     const Outputs& outputs) {
    const std::size_t samples = inputs.extent(1);
    const Batch<Program, Value, Parameter, typename Inputs::non_const_value_type,
                typename Outputs::value_type>
        batch{parameters,     inputs.data(),       strides_of(inputs),
              outputs.data(), strides_of(outputs), static_cast<std::ptrdiff_t>(samples)};
    Kokkos::parallel_for(Program::name, Policy(space, 0, batch.tile_count()), batch);
  }

  template <class Array>
  static Strides strides_of(const Array& array) {
    return {static_cast<std::ptrdiff_t>(array.stride(0)),
            static_cast<std::ptrdiff_t>(array.stride(1))};
  }

  template <class Array>
  static void check_shape(const char* function, const std::string& role, const Array& array,
                          std::size_t features, std::size_t samples) {
    if (array.extent(0) == features && array.extent(1) == samples) return;
    refuse<Program>(function,
                    "the " + role + " View is " + list_text({array.extent(0), array.extent(1)}) +
                        ", but (feature, sample) must be " + list_text({features, samples}));
  }

  ParameterView weights_;
  Kokkos::View<math::HalfPair*, MemorySpace> halves_;
  Kokkos::View<std::uint32_t*, MemorySpace> packed_weights_;
};

}  // namespace tenon::embed
