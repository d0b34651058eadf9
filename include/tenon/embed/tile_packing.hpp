// Packs a layer's weights on the host, as tile_layout.hpp describes.
#pragma once

#include <algorithm>
#include <vector>

#include "half.hpp"
#include "tile_layout.hpp"

namespace tenon::embed {

class LayerPacker {
 public:
  using Word = std::uint32_t;

  /// Appends to `words`, of which four make a vector.
  LayerPacker(Precision precision, const float* parameters, std::vector<Word>& words)
      : precision_(precision), parameters_(parameters), words_(words) {}

  void add(const Layer& layer) {
    const int groups = group_count(layer.neurons);
    for (int first = 0; first < groups; first += panel_groups(layer.neurons)) {
      const int end = std::min(first + panel_groups(layer.neurons), groups);
      for (int n = first; n < end && !has_bias_last(precision_); ++n) add_biases(layer, n);
      for (int k = 0; k < group_count(layer.depth); ++k) {
        for (int n = first; n < end; ++n) add_square(layer, k, n);
      }
      for (int n = first; n < end && has_bias_last(precision_); ++n) add_biases(layer, n);
    }
  }

 private:
  static Word bits_of(float x) { return math::with_bits_of<Word>(x); }
  static float tf32(float x) { return math::round_to_format<10, 127>(x); }

  /// An infinity goes in the low part, as tile_products.hpp explains.
  static float high_part(float x) {
    return std::isfinite(tf32(x)) ? tf32(x) : std::copysign(1.0F, x);
  }

  /// What to add to a weight to offset a tensor core's rounding towards zero, which shrinks a
  /// layer's results by 4.6e-8 on average on an H200. Over many layers that would outgrow the other
  /// errors. A whole number or a short fraction is left alone, as its products may be exact.
  static float lift(float x) {
    const bool is_exact = std::floor(x) == x || (bits_of(x) & 0xFF) == 0;
    return std::isfinite(x) && !is_exact ? x * 4.6e-8F : 0;
  }

  Word half_bits(float x) const {
    return precision_ == Precision::fp16 ? math::to_half(x)
                                         : bits_of(math::round_to_format<7, 127>(x)) >> 16;
  }

  /// Negative for padding.
  static int feature(int features, int group, int member, int slot) {
    return holds_feature(features, group, member, slot) ? feature_at(features, group, member, slot)
                                                        : -1;
  }

  void add_biases(const Layer& layer, int group) {
    for (int i = 0; i < group_size; ++i) {
      const int n = feature(layer.neurons, group, i / 4, i % 4);
      const bool exists = n >= 0 && layer.bias >= 0;
      words_.push_back(exists ? bits_of(parameters_[layer.bias + n * layer.bias_n]) : 0);
    }
  }

  /// Each half of the neurons is one product, of whose eight columns a quad holds one.
  void add_square(const Layer& layer, int k_group, int n_group) {
    const std::size_t start = words_.size();
    words_.resize(start + 4 * static_cast<std::size_t>(square_vectors(precision_)));
    for (int lane = 0; lane < warp_size; ++lane) {
      const auto word = [&](int vector, int i) -> Word& {
        return words_[start + static_cast<std::size_t>(4 * (vector * warp_size + lane) + i)];
      };
      for (int half = 0; half < 2; ++half) {
        const int n = feature(layer.neurons, n_group, lane / 8, 2 * half + lane / 4 % 2);
        for (int slot = 0; slot < 4; ++slot) {
          const int k = feature(layer.depth, k_group, lane % 4, slot);
          if (n < 0 || k < 0) continue;
          const float weight = parameters_[layer.weights + k * layer.weight_k + n * layer.weight_n];
          if (precision_ == Precision::float32) {
            word(2 * half, slot) = bits_of(high_part(weight));
            word(2 * half + 1, slot) = bits_of(tf32(weight - high_part(weight) + lift(weight)));
          } else if (precision_ == Precision::tf32) {
            word(half, slot) = bits_of(tf32(weight));
          } else {
            word(0, 2 * half + slot / 2) |= half_bits(weight) << 16 * (slot % 2);
          }
        }
      }
    }
  }

  Precision precision_;
  const float* parameters_;
  std::vector<Word>& words_;
};

template <class Layers>
std::vector<std::uint32_t> pack_layers(Precision precision, const Layers& layers,
                                       const float* parameters) {
  std::vector<std::uint32_t> words;
  LayerPacker packer(precision, parameters, words);
  for (const Layer& layer : layers) packer.add(layer);
  return words;
}

}  // namespace tenon::embed
