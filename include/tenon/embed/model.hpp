// The class of a model that is generated for plain C++. It owns its weights.
#pragma once

#include "model_base.hpp"
#include "warp_view.hpp"

#if defined(__CUDACC__)
#include "cuda_model.hpp"
#endif

namespace tenon::embed {

template <class Program, class Scalar>
class CudaModel;

/// A wrong argument throws std::invalid_argument, and changes nothing.
template <class Program, class Scalar>
class Model : public ModelBase<Model<Program, Scalar>, Program, Scalar> {
 public:
  using View = embed::View<Program, Scalar>;
  using WarpView = embed::WarpView<Program, Scalar>;
  using OnDevice = CudaModel<Program, Scalar>;
  using Strides = embed::Strides;
  using scalar_type = Scalar;
  using Input = typename View::Input;
  using Output = typename View::Output;
  using Jacobian = typename View::Jacobian;
  using Pack = typename View::Pack;
  template <int lanes>
  using PackOf = math::Pack<Scalar, lanes>;
  using HalfPair = math::HalfPair;
  static constexpr int pack_size = Pack::size();

  Model() {
    if constexpr (Program::embeds_weights) {
      parameters_.assign(Program::embedded_weights.begin(), Program::embedded_weights.end());
    }
  }

  /// Once there are weights, the view is valid while the model lives, and sees new weights.
  View view() const { return View(parameters_.empty() ? nullptr : parameters_.data()); }

  bool weights_loaded() const { return view().weights_loaded(); }
  static constexpr int get_num_parameters() { return Program::num_parameters; }
  const Scalar* data() const { return view().data(); }

  const std::vector<Scalar>& get_parameters() const {
    require_weights(view(), "get_parameters");
    return parameters_;
  }

  void set_parameters(const std::vector<Scalar>& values) {
    this->check_parameters(values);
    parameters_.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) parameters_[i] = values[i];
  }

  void infer_one(const Input& inputs, Output& outputs) const { view().infer_one(inputs, outputs); }

  template <class Value>
  void infer_pack(const SArray<Value, Program::num_inputs>& inputs,
                  SArray<Value, Program::num_outputs>& outputs) const {
    view().infer_pack(inputs, outputs);
  }

  void jacobian_one(const Input& inputs, Output& outputs, Jacobian& jacobian) const {
    view().jacobian_one(inputs, outputs, jacobian);
  }

  /// Each sample's features lie together: inputs[sample][feature].
  void infer_batch(const Scalar* inputs, Scalar* outputs, std::ptrdiff_t samples) const {
    infer_batch(inputs, {1, Program::num_inputs}, outputs, {1, Program::num_outputs}, samples);
  }

  void infer_batch(const Scalar* inputs, Strides input_strides, Scalar* outputs,
                   Strides output_strides, std::ptrdiff_t samples) const {
    HostBatch<Program, Scalar, Scalar, Scalar> batch{data(),  inputs,         input_strides,
                                                     outputs, output_strides, samples};
    const std::vector<Scalar> copy = check_and_separate("infer_batch", batch);
    batch.run(0, batch.part_count());
  }

  void infer_batch_half2(const Scalar* inputs, Scalar* outputs, std::ptrdiff_t samples) const {
    infer_batch_half2(inputs, {1, Program::num_inputs}, outputs, {1, Program::num_outputs},
                      samples);
  }

  void infer_batch_half2(const Scalar* inputs, Strides input_strides, Scalar* outputs,
                         Strides output_strides, std::ptrdiff_t samples) const {
    Batch<Program, HalfPair, Scalar, Scalar, Scalar> batch{data(),  inputs,         input_strides,
                                                           outputs, output_strides, samples};
    const std::vector<Scalar> copy = check_and_separate("infer_batch_half2", batch);
    for (std::ptrdiff_t tile = 0; tile < batch.tile_count(); ++tile) batch(tile);
  }

 private:
  /// If the outputs overlap the inputs, this points the batch to the copy of them that it returns.
  template <class AnyBatch>
  std::vector<Scalar> check_and_separate(const char* function, AnyBatch& batch) const {
    require_weights(view(), function);
    check_batch<Program>(function, batch.inputs, batch.outputs, batch.samples);
    std::vector<Scalar> copy;
    // One sample needs no copy, since all its inputs are read before any output is written.
    if (batch.samples > 1 &&
        overwrites_inputs<Program>(batch.inputs, batch.input_strides, batch.outputs,
                                   batch.output_strides, batch.samples)) {
      const auto [feature, sample] = batch.input_strides;
      copy.reserve(static_cast<std::size_t>(batch.samples) * Program::num_inputs);
      for (std::ptrdiff_t s = 0; s < batch.samples; ++s) {
        for (int f = 0; f < Program::num_inputs; ++f)
          copy.push_back(batch.inputs[f * feature + s * sample]);
      }
      batch.inputs = copy.data();
      batch.input_strides = {1, Program::num_inputs};
    }
    return copy;
  }

  std::vector<Scalar> parameters_;
};

}  // namespace tenon::embed
