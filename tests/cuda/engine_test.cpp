// The C++ interface on a GPU: where data is, what is waited for, and what a run leaves behind.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <thread>

#include "backends/cuda/runtime/gpu.hpp"
#include "cuda/gpu_test.hpp"
#include "formats/tensor_file.hpp"
#include "graph_harness.hpp"
#include "tensor/strided.hpp"

namespace tenon::testing {
namespace {

class GpuEngine : public GpuTest {
 protected:
  Engine load() const { return Engine(folder + "model.onnx", {.device = "cuda", .threads = 2}); }

  /// The five samples, many times over.
  static Tensor repeated(const Tensor& five, int64_t times) {
    const int64_t width = five.shape()[1];
    const Tensor copy =
        Tensor::copy_of({five.data(), five.type(), {times, 5, width}, {0, width, 1}});
    return Tensor::copy_of({copy.data(), five.type(), {times * 5, width}});
  }

  const std::string folder = TENON_SOURCE_DIR "/tests/data/mlp/";
  const Tensor x = formats::read_tensor(folder + "test_data_set_0/input_0.pb").tensor;
  const Tensor y = formats::read_tensor(folder + "test_data_set_0/output_0.pb").tensor;
};

using Inputs = std::array<ConstTensorView, 1>;
using Outputs = std::array<TensorView, 1>;

size_t free_device_memory() {
  const cuda::Gpu::Scope scope(cuda::Gpu::get(0));
  size_t free = 0;
  size_t total = 0;
  cuda::driver().memory_info(&free, &total);
  return free;
}

/// How often the stand-in's function has been called.
long calls_of(const char* name) {
  void* library = dlopen(std::getenv("TENON_CUDA_DRIVER"), RTLD_NOW);
  return reinterpret_cast<long (*)(const char*)>(dlsym(library, "stand_in_calls"))(name);
}

/// A few steps that cannot be fused, over x[n, 40] and indices[n].
Values several_steps(Harness& h, int64_t samples, int64_t index_limit = 9) {
  const Size n = h.symbol(samples);
  const Value x = h.input({n, 40});
  const Value rows = gather(h.weights({9, 40}), h.indices({n}, index_limit), 0);
  return {softmax(prefix_scan(Reduction::sum, x * rows, 1), 1), transpose(x)};
}

TEST_F(GpuEngine, GivesOutputsWhereItsInputsAre) {
  const Engine engine = load();
  EXPECT_TRUE(engine.device().starts_with("cuda ("));
  EXPECT_TRUE(agree(engine.run(Inputs{x}), {y}, 1e-6));
  const Tensor resident = engine.copy_to(Location::device, x);
  const Tensor result = engine.run(Inputs{resident})[0];
  ASSERT_EQ(result.location(), Location::device);
  EXPECT_THROW(result.values<float>(), Error);
  EXPECT_TRUE(agree({engine.copy_to(Location::host, result)}, {y}, 1e-6));
}

TEST_F(GpuEngine, TakesStridedTensorsOnEitherSideInTheCallersStream) {
  const Engine engine = load();
  const auto stream = cuda::Gpu::get(0).make_stream();
  const Tensor turned = Tensor::copy_of({x.data(), x.type(), {4, 5}, {1, 4}});
  for (const Location from : {Location::host, Location::device}) {
    for (const Location to : {Location::host, Location::device}) {
      const Tensor source = engine.copy_to(from, turned);
      const Tensor target = engine.copy_to(to, Tensor(y.type(), {5, 7}));
      const TensorView output = TensorView(target.data(), y.type(), {5, 3}, {7, 2}).at(to);
      engine.run(Inputs{ConstTensorView(source.data(), x.type(), {5, 4}, {1, 5}).at(from)},
                 Outputs{output}, Stream(stream.get()));
      EXPECT_TRUE(agree({engine.copy_to(Location::host, output, Stream(stream.get()))}, {y}, 1e-6));
    }
  }
}

TEST_F(GpuEngine, GivesAnEmptyResultForAnEmptyBatch) {
  EXPECT_EQ(load().run(Inputs{Tensor(x.type(), {0, 4})})[0].shape(), Dims({0, 3}));
}

TEST_F(GpuEngine, RefusesAPointerThatIsNotWhereItIsSaidToBe) {
  const Inputs inputs{x.view().at(Location::device)};
  EXPECT_THAT([&] { load().run(inputs); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("does not know its address")));
  EXPECT_THAT([&] { Engine(folder + "model.onnx").run(inputs); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("is on a GPU")));
}

TEST_F(GpuEngine, StreamsALargeHostBatchThroughLittleDeviceMemory) {
  const int64_t times = is_stand_in() ? 260'001 : 2'000'001;
  const Engine engine = load();
  const Tensor five = engine.run(Inputs{x})[0];
  const size_t before = free_device_memory();
  const Tensor result = engine.run(Inputs{repeated(x, times)})[0];
  EXPECT_LT(before - free_device_memory(), size_t{48} << 20U);
  const Tensor expected = repeated(five, times);
  EXPECT_TRUE(std::ranges::equal(result.values<float>(), expected.values<float>()));
}

TEST_F(GpuEngine, DoesNotGrowDeviceMemoryOverManyRuns) {
  const Engine engine = load();
  const Tensor resident = engine.copy_to(Location::device, x);
  const auto run = [&](int count) {
    for (int i = 0; i < count; ++i) {
      engine.run(Inputs{narrowed(x.view(), 0, 0, 1 + i % 5)});
      engine.run(Inputs{resident});
    }
    engine.synchronize();
  };
  run(10);
  const size_t before = free_device_memory();
  run(is_stand_in() ? 500 : 10'000);
  EXPECT_EQ(free_device_memory(), before);
}

TEST_F(GpuEngine, ServesSeveralThreadsAtOnce) {
  const Engine engine = load();
  std::vector<std::jthread> threads;
  for (const int64_t times : {1, 2, 30, 77}) {
    threads.emplace_back([&, times] {
      for (int run = 0; run < 20; ++run)
        EXPECT_TRUE(agree(engine.run(Inputs{repeated(x, times)}), {repeated(y, times)}, 1e-6));
    });
  }
}

TEST_F(GpuEngine, SaysWhenDeviceMemoryIsExhausted) {
  EXPECT_THAT(
      [&] { cuda::Gpu::get(0).allocate(size_t{1} << 42U); },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr("CUDA device 0 is out of memory")));
  EXPECT_TRUE(agree(load().run(Inputs{x}), {y}, 1e-6));
}

TEST_F(GpuEngine, RefusesAnIndexOutOfRangeAndThenGoesOn) {
  const auto backend = backends::make_backend({.device = "cuda"});
  const auto queue = backend->make_queue();
  Harness bad;
  const plan::Plan failing = bad.plan(several_steps(bad, 50, 30), *backend);
  EXPECT_THAT([&] { bad.run(failing, 1, queue.get()); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("for an axis of size 9")));
  Harness good;
  const Values outputs = several_steps(good, 50);
  EXPECT_TRUE(agree(good.run(good.plan(outputs, *backend), 1, queue.get()),
                    good.interpreted(outputs), 1e-5));
}

TEST_F(GpuEngine, RepeatsARunAsOneGraphWithOneWait) {
  const auto backend = backends::make_backend({.device = "cuda"});
  const auto queue = backend->make_queue();
  Harness h;
  const Values outputs = several_steps(h, 50);
  const plan::Plan plan = h.plan(outputs, *backend);
  const std::vector<Tensor> results{Tensor(x.type(), {50, 40}), Tensor(x.type(), {40, 50})};
  Workers workers(1);
  plan::Resources resources{workers, queue.get()};
  Scratch arena(queue.get());
  const auto runnable = queue->make_runnable(plan);
  const auto run_on_new_data = [&] {
    for (int64_t i = 0; i < h.inputs()[0].size(); ++i) h.inputs()[0].as<float>()[i] *= -0.9F;
    const plan::QueueScope scope(queue.get(), std::nullopt);
    runnable->run(std::array<int64_t, 1>{50}, h.inputs(),
                  std::array{results[0].view(), results[1].view()}, arena, resources);
    EXPECT_TRUE(agree(results, h.interpreted(outputs), 1e-5));
  };
  for (int run = 0; run < 4; ++run) run_on_new_data();
  if (!is_stand_in()) return;
  const auto counts = [] {
    return std::array{calls_of("cuGraphLaunch"), calls_of("wait"), calls_of("cuLaunchKernel"),
                      calls_of("cuMemAlloc_v2")};
  };
  const auto [graphs, waits, launches, allocations] = counts();
  run_on_new_data();
  EXPECT_EQ(counts(), (std::array{graphs + 1, waits + 1, launches, allocations}));
}

TEST_F(GpuEngine, NeitherCopiesNorWaitsForDeviceTensors) {
  if (!is_stand_in()) GTEST_SKIP() << "only the stand-in counts calls";
  const Engine engine = load();
  const Tensor resident = engine.copy_to(Location::device, x);
  engine.run(Inputs{resident});
  const auto counts = [] {
    return std::array{calls_of("cuMemcpyAsync"), calls_of("wait"), calls_of("cuMemFree_v2")};
  };
  const auto before = counts();
  for (int run = 0; run < 3; ++run) engine.run(Inputs{resident});
  EXPECT_EQ(counts(), before);
}

}  // namespace
}  // namespace tenon::testing
