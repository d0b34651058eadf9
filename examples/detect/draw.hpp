// Draws detections on an image.
#pragma once

#include "decode.hpp"

namespace detect {

/// Masks, boxes and captions, in one colour a class.
void draw(Image& image, const std::vector<Object>& objects, const std::vector<std::string>& names);

}  // namespace detect
