// The names of a detector's classes.
#pragma once

#include <string>
#include <vector>

namespace detect {

/// The lines of the file at `path`. Without a path: COCO's names for 80 classes, Pascal VOC's for
/// 20, and otherwise numbers.
std::vector<std::string> class_names(int classes, const std::string& path);

}  // namespace detect
