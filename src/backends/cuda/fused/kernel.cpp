#include "backends/cuda/fused/kernel.hpp"

#include <deque>
#include <numeric>

#include "backends/cuda/fused/device_program.hpp"
#include "backends/cuda/fused/stages.hpp"
#include "base/arithmetic.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

// With fewer statements and no dense layer, fusing saves no passes over memory.
constexpr size_t fewest_statements = 4;

/// Whether the samples follow one another with no gap, at an address that suits the widest loads.
bool is_contiguous(const PortLoops& loops, const TensorView& tensor, int64_t samples) {
  const int64_t size = element_count(loops.extents);
  const int64_t alignment = std::gcd(byte_count(tensor.type, {size}), int64_t{16});
  return is_row_major(loops.extents, loops.steps) && (samples == 1 || loops.sample_step == size) &&
         reinterpret_cast<std::intptr_t>(tensor.data) % alignment == 0;
}

class FusedKernel final : public plan::Kernel {
 public:
  FusedKernel(const Device& device, const plan::FusionRequest& request, PrintedStages printed)
      : samples_(request.program.samples),
        scalar_(request.scalar),
        scratch_values_(printed.scratch_values) {
    for (auto& [program, source, homes] : printed.stages) {
      stages_.emplace_back(device, request.graph, std::move(program), source, request.store);
      homes_.push_back(std::move(homes));
    }
  }

  std::string name() const override { return "fused"; }
  std::string settings() const override {
    std::vector<std::string> stages;
    for (const DeviceProgram& stage : stages_) stages.push_back(stage.description());
    return joined(stages, "; then ");
  }
  double operations(const plan::Launch& launch) const override {
    double total = 0;
    for (const DeviceProgram& stage : stages_) total += stage.operations(launch);
    return total;
  }

  void run(const plan::Launch& launch) const override {
    const int64_t samples = samples_.evaluate(launch.symbols);
    if (samples == 0) return;
    // Each tensor in the scratch memory then starts at an address that suits the widest loads.
    const int64_t bytes_a_value = byte_count(scalar_, {round_up(samples, 64)});
    std::byte* scratch =
        scratch_values_ > 0 ? launch.scratch.reserve(scratch_values_ * bytes_a_value) : nullptr;
    for (size_t i = 0; i < stages_.size(); ++i) {
      run_stage(stages_[i], launch, samples, [&](size_t port, int64_t size) {
        const auto [kind, place] = homes_[i][port];
        if (kind == Home::Kind::scratch)
          return TensorView(scratch + place * bytes_a_value, scalar_, {samples, size});
        return (kind == Home::Kind::operand ? launch.operands : launch.results)[place];
      });
    }
  }

 private:
  static void run_stage(const DeviceProgram& stage, const plan::Launch& launch, int64_t samples,
                        FunctionRef<TensorView(size_t port, int64_t size)> tensor_of) {
    const sample::Program& program = stage.program();
    const auto each_port = [&](FunctionRef<void(const PortLoops&, const TensorView&)> visit) {
      const size_t inputs = program.inputs.size();
      for (size_t i = 0; i < inputs + program.outputs.size(); ++i) {
        const sample::Port& port = i < inputs ? program.inputs[i] : program.outputs[i - inputs];
        const TensorView tensor = tensor_of(i, program.buffers[port.buffer].size());
        visit(loops_of(program, port, tensor.strides, samples), tensor);
      }
    };
    bool all_contiguous = true;
    each_port([&](const PortLoops& loops, const TensorView& tensor) {
      all_contiguous &= is_contiguous(loops, tensor, samples);
    });

    PortWords ports;
    each_port([&](const PortLoops& loops, const TensorView& tensor) {
      ports.add(tensor.data);
      if (all_contiguous) return;
      ports.add(loops.sample_step);
      for (const int64_t step : loops.steps) ports.add(step);
    });
    stage.launch(launch, samples, ports, all_contiguous);
  }

  ir::Size samples_;
  ElementType scalar_;
  int64_t scratch_values_;
  std::deque<DeviceProgram> stages_;
  std::vector<std::vector<Home>> homes_;  // For each stage.
};

}  // namespace

std::unique_ptr<plan::Kernel> fuse_samples(const Device& device, plan::FusionRequest request) {
  const sample::Program& program = request.program;
  if (sample::work_of(program).in_layers == 0 && program.statements.size() < fewest_statements)
    return nullptr;
  PrintedStages printed = print_stages(program, request.scalar, device);
  if (printed.stages.empty()) return nullptr;
  return std::make_unique<FusedKernel>(device, request, std::move(printed));
}

}  // namespace tenon::cuda
