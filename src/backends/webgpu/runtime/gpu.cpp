#include "backends/webgpu/runtime/gpu.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace tenon::webgpu {
namespace {

class NullGpu final : public Gpu {
 public:
  explicit NullGpu(const Limits& limits) : limits_(limits) {}

  std::string name() const override { return "no device"; }
  Limits limits() const override { return limits_; }
  int add_buffer(int /*words*/) override { return 0; }
  void remove_buffer(int /*buffer*/) noexcept override {}
  void write(Spot /*target*/, std::span<const Word> /*words*/) override {}
  int add_shader(const std::string& /*source*/, int /*argument_words*/,
                 std::span<const int> /*is_written*/) override {
    return 0;
  }
  void dispatch(int /*shader*/, int /*workgroups*/, Spot /*arguments*/,
                std::span<const int> /*buffers*/) override {}
  void copy(Spot /*source*/, Spot /*target*/, int /*words*/) override {}
  void read_back(Spot /*source*/, int /*words*/) override {}
  void submit(int /*subject*/) override { has_answer_ = true; }
  bool open_answer(int /*subject*/) override { return std::exchange(has_answer_, false); }
  void take_answer(std::span<Word> words) override { std::ranges::fill(words, 0); }

 private:
  Limits limits_;
  bool has_answer_ = false;
};

}  // namespace

std::unique_ptr<Gpu> null_gpu(const Limits& limits) { return std::make_unique<NullGpu>(limits); }

#ifndef __EMSCRIPTEN__
std::unique_ptr<Gpu> connect() {
  fail_system("WebGPU is a browser's device: use it through the JavaScript package");
}
#endif

}  // namespace tenon::webgpu
