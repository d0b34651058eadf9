// The wet-bulb temperature of two air samples. Run it from the repository's root.
#include <array>
#include <cstdio>
#include <tenon/tenon.hpp>

int main() try {
  const tenon::Engine engine("examples/surrogate/model.onnx");
  // Temperature (°C), pressure (hPa) and relative humidity.
  const float air[2][3] = {{20, 1013, 0.5F}, {35, 900, 0.2F}};
  float wet_bulb[2];

  tenon::Context context = engine.context();  // One for each thread; a warm one allocates nothing.
  const std::array inputs{tenon::ConstTensorView(&air[0][0], {2, 3})};
  const std::array outputs{tenon::TensorView(wet_bulb, {2, 1})};
  context.run(inputs, outputs);
  std::printf("%.1f %.1f\n", wet_bulb[0], wet_bulb[1]);
} catch (const tenon::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
