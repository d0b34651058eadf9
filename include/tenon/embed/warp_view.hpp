// A View that also has its layers' weights packed for tensor cores.
#pragma once

#include "view.hpp"

#if defined(__CUDACC__)
#include "device_batch.hpp"
#endif

namespace tenon::embed {

/// Trivially copyable.
template <class Program, class Scalar>
class WarpView : public View<Program, Scalar> {
  using Base = View<Program, Scalar>;

 public:
  WarpView() = default;
  TENON_INLINE WarpView(const Scalar* parameters, const void* packed)
      : Base(parameters), packed_(packed) {}

  TENON_INLINE const void* packed_weights() const { return packed_; }

  /// All 32 lanes of a warp call it together, each with a sample of its own. The two arrays may be
  /// the same one. Anywhere but on an NVIDIA GPU it is `infer_one`.
  TENON_INLINE void infer_warp(const typename Base::Input& inputs,
                               typename Base::Output& outputs) const {
#if defined(__CUDA_ARCH__)
    if (!this->weights_loaded()) {
      for (Scalar& output : outputs) output = math::FloatLayout<Scalar>::not_a_number;
    } else if constexpr (Program::uses_tensor_cores &&
                         __CUDA_ARCH__ >= first_tile_architecture * 10) {
      run_warp<Program>(this->data(), static_cast<const ptx::Words*>(packed_), inputs.data(),
                        outputs.data());
    } else {
      run_thread<Program, full_precision<Scalar>>(
          this->data(), OwnPort<const Scalar>{inputs.data()}, OwnPort<Scalar>{outputs.data()});
    }
#else
    this->infer_one(inputs, outputs);
#endif
  }

 protected:
  const void* packed_ = nullptr;
};

}  // namespace tenon::embed
