#include "backends/cuda/fused/kernel.hpp"

#include <numeric>

#include "backends/cuda/fused/device_program.hpp"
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
  FusedKernel(const Device& device, const ir::Graph& graph, sample::Program program,
              const FusedSource& source, prepare::Store& store)
      : device_program_(device, graph, std::move(program), source, store),
        program_(device_program_.program()) {}

  std::string name() const override { return "fused"; }
  std::string settings() const override { return device_program_.description(); }
  double operations(const plan::Launch& launch) const override {
    return device_program_.operations(launch);
  }

  void run(const plan::Launch& launch) const override {
    const int64_t samples = program_.samples.evaluate(launch.symbols);
    if (samples == 0) return;
    const auto each_port = [&](FunctionRef<void(const PortLoops&, const TensorView&)> visit) {
      const size_t inputs = program_.inputs.size();
      for (size_t i = 0; i < inputs + program_.outputs.size(); ++i) {
        const sample::Port& port = i < inputs ? program_.inputs[i] : program_.outputs[i - inputs];
        const TensorView& tensor = i < inputs ? launch.operands[i] : launch.results[i - inputs];
        visit(loops_of(program_, port, tensor.strides, samples), tensor);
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
    device_program_.launch(launch, samples, ports, all_contiguous);
  }

 private:
  DeviceProgram device_program_;
  const sample::Program& program_;
};

}  // namespace

std::unique_ptr<plan::Kernel> fuse_samples(const Device& device, plan::FusionRequest request) {
  sample::Program& program = request.program;
  const std::optional<PortTypes> ports = whole_tensor_ports(program);
  if (!ports ||
      (sample::work_of(program).in_layers == 0 && program.statements.size() < fewest_statements))
    return nullptr;
  const auto source =
      print_fused(program, request.scalar,
                  device.architecture.version >= embed::first_tile_architecture, *ports);
  if (!source) return nullptr;
  return std::make_unique<FusedKernel>(device, request.graph, std::move(request.program), *source,
                                       request.store);
}

}  // namespace tenon::cuda
