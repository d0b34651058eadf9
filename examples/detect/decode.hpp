// From a detector's raw outputs to objects in the image.
#pragma once

#include <span>
#include <tenon/tenon.hpp>

#include "image.hpp"

namespace detect {

struct Box {
  float left = 0, top = 0, right = 0, bottom = 0;

  float area() const { return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F); }
};

struct Object {
  Box box;
  int label = 0;
  float score = 0;
  std::vector<float> coefficients;       ///< Of the mask prototypes, for a segmenting model.
  std::vector<std::array<int, 2>> mask;  ///< The (x, y) of the pixels that it covers.
};

struct Detections {
  std::string family;
  int classes = 0;
  bool has_masks = false;
  std::vector<Object> objects;  ///< Best first.
};

struct Thresholds {
  float score = 0.3F;
  float overlap = 0.45F;  ///< Of two boxes with a greater intersection over union, one is dropped.
};

/// Letterbox, run, decode and suppress. The outputs' shapes tell which kind of model it is:
/// tiny-YOLOv2, YOLOX, YOLOv8 or YOLOv8-seg.
Detections find_objects(const tenon::Engine& engine, const Image& image,
                        const Thresholds& thresholds);

}  // namespace detect
