// A dense layer with lanes across samples, which rounds exactly as the matrix product does.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/layers.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

// 4 x 3 accumulators and their operands fill 16 registers; twice as many fill 32.
constexpr int neuron_block = has_32_registers ? 8 : 4;
constexpr int sample_vectors = 3;

/// Adds one input's terms.
template <class V, int count, class T>
TENON_INLINE void layer_step(V (&sums)[count], const T* weights, const T* features) {
  TENON_UNROLL for (int n = 0; n < count / sample_vectors; ++n) {
    const V w = V::all(weights[n]);
    TENON_UNROLL for (int s = 0; s < sample_vectors; ++s) sums[n * sample_vectors + s] =
        mul_add(V::load(features + s * V::size), w, sums[n * sample_vectors + s]);
  }
}

template <class T, int neurons>
TENON_INLINE void layer_tile(const LayerCall<T>& call, const T* packed, int64_t neuron,
                             int64_t sample) {
  using V = Vector<Full<T>>;
  V sums[neurons * sample_vectors];
  const T* weights = packed + neuron_block;
  const T* features = call.x.data + sample;
  const int64_t stride = call.x.stride;
  // y holds the total of the earlier blocks of terms, until the result replaces it.
  const Rows<T> y{call.y[neuron] + sample, call.y.stride};
  auto [first, first_step] = call.ahead[0];
  auto [second, second_step] = call.ahead[1];
  for (int64_t left = call.inputs;; left -= embed::block_terms) {
    TENON_UNROLL for (V& sum : sums) sum = V(0);
    int64_t k = std::min<int64_t>(left, embed::block_terms);
    for (; k >= 2; k -= 2, weights += 2 * neuron_block, features += 2 * stride) {
      __builtin_prefetch(reinterpret_cast<const void*>(first += first_step), 0, 2);
      layer_step(sums, weights, features);
      __builtin_prefetch(reinterpret_cast<const void*>(second += second_step), 0, 2);
      layer_step(sums, weights + neuron_block, features + stride);
    }
    if (k != 0) layer_step(sums, weights, features);
    if (left < call.inputs) adjust_all(sums, ir::Function::add, VectorsIn<V, sample_vectors, T>{y});
    if (left <= embed::block_terms) break;
    store_all<sample_vectors>(sums, y);
  }
  call.ahead[0].next = first;
  call.ahead[1].next = second;
  TENON_UNROLL for (int i = 0; i < neurons * sample_vectors; ++i) sums[i] =
      sums[i] + V::all(packed[i / sample_vectors]);
  clamp_all(sums, call.finish);
  store_all<sample_vectors>(sums, y);
}

/// The neurons from `first` on, which are fewer than a block.
template <class T, int neurons = neuron_block - 1>
TENON_INLINE void layer_rest(const LayerCall<T>& call, const T* packed, int64_t first,
                             int64_t sample) {
  if (call.outputs - first == neurons) return layer_tile<T, neurons>(call, packed, first, sample);
  if constexpr (neurons > 1) layer_rest<T, neurons - 1>(call, packed, first, sample);
}

template <class T>
void layer(const LayerCall<T>& call) {
  for (int64_t sample = 0; sample < call.samples; sample += sample_vectors * lanes<T>) {
    const T* block = call.packed;
    int64_t n = 0;
    for (; n + neuron_block <= call.outputs;
         n += neuron_block, block += (call.inputs + 1) * neuron_block) {
      layer_tile<T, neuron_block>(call, block, n, sample);
    }
    layer_rest<T>(call, block, n, sample);
  }
}

template <class T>
void install(DenseRoutines<T>& routines) {
  routines.neuron_block = neuron_block;
  routines.sample_group = sample_vectors * lanes<T>;
  routines.layer = layer<T>;
}

}  // namespace

void install_layers(Isa& isa) {
  install(isa.f32);
  if constexpr (has_float64_kernels) install(isa.f64);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_layers)
#endif
