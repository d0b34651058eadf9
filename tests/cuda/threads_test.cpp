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

const auto reports_the_index =
    ::testing::ThrowsMessage<Error>(::testing::HasSubstr("index 7 is out of range"));

TEST_F(GpuThreads, GetOnlyTheirOwnErrors) {
  const Engine engine = load();
  const Tensor x = on_device(engine, filled<int64_t>(1, 1));
  const Tensor good = on_device(engine, filled<int64_t>(0, 3));
  const Tensor bad = on_device(engine, filled<int64_t>(7, 3));
  const auto work_in_peace = [&] {
    EXPECT_NO_THROW(engine.copy_to(Location::host, engine.run(Inputs{x, good})[0]));
    EXPECT_NO_THROW(engine.run(Inputs{filled<int64_t>(1, 1), filled<int64_t>(0, 3)}));
    EXPECT_NO_THROW(engine.synchronize());
  };
  const std::function<void()> ways_to_learn[] = {[&] { engine.synchronize(); },
                                                 [&] {
                                                   engine.run(Inputs{x, good});
                                                 }};
  for (const auto& learn : ways_to_learn) {
    engine.run(Inputs{x, bad});
    in_another_thread(work_in_peace);
    EXPECT_THAT(learn, reports_the_index);
    work_in_peace();
  }
  in_another_thread([&] { engine.run(Inputs{x, bad}); });
  work_in_peace();
}

TEST_F(GpuThreads, GetTheErrorsOfAContextThatTheyTakeOver) {
  const Engine engine = load();
  const Tensor x = on_device(engine, filled<int64_t>(1, 1));
  const Tensor bad = on_device(engine, filled<int64_t>(7, 3));
  Context context = engine.context();
  context.run(Inputs{x, bad}, Stream(per_thread));
  in_another_thread([&] { EXPECT_THAT([&] { context.synchronize(); }, reports_the_index); });
}

TEST_F(GpuThreads, GetEachOfTheirErrorsWhileOthersRun) {
  const Engine engine = load();
  const Tensor x = on_device(engine, filled<int64_t>(1, 1));
  std::vector<std::jthread> threads;
  for (const int64_t index : {0, 7, 0, 7}) {
    threads.emplace_back([&, index] {
      const Tensor indices = on_device(engine, filled(index, 3));
      const auto run = [&] {
        engine.run(Inputs{x, indices}, Stream(per_thread));
        engine.synchronize();
      };
      for (int round = 0; round < 50; ++round) {
        if (index == 0) {
          EXPECT_NO_THROW(run());
        } else {
          EXPECT_THAT(run, reports_the_index);
        }
      }
    });
  }
}

}  // namespace
}  // namespace tenon::testing
