#include "image.hpp"

#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_BMP
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_PNM
#include <stb/stb_image.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

namespace detect {
namespace {

namespace fs = std::filesystem;

constexpr float padding_grey = 114;

std::string encoded(const Image& image, const fs::path& path) {
  std::string bytes;
  const auto append = [](void* target, void* data, int size) {
    static_cast<std::string*>(target)->append(static_cast<char*>(data), size);
  };
  const void* pixels = image.pixels.data();
  if (path.extension() == ".png") {
    stbi_write_png_to_func(append, &bytes, image.width, image.height, 3, pixels, 0);
  } else if (path.extension() == ".jpg" || path.extension() == ".jpeg") {
    stbi_write_jpg_to_func(append, &bytes, image.width, image.height, 3, pixels, 90);
  } else if (path.extension() == ".bmp") {
    stbi_write_bmp_to_func(append, &bytes, image.width, image.height, 3, pixels);
  } else {
    throw std::runtime_error(path.string() + ": the name must end in .png, .jpg or .bmp");
  }
  return bytes;
}

}  // namespace

Image read_image(const std::string& path) {
  Image image;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load(path.c_str(), &image.width, &image.height, nullptr, 3), stbi_image_free);
  if (!pixels) throw std::runtime_error(path + ": cannot read the image: " + stbi_failure_reason());
  if (image.width < 1 || image.height < 1) throw std::runtime_error(path + ": the image is empty");
  image.pixels.resize(std::size_t{1} * image.width * image.height);
  std::memcpy(image.pixels.data(), pixels.get(), image.pixels.size() * sizeof(Colour));
  return image;
}

void write_image(const std::string& path, const Image& image) {
  const std::string bytes = encoded(image, path);
  fs::create_directories(fs::absolute(path).parent_path());
  const std::string draft = path + ".partial";
  std::ofstream file(draft, std::ios::binary);
  file << bytes;
  file.close();
  std::error_code error;
  if (file) fs::rename(draft, path, error);
  if (!file || error) {
    fs::remove(draft, error);
    throw std::runtime_error(path + ": cannot write the file");
  }
}

Letterbox letterbox(const Image& image, int width, int height, const PixelFormat& format) {
  Letterbox box{tenon::Tensor(tenon::ElementType::float32, {1, 3, height, width})};
  box.scale = std::min(1.0F * width / image.width, 1.0F * height / image.height);
  if (format.centred) {
    box.left = std::floor((width - std::round(box.scale * image.width)) / 2);
    box.top = std::floor((height - std::round(box.scale * image.height)) / 2);
  }
  float* next = box.input.values<float>().data();
  for (int plane = 0; plane < 3; ++plane) {
    const int channel = format.blue_first ? 2 - plane : plane;
    const auto pixel = [&](int x, int y) { return image.at(x, y)[channel]; };
    for (int row = 0; row < height; ++row) {
      for (int column = 0; column < width; ++column) {
        const float x = (column + 0.5F - box.left) / box.scale;
        const float y = (row + 0.5F - box.top) / box.scale;
        const bool inside = x >= 0 && y >= 0 && x < image.width && y < image.height;
        const float value =
            inside ? interpolate(x, y, image.width, image.height, pixel) : padding_grey;
        *next++ = value * (format.white / 255);
      }
    }
  }
  return box;
}

}  // namespace detect
