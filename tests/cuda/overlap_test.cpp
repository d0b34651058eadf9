// Outputs that overlap inputs, with tensors on a GPU.
#include <gmock/gmock.h>

#include "cuda/gpu_test.hpp"
#include "tensor/scalar.hpp"
#include "tensor/strided.hpp"

namespace tenon::testing {
namespace {

class GpuOverlap : public GpuTest {};

TEST_F(GpuOverlap, ReadsTheInputsAsTheyWereBeforeTheRun) {
  const Engine engine(TENON_SOURCE_DIR "/tests/data/mlp/model.onnx", {.device = "cuda"});
  constexpr int64_t samples = 700;
  const Tensor records(ElementType::float32, {2 * samples, 5});
  for (int64_t i = 0; i < records.size(); ++i)
    records.values<float>()[i] = static_cast<float>(i % 97) / 50 - 1;
  // Each sample's result lands on a sample that another block reads.
  const auto x_in = [&](const Tensor& all) {
    return narrowed(narrowed(all.view(), 0, 0, samples), 1, 0, 4);
  };
  const auto y_in = [&](const Tensor& all) {
    return narrowed(narrowed(all.view(), 0, samples / 2, samples), 1, 1, 3);
  };
  const Tensor expected = engine.run(std::array<ConstTensorView, 1>{x_in(records)})[0];

  Context context = engine.context();
  for (int repeat = 0; repeat < 3; ++repeat) {
    const Tensor resident = engine.copy_to(Location::device, records);
    context.run(std::array<ConstTensorView, 1>{x_in(resident)}, std::array{y_in(resident)});
    EXPECT_EQ(to_doubles(engine.copy_to(Location::host, y_in(resident))), to_doubles(expected));
  }
}

}  // namespace
}  // namespace tenon::testing
