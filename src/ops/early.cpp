// Experimental operators of the first opsets. The standard dropped them, but converters from Core
// ML and Caffe wrote them, and ONNX Runtime still runs them.
#include "ops/scores.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Results affine(Node& node) {
  return node.attribute("alpha", 1.0F) * node.input(0) + node.attribute("beta", 0.0F);
}
Results scale_operator(Node& node) { return node.attribute("scale", 1.0F) * node.input(0); }

template <Function function>
Results between_scales(Node& node) {
  return node.attribute<float>("alpha") *
         call(function, {node.attribute<float>("beta") * node.input(0)});
}

Results image_scaler(Node& node) {
  const Value y = node.attribute("scale", 1.0F) * node.input(0);
  if (!node.has_attribute("bias")) return y;
  return y + along_axis(with_shape(table_of(node, numbers_of(node, "bias"), y.type()), {y.size(1)}),
                        1, y.rank());
}

Results crop(Node& node) {
  Value x = node.input(0);
  const auto border = node.attribute<std::vector<int64_t>>("border");
  const auto sizes = node.attribute<std::vector<int64_t>>("scale", {});
  if (x.rank() != 4 || border.size() != 4 || (!sizes.empty() && sizes.size() != 2))
    fail_invalid("it needs an input of 4 axes, a border of 4 values, and a scale of 2 or none");
  // The border is left, top, right, bottom.
  for (const int i : {0, 1}) {
    const Size start = border[1 - i];
    x = slice(x, 2 + i, start, sizes.empty() ? x.size(2 + i) - start - border[3 - i] : sizes[i]);
  }
  return x;
}

}  // namespace

Operators early_operators() {
  constexpr const char* early = "An early experiment of the standard domain";
  return {
      {"Affine", 1, affine, early},
      {"Crop", 1, crop, early},
      {"ImageScaler", 1, image_scaler, early},
      {"ParametricSoftplus", 1, between_scales<Function::softplus>, early},
      {"Scale", 1, scale_operator, early},
      {"ScaledTanh", 1, between_scales<Function::tanh>, early},
  };
}

}  // namespace tenon::ops
