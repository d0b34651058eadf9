// Packs a layer's weights on the host, as tile_layout.hpp describes.
#pragma once

#include <algorithm>
#include <vector>

#include "half.hpp"
#include "tile_layout.hpp"

namespace tenon::embed {

template <class Scalar>
class LayerPacker {
 public:
  using Word = std::uint32_t;

  /// Appends to `words`, of which four make a vector.
  LayerPacker(Precision precision, int team, const Scalar* parameters, std::vector<Word>& words)
      : precision_(precision), team_(team), parameters_(parameters), words_(words) {}

  void add(const Layer& layer) {
    const int groups = group_count(layer.neurons);
    const int panel = panel_groups(layer.neurons, precision_, team_);
    for (int first = 0; first < groups; first += panel) {
      const int end = std::min(first + panel, groups);
      for (int n = first; n < end && !has_bias_last(precision_); ++n) add_biases(layer, n);
      for (int k = 0; k < group_count(layer.depth); ++k) {
        for (int n = first; n < end; ++n) {
          if (has_plain_sums(precision_, layer.depth)) {
            add_plain_square(layer, n);
          } else {
            add_square(layer, k, n);
          }
        }
      }
      for (int n = first; n < end && has_bias_last(precision_); ++n) add_biases(layer, n);
    }
  }

 private:
  static Word bits_of(float x) { return math::with_bits_of<Word>(x); }
  static float tf32(float x) { return math::round_to_format<10, 127>(x); }

  /// An infinity goes in the low part, as tile_operands.hpp explains.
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

  Scalar weight_of(const Layer& layer, int k, int n) const {
    return parameters_[layer.weights + k * layer.weight_k + n * layer.weight_n];
  }

  /// Appends so many vectors of zeros, and returns their first word.
  Word* extend(int vectors) {
    const std::size_t start = words_.size();
    words_.resize(start + 4 * static_cast<std::size_t>(vectors));
    return &words_[start];
  }

  void add_biases(const Layer& layer, int group) {
    Scalar biases[group_size] = {};
    for (int i = 0; i < group_size; ++i) {
      const int n = feature(layer.neurons, group, i / 4, i % 4);
      if (n >= 0 && layer.bias >= 0) biases[i] = parameters_[layer.bias + n * layer.bias_n];
    }
    std::memcpy(extend(bias_vectors), biases, sizeof biases);
  }

  void add_plain_square(const Layer& layer, int group) {
    Word* square = extend(square_vectors(precision_));
    for (int i = 0; i < layer.depth * group_size; ++i) {
      const int k = i / group_size;
      const int n = feature(layer.neurons, group, i / 4 % 4, i % 4);
      if (n >= 0) square[i] = bits_of(static_cast<float>(weight_of(layer, k, n)));
    }
  }

  /// Each half of the neurons is one product, of whose eight columns a quad holds one.
  void add_square(const Layer& layer, int k_group, int n_group) {
    Word* square = extend(square_vectors(precision_));
    for (int lane = 0; lane < warp_size; ++lane) {
      for (int half = 0; half < 2; ++half) {
        const int n = feature(layer.neurons, n_group, lane / 8, 2 * half + lane / 4 % 2);
        for (int slot = 0; slot < 4; ++slot) {
          const int k = feature(layer.depth, k_group, lane % 4, slot);
          if (n >= 0 && k >= 0) put(weight_of(layer, k, n), square, lane, half, slot);
        }
      }
    }
  }

  /// Word `i` of a lane's vector. A warpgroup's products want all lanes' words `i` together.
  Word& word(Word* square, int lane, int vector, int i) const {
    return square[4 * warp_size * vector + (team_ > 1 ? warp_size * i + lane : 4 * lane + i)];
  }

  void put(double weight, Word* square, int lane, int half, int slot) const {
    std::memcpy(&word(square, lane, 2 * half + slot / 2, 2 * (slot % 2)), &weight, sizeof weight);
  }

  void put(float weight, Word* square, int lane, int half, int slot) const {
    if (precision_ == Precision::float32) {
      const float high = high_part(weight);
      word(square, lane, 2 * half, slot) = bits_of(high);
      word(square, lane, 2 * half + 1, slot) = bits_of(tf32(weight - high + lift(weight)));
    } else if (precision_ == Precision::tf32) {
      word(square, lane, half, slot) = bits_of(tf32(weight));
    } else {
      word(square, lane, 0, 2 * half + slot / 2) |= half_bits(weight) << 16 * (slot % 2);
    }
  }

  Precision precision_;
  int team_;
  const Scalar* parameters_;
  std::vector<Word>& words_;
};

/// For a block whose shape has this `team`. Doubles take only the precision float64.
template <class Layers, class Scalar>
std::vector<std::uint32_t> pack_layers(Precision precision, int team, const Layers& layers,
                                       const Scalar* parameters) {
  std::vector<std::uint32_t> words;
  LayerPacker<Scalar> packer(precision, team, parameters, words);
  for (const Layer& layer : layers) packer.add(layer);
  return words;
}

}  // namespace tenon::embed
