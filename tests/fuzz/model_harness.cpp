// The harness of ONNX models: the reader, the operators, the passes, the planner and the kernels.
#include "harnesses.hpp"
#include "system/memory.hpp"
#include "tenon/tenon.hpp"
#include "tensor/scalar.hpp"

namespace tenon::fuzz {
namespace {

constexpr std::size_t largest_tensor_bytes = 1 << 16;

/// Nothing if an input is too large to be worth running.
std::optional<std::vector<Tensor>> make_inputs(const Engine& engine, std::int64_t free_size) {
  std::vector<Tensor> inputs;
  for (const TensorInfo& info : engine.inputs()) {
    Dims shape;
    for (const Dimension& axis : info.shape.value_or(std::vector<Dimension>(2)))
      shape.push_back(axis.size.value_or(free_size));
    const ElementType type = is_supported(info.type) ? info.type : ElementType::float32;
    if (byte_count(type, shape) > largest_tensor_bytes) return std::nullopt;
    const Tensor& input = inputs.emplace_back(type, shape);
    for (std::int64_t i = 0; i < input.size(); ++i)
      store(input.view(), i, to_scalar(static_cast<double>((i + 1) % 3), type));
  }
  return inputs;
}

void run_once(const Engine& engine, std::string_view bytes) {
  // The length picks the size of the free axes, which may be zero.
  if (const auto inputs = make_inputs(engine, std::ssize(bytes) % 4))
    engine.run(std::vector<ConstTensorView>(inputs->begin(), inputs->end()));
}

}  // namespace

bool try_onnx(std::string_view bytes) {
  Options options{
      .timeout = 0.25,
      .background = false,
      .limits = {.function_nodes = 1000, .constant_bytes = largest_tensor_bytes, .loop_trips = 40}};
  bool has_run = false;
  try {
    const Engine engine = Engine::from_bytes(std::as_bytes(std::span(bytes)), options);
    run_once(engine, bytes);
    has_run = true;
    constexpr std::array steps{"gradient:", "tangent:", "jacobian:"};
    if (!engine.inputs().empty()) {
      options.derive = {steps[bytes.size() % steps.size()] + engine.inputs()[0].name};
      run_once(Engine::from_bytes(std::as_bytes(std::span(bytes)), options), bytes);
    }
  } catch (const Error&) {
    return has_run;
  }
  return true;
}

}  // namespace tenon::fuzz
