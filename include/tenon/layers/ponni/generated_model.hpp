// The class of a header that `tenon compile --ponni` wrote: PONNI's interface to a Kokkos model.
#pragma once

#include "tenon/embed/view.hpp"
#include "tenon/layers/ponni/file.hpp"

namespace ponni::detail {

/// Copies share their parameters, so each sees what `set_parameters` does to another.
template <class Model>
class GeneratedModel {
 public:
  using scalar_type = typename Model::scalar_type;
  using execution_space = typename Model::execution_space;
  using memory_space = typename Model::memory_space;
  using InputView = typename Model::InputView;
  using OutputView = typename Model::OutputView;
  using ParameterView = internal::RowMajor<scalar_type*, memory_space>;
  using HalfParameterView = internal::RowMajor<Kokkos::Experimental::half_t*, memory_space>;
  static constexpr int num_inputs = Model::num_inputs;
  static constexpr int num_outputs = Model::num_outputs;
  static constexpr int sample_local_workspace_elements = Model::workspace_size;
  static constexpr int storage_parameter_elements = Model::num_parameters;
  static constexpr int learned_parameter_elements = Model::num_parameters;
  static constexpr int stored_scalar_bytes = sizeof(scalar_type);
  static constexpr int stored_scalar_code = stored_scalar_bytes / 4;

  GeneratedModel() {
    if constexpr (Model::embeds_weights) start_sharing();
  }

  KOKKOS_INLINE_FUNCTION static constexpr int get_num_parameters() { return Model::num_parameters; }
  KOKKOS_INLINE_FUNCTION bool weights_loaded() const { return model_.weights_loaded(); }

  bool load_weights(const std::string& path, std::string* error = nullptr) {
    const auto check = [&] {
      const embed::Safetensors file = embed::read_safetensors(path);
      const std::string fingerprint = internal::check_profile(file);
      if (file.metadata.count("tenon.graph_hash") == 0) {
        throw std::runtime_error(
            "its fingerprint is not one of Tenon's; make it again with `tenon compile --ponni`");
      }
      internal::require_fingerprint(fingerprint, Model::graph_hash);
    };
    if (!embed::attempt(path, error, check) || !model_.load_weights(path, error)) return false;
    start_sharing();
    return true;
  }

  bool save_parameters(const std::string& path, std::string* error = nullptr) const {
    return embed::attempt(path, error, [&] {
      std::vector<embed::ExpectedTensor> tensors;
      for (const auto& tensor : Model::tensors) {
        tensors.push_back({tensor.name, tensor.type, tensor.shape, tensor.size});
      }
      embed::Safetensors file = embed::sealed_weights(
          Model::graph_hash, {tensors.data(), tensors.size()}, current().get_parameters().data());
      internal::seal_profile(file, Model::graph_hash, "generated");
      embed::write_safetensors(path, file);
    });
  }

  template <class Vector>
  void get_parameters(const Vector& destination) const {
    current().get_parameters(destination);
  }

  template <class Vector, class Space = execution_space>
  void set_parameters(const Vector& source, const Space& /*space*/ = Space()) {
    model_.set_parameters(source);
    if (updates_.data() == nullptr) return start_sharing();
    model_.get_parameters(parameters_);
    updates_seen_ = ++updates_();
  }

  bool parameters_are_finite() const { return current().parameters_are_finite(); }

  /// The float16 weights are refreshed automatically, so calling this is optional.
  template <class Space = execution_space>
  void refresh_half_parameters(const Space& /*space*/ = Space()) {
    current();
  }
  bool parameters_synchronized() const { return weights_loaded(); }

  /// On SArrays of either kind. With no weights yet, every output is NaN.
  template <template <class, int...> class Array>
  KOKKOS_INLINE_FUNCTION void infer_one(const Array<scalar_type, num_inputs>& inputs,
                                        Array<scalar_type, num_outputs>& outputs) const {
    typename Model::Input x;
    typename Model::Output y;
    for (int i = 0; i < num_inputs; ++i) x(i) = inputs(i);
    embed::View<Model, scalar_type>(parameters_.data()).infer_one(x, y);
    for (int i = 0; i < num_outputs; ++i) outputs(i) = y(i);
  }

  /// These take an input and an output View, and before them may take an execution space instance.
  template <class... Arguments>
  void infer_batch(const Arguments&... arguments) const {
    current().infer_batch(arguments...);
  }
  template <class... Arguments>
  void infer_batch_half2(const Arguments&... arguments) const {
    current().infer_batch_half2(arguments...);
  }

 private:
  void start_sharing() {
    parameters_ = ParameterView(std::string(Model::name), Model::num_parameters);
    model_.get_parameters(parameters_);
    updates_ = decltype(updates_)(std::string(Model::name));
    updates_seen_ = 0;
  }

  /// A Model holds a snapshot of the weights, so it is reloaded if a copy has changed them.
  const Model& current() const {
    if (updates_.data() != nullptr && updates_seen_ != updates_()) {
      model_.set_parameters(parameters_);
      updates_seen_ = updates_();
    }
    return model_;
  }

  ParameterView parameters_;
  Kokkos::View<std::size_t, Kokkos::HostSpace> updates_;
  mutable std::size_t updates_seen_ = 0;
  mutable Model model_;
};

}  // namespace ponni::detail
