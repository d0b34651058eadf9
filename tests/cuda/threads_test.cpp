// Several threads on one GPU: each has a stream of its own, and gets only its own errors.
#include <gmock/gmock.h>

#include <functional>
#include <thread>

#include "backends/cuda/runtime/gpu.hpp"
#include "cuda/gpu_test.hpp"

namespace tenon::testing {
namespace {

using Inputs = std::array<ConstTensorView, 2>;

// NOLINTNEXTLINE(performance-no-int-to-ptr): this is cudaStreamPerThread.
const auto per_thread = reinterpret_cast<cuda::StreamHandle>(2);

/// y = the running totals of x[indices], twice over.
class GpuThreads : public GpuTest {
 protected:
  static Engine load() {
    return Engine(TENON_SOURCE_DIR "/tests/data/gather/model.onnx", {.device = "cuda"});
  }

  /// So long that the GPU is still at work when a run returns.
  static int64_t length() { return is_stand_in() ? 64 : 1 << 20; }

  template <class T>
  static Tensor filled(T value, int64_t count) {
    const std::vector<T> values(count, value);
    return Tensor::copy_of({values.data(), {count}});
  }

  static Tensor on_device(const Engine& engine, const Tensor& tensor) {
    return engine.copy_to(Location::device, tensor);
  }

  static void in_another_thread(const std::function<void()>& work) { std::jthread{work}.join(); }
};

TEST_F(GpuThreads, DoNotShareMemoryBetweenTheirOwnStreams) {
  cuda::Gpu& gpu = cuda::Gpu::get(0);
  const void* own = gpu.allocate_in(per_thread, 12345).get();
  in_another_thread([&] { EXPECT_NE(gpu.allocate_in(per_thread, 12345).get(), own); });
  EXPECT_EQ(gpu.allocate_in(per_thread, 12345).get(), own);
}

TEST_F(GpuThreads, HandAContextOnInOrder) {
  const Engine engine = load();
  Context context = engine.context();
  const Tensor indices = on_device(engine, filled<int64_t>(0, length()));
  const Tensor one = on_device(engine, filled<int64_t>(1, 1));
  for (int round = 0; round < 20; ++round) {
    const Tensor first = on_device(engine, filled<int64_t>(-1, length()));
    const Tensor second = on_device(engine, filled<int64_t>(-1, length()));
    context.run(Inputs{one, indices}, std::array{first.view()}, Stream(per_thread));
    in_another_thread([&] {
      context.run(Inputs{first, indices}, std::array{second.view()}, Stream(per_thread));
      const Tensor result = engine.copy_to(Location::host, second, Stream(per_thread));
      EXPECT_EQ(result.values<int64_t>().back(), length() * (length() + 1) / 2);
    });
  }
}

TEST_F(GpuThreads, RunAtOnceInTheirOwnStreams) {
  const Engine engine = load();
  const Tensor indices = on_device(engine, filled<int64_t>(0, length()));
  std::vector<std::jthread> threads;
  for (const int64_t value : {1, 2, 3, 4}) {
    threads.emplace_back([&, value] {
      const Tensor x = on_device(engine, filled(value, 1));
      for (int round = 0; round < 20; ++round) {
        engine.run(Inputs{x, indices}, Stream(per_thread));
        const Tensor y = engine.run(Inputs{x, indices}, Stream(per_thread))[0];
        const Tensor result = engine.copy_to(Location::host, y, Stream(per_thread));
        EXPECT_EQ(result.values<int64_t>().back(), value * length() * (length() + 1) / 2);
      }
    });
  }
}

}  // namespace
}  // namespace tenon::testing
