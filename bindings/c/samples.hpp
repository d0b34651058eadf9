// Runs a model over a simulation's own arrays: several strided sample axes, in either precision.
// Arrays are used where they lie if they can be, and otherwise staged a block at a time.
#pragma once

#include "boundary.hpp"
#include "sample_layout.hpp"
#include "system/memory.hpp"

namespace tenon::c {

class SampleRunner {
 public:
  SampleRunner(const Engine& engine, const SampleLayout& layout);

  void run(std::span<const tenon_tensor> inputs, std::span<const tenon_tensor> outputs);

 private:
  /// The caller's array for one port.
  struct Array {
    /// One sample of the array, with the model's axes. `sample_strides` lead to the other samples.
    TensorView view;
    Dims sample_strides;
    Tensor staging;
    Scratch copy;  ///< Of a whole input that the outputs overlap.
  };

  void take(size_t port, const tenon_tensor& tensor, bool sets_samples);
  /// The samples run a part at a time, so an input that overlaps an output is copied first.
  void protect_input(size_t port, const tenon_tensor& input, std::span<const tenon_tensor> outputs);
  void merge_sample_axes();
  void run_in_place(int64_t samples);
  void run_staged(int64_t first, int64_t count);
  TensorView staging_for(size_t port, int64_t count);
  /// Moves `count` samples from `first` on between the caller's array and `staged`.
  void exchange(size_t port, const TensorView& staged, int64_t first, int64_t count) const;

  const SampleLayout& layout_;
  Context context_;
  int64_t block_ = 1;  ///< Samples that are staged at once.
  Dims sample_shape_;
  std::vector<Array> arrays_;
  std::vector<ConstTensorView> inputs_;
  std::vector<TensorView> outputs_;
};

}  // namespace tenon::c
