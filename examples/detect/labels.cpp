#include "labels.hpp"

#include <fstream>
#include <sstream>

namespace detect {
namespace {

constexpr const char* coco =
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,"
    "backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,"
    "baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,"
    "bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,"
    "oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";

constexpr const char* pascal_voc =
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,"
    "person,pottedplant,sheep,sofa,train,tvmonitor";

std::vector<std::string> split(std::istream&& text, char separator) {
  std::vector<std::string> names;
  for (std::string name; std::getline(text, name, separator);) {
    if (names.empty() && name.starts_with("\xEF\xBB\xBF")) name.erase(0, 3);  // A byte-order mark.
    if (name.ends_with('\r')) name.pop_back();
    if (!name.empty()) names.push_back(name);
  }
  return names;
}

}  // namespace

std::vector<std::string> class_names(int classes, const std::string& path) {
  if (!path.empty()) {
    std::ifstream file(path);
    if (!file) throw std::runtime_error(path + ": cannot open the file");
    std::vector<std::string> names = split(std::move(file), '\n');
    if (std::ssize(names) == classes) return names;
    throw std::runtime_error(path + ": it has " + std::to_string(names.size()) +
                             " names, but the model has " + std::to_string(classes) + " classes");
  }
  if (classes == 80 || classes == 20)
    return split(std::istringstream(classes == 80 ? coco : pascal_voc), ',');
  std::vector<std::string> numbers;
  for (int i = 0; i < classes; ++i) numbers.push_back(std::to_string(i));
  return numbers;
}

}  // namespace detect
