#include "draw.hpp"

#include <stb/stb_easy_font.h>

#include <cmath>

namespace detect {
namespace {

/// Dark enough for white text.
constexpr std::array<Colour, 6> palette{
    {{200, 30, 45}, {0, 110, 200}, {0, 135, 70}, {145, 50, 180}, {195, 100, 0}, {0, 130, 140}}};
constexpr Colour white{255, 255, 255};

Colour colour_of(const Object& object) { return palette[object.label % palette.size()]; }

void fill(Image& image, const Box& box, Colour colour) {
  const auto pixel = [](float position, long limit) {
    return std::clamp(std::lround(position), 0L, limit);
  };
  for (int y = pixel(box.top, image.height); y < pixel(box.bottom, image.height); ++y) {
    for (int x = pixel(box.left, image.width); x < pixel(box.right, image.width); ++x)
      image.at(x, y) = colour;
  }
}

void outline(Image& image, const Box& box, float thickness, Colour colour) {
  fill(image, {box.left, box.top, box.right, box.top + thickness}, colour);
  fill(image, {box.left, box.bottom - thickness, box.right, box.bottom}, colour);
  fill(image, {box.left, box.top, box.left + thickness, box.bottom}, colour);
  fill(image, {box.right - thickness, box.top, box.right, box.bottom}, colour);
}

/// Above the box if there is room, else inside it.
void caption(Image& image, const Box& box, std::string text, float scale, Colour colour) {
  // The font has printable ASCII alone.
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  const float height = 12 * scale;
  const float width = (stb_easy_font_width(text.data()) + 4) * scale;
  const float left = std::max(0.0F, std::min(box.left, image.width - width));
  const float top = box.top >= height ? box.top - height : box.top;
  fill(image, {left, top, left + width, top + height}, colour);

  struct Vertex {
    float x, y, z, colour;
  };
  std::vector<std::array<Vertex, 4>> strokes(16 * text.size());
  strokes.resize(stb_easy_font_print(2, 2, text.data(), nullptr, strokes.data(),
                                     strokes.size() * sizeof strokes[0]));
  for (const auto& corners : strokes) {
    fill(image,
         {left + scale * corners[0].x, top + scale * corners[0].y, left + scale * corners[2].x,
          top + scale * corners[2].y},
         white);
  }
}

}  // namespace

void draw(Image& image, const std::vector<Object>& objects, const std::vector<std::string>& names) {
  for (const Object& object : objects) {
    for (const auto [x, y] : object.mask) {
      for (int c = 0; c < 3; ++c)
        image.at(x, y)[c] = (image.at(x, y)[c] + colour_of(object)[c]) / 2;
    }
  }
  const float scale = std::ceil(std::max(image.width, image.height) / 500.0F);
  for (const Object& object : objects) outline(image, object.box, scale + 1, colour_of(object));
  // The best objects come first, and their captions should be on top.
  for (auto next = objects.rbegin(); next != objects.rend(); ++next) {
    const Object& object = *next;
    const std::string percent = std::to_string(std::lround(100 * object.score));
    caption(image, object.box, names[object.label] + " " + percent + "%", scale, colour_of(object));
  }
}

}  // namespace detect
