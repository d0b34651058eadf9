#include "decode.hpp"

#include <cmath>

namespace detect {
namespace {

using tenon::Tensor;
using Outputs = std::span<const Tensor>;

constexpr std::array strides{8, 16, 32};
constexpr int default_side = 640;

struct Size {
  int width;
  int height;

  int cells() const {
    int count = 0;
    for (const int stride : strides) count += (width / stride) * (height / stride);
    return count;
  }
};

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// The numbers that a model gives for one candidate box, `stride` apart.
struct Candidate {
  const float* first;
  std::int64_t stride;

  float operator[](int i) const { return first[i * stride]; }
  int best(int start, int count) const {
    int label = 0;
    for (int i = 1; i < count; ++i) label = (*this)[start + i] > (*this)[start + label] ? i : label;
    return label;
  }
};

Box centred_at(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

/// [1, 5 anchors * (x, y, width, height, objectness, classes...), rows, columns], all as logits.
Detections decode_yolov2(Outputs outputs, Size /*size*/) {
  // The Pascal VOC model's anchors, in cells.
  constexpr float anchors[5][2] = {
      {1.08F, 1.19F}, {3.42F, 4.41F}, {6.63F, 11.38F}, {9.42F, 5.11F}, {16.62F, 10.52F}};
  constexpr float cell_side = 32;
  const tenon::Dims& shape = outputs[0].shape();
  const std::int64_t cells = shape[2] * shape[3];
  Detections found{"yolov2", static_cast<int>(shape[1] / 5 - 5)};
  for (int anchor = 0; anchor < 5; ++anchor) {
    for (std::int64_t cell = 0; cell < cells; ++cell) {
      const Candidate raw{&outputs[0].values<float>()[anchor * (shape[1] / 5) * cells + cell],
                          cells};
      const int label = raw.best(5, found.classes);
      float odds = 0;  // The softmax of the best class is 1 / odds.
      for (int i = 0; i < found.classes; ++i) odds += std::exp(raw[5 + i] - raw[5 + label]);
      const auto [row, column] = std::div(cell, shape[3]);
      const Box box =
          centred_at((column + sigmoid(raw[0])) * cell_side, (row + sigmoid(raw[1])) * cell_side,
                     anchors[anchor][0] * std::exp(raw[2]) * cell_side,
                     anchors[anchor][1] * std::exp(raw[3]) * cell_side);
      found.objects.push_back({box, label, sigmoid(raw[4]) / odds});
    }
  }
  return found;
}

/// [1, cells, (x, y, log width, log height, objectness, classes...)], in cells of each stride.
Detections decode_yolox(Outputs outputs, Size size) {
  Detections found{"yolox", static_cast<int>(outputs[0].shape()[2] - 5)};
  Candidate raw{outputs[0].values<float>().data(), 1};
  for (const int stride : strides) {
    for (int row = 0; row < size.height / stride; ++row) {
      for (int column = 0; column < size.width / stride; ++column, raw.first += 5 + found.classes) {
        const int label = raw.best(5, found.classes);
        const Box box = centred_at((column + raw[0]) * stride, (row + raw[1]) * stride,
                                   std::exp(raw[2]) * stride, std::exp(raw[3]) * stride);
        found.objects.push_back({box, label, raw[4] * raw[5 + label]});
      }
    }
  }
  return found;
}

/// [1, (x, y, width, height, classes..., mask coefficients...), cells], in pixels.
Detections decode_yolov8(Outputs outputs, Size size) {
  const int masks = outputs.size() > 1 ? static_cast<int>(outputs[1].shape()[1]) : 0;
  Detections found{masks > 0 ? "yolov8-seg" : "yolov8",
                   static_cast<int>(outputs[0].shape()[1] - 4 - masks), masks > 0};
  for (int cell = 0; cell < size.cells(); ++cell) {
    const Candidate raw{&outputs[0].values<float>()[cell], size.cells()};
    const int label = raw.best(4, found.classes);
    Object object{centred_at(raw[0], raw[1], raw[2], raw[3]), label, raw[4 + label]};
    for (int i = 0; i < masks; ++i) object.coefficients.push_back(raw[4 + found.classes + i]);
    found.objects.push_back(std::move(object));
  }
  return found;
}

struct Family {
  PixelFormat format;
  Detections (*decode)(Outputs, Size);
};

Family family_of(Outputs outputs, Size size) {
  const tenon::Dims shape = outputs.empty() ? tenon::Dims() : outputs[0].shape();
  const bool has_masks =
      outputs.size() == 2 && outputs[1].shape().size() == 4 && outputs[1].size() > 0;
  if (!shape.empty() && shape[0] == 1 && (outputs.size() == 1 || has_masks)) {
    if (shape.size() == 3 && shape[2] == size.cells() &&
        shape[1] > 4 + (has_masks ? outputs[1].shape()[1] : 0)) {
      return {{.white = 1}, decode_yolov8};
    }
    if (shape.size() == 3 && shape[1] == size.cells() && shape[2] > 5 && !has_masks) {
      return {{.blue_first = true, .centred = false}, decode_yolox};
    }
    if (shape.size() == 4 && shape[1] % 5 == 0 && shape[1] > 25 && shape[2] == size.height / 32 &&
        !has_masks) {
      return {{}, decode_yolov2};
    }
  }
  throw std::runtime_error("the model's output " + to_string(shape) +
                           " is not that of tiny-YOLOv2, YOLOX or YOLOv8");
}

Size input_size(const tenon::Engine& engine) {
  const auto& inputs = engine.inputs();
  if (inputs.size() != 1 || !inputs[0].shape || inputs[0].shape->size() != 4) {
    throw std::runtime_error("the model must take one image, as float32[1, 3, height, width]");
  }
  const auto side = [&](int axis) { return (*inputs[0].shape)[axis].size.value_or(default_side); };
  return {static_cast<int>(side(3)), static_cast<int>(side(2))};
}

float intersection_over_union(const Box& a, const Box& b) {
  const Box both{std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                 std::min(a.bottom, b.bottom)};
  return both.area() / (a.area() + b.area() - both.area());
}

/// Non-maximum suppression, within each class.
std::vector<Object> suppress(std::vector<Object> objects, const Thresholds& thresholds) {
  std::erase_if(objects, [&](const Object& object) { return !(object.score >= thresholds.score); });
  std::stable_sort(objects.begin(), objects.end(),
                   [](const Object& a, const Object& b) { return a.score > b.score; });
  std::vector<Object> kept;
  for (Object& object : objects) {
    const auto hides = [&](const Object& better) {
      return better.label == object.label &&
             intersection_over_union(better.box, object.box) > thresholds.overlap;
    };
    if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(std::move(object));
  }
  return kept;
}

Box in_image(const Box& box, const Letterbox& fit, const Image& image) {
  const auto x = [&](float input) {
    return std::clamp<float>((input - fit.left) / fit.scale, 0, image.width);
  };
  const auto y = [&](float input) {
    return std::clamp<float>((input - fit.top) / fit.scale, 0, image.height);
  };
  return {x(box.left), y(box.top), x(box.right), y(box.bottom)};
}

/// The pixels of the box where the sum of coefficient * prototype is positive.
void fill_mask(Object& object, const Tensor& prototypes, const Letterbox& fit) {
  const auto rows = static_cast<int>(prototypes.shape()[2]);
  const auto columns = static_cast<int>(prototypes.shape()[3]);
  std::vector<float> logits(std::size_t{1} * rows * columns);
  const float* next = prototypes.values<float>().data();
  for (const float coefficient : object.coefficients) {
    for (float& logit : logits) logit += coefficient * *next++;
  }
  const auto logit = [&](int column, int row) { return logits[row * columns + column]; };
  const float shrink = 1.0F * columns / fit.input.shape()[3];
  for (int y = std::lround(object.box.top); y < std::lround(object.box.bottom); ++y) {
    for (int x = std::lround(object.box.left); x < std::lround(object.box.right); ++x) {
      const float column = ((x + 0.5F) * fit.scale + fit.left) * shrink;
      const float row = ((y + 0.5F) * fit.scale + fit.top) * shrink;
      if (interpolate(column, row, columns, rows, logit) > 0) object.mask.push_back({x, y});
    }
  }
}

}  // namespace

Detections find_objects(const tenon::Engine& engine, const Image& image,
                        const Thresholds& thresholds) {
  const Size size = input_size(engine);
  const auto run = [&](const Letterbox& fit) {
    return engine.run(std::array<tenon::ConstTensorView, 1>{fit.input});
  };
  // Declared shapes may be missing, so a first run finds the family, and with it the pixel format.
  const Family family = family_of(run(letterbox(image, size.width, size.height, {})), size);
  const Letterbox fit = letterbox(image, size.width, size.height, family.format);
  const std::vector<Tensor> outputs = run(fit);

  Detections found = family.decode(outputs, size);
  found.objects = suppress(std::move(found.objects), thresholds);
  for (Object& object : found.objects) object.box = in_image(object.box, fit, image);
  std::erase_if(found.objects, [](const Object& object) { return !(object.box.area() > 0); });
  for (Object& object : found.objects) {
    if (found.has_masks) fill_mask(object, outputs[1], fit);
  }
  return found;
}

}  // namespace detect
