// RGB images: reading, writing, and fitting one into a network's input.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <tenon/tensor.hpp>
#include <vector>

namespace detect {

using Colour = std::array<std::uint8_t, 3>;

struct Image {
  int width = 0;
  int height = 0;
  std::vector<Colour> pixels;

  Colour& at(int x, int y) { return pixels[std::size_t{1} * y * width + x]; }
  const Colour& at(int x, int y) const { return pixels[std::size_t{1} * y * width + x]; }
};

Image read_image(const std::string& path);
/// The extension gives the format: .png, .jpg or .bmp.
void write_image(const std::string& path, const Image& image);

/// How a network wants its pixels.
struct PixelFormat {
  bool blue_first = false;
  float white = 255;
  bool centred = true;  ///< Otherwise the padding is all below or to the right.
};

/// An image scaled to fit, on grey: input = scale * image + offset.
struct Letterbox {
  tenon::Tensor input;  ///< float32[1, 3, height, width]
  float scale = 1;
  float left = 0;
  float top = 0;
};

Letterbox letterbox(const Image& image, int width, int height, const PixelFormat& format);

/// Bilinear interpolation of `value(column, row)`, where cell (0, 0) covers [0, 1) by [0, 1).
template <class Value>
float interpolate(float x, float y, int width, int height, Value value) {
  x = std::clamp(x - 0.5F, 0.0F, static_cast<float>(width - 1));
  y = std::clamp(y - 0.5F, 0.0F, static_cast<float>(height - 1));
  const auto mix = [](float a, float b, float share) { return a + (b - a) * share; };
  const int left = static_cast<int>(x);
  const int top = static_cast<int>(y);
  const int right = std::min(left + 1, width - 1);
  const int bottom = std::min(top + 1, height - 1);
  return mix(mix(value(left, top), value(right, top), x - left),
             mix(value(left, bottom), value(right, bottom), x - left), y - top);
}

}  // namespace detect
