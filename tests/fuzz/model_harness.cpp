// The harness of ONNX models: the reader, the operators, the passes, the planner and the kernels.
#include "harnesses.hpp"
#include "system/memory.hpp"
#include "tenon/tenon.hpp"
#include "tensor/heap.hpp"
#include "tensor/scalar.hpp"

namespace tenon::fuzz {
namespace {

constexpr std::size_t largest_tensor_bytes = 1 << 16;

/// Empty if it is too large to be worth running.
std::optional<Tensor> make_tensor(ElementType wanted, const Dims& shape) {
  const bool is_known = is_supported(carrier_of(wanted));
  const ElementType type = is_known ? wanted : ElementType::float32;
  if (byte_count(carrier_of(type), shape) > largest_tensor_bytes) return std::nullopt;
  const Tensor tensor(type == ElementType::text ? carrier_of(type) : type, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    store(as_carried(tensor.view()), i,
          to_scalar(static_cast<double>((i + 1) % 3), carrier_of(type)));
  if (type != ElementType::text) return tensor;
  return Tensor::of_strings(tensor, std::make_shared<std::vector<std::string>>(
                                        std::vector<std::string>{"", "12", "a b, \u00e9"}));
}

void run_once(const Engine& engine, std::string_view bytes) {
  // The length picks the size of the free axes, which may be zero.
  const std::int64_t free_size = std::ssize(bytes) % 4;
  std::vector<AnyValue> inputs;
  for (const TensorInfo& info : engine.inputs()) {
    Dims shape;
    for (const Dimension& axis : info.shape.value_or(std::vector<Dimension>(2)))
      shape.push_back(axis.size.value_or(free_size));
    if (info.container == Container::map) shape = {free_size};
    const std::optional<Tensor> tensor = make_tensor(info.type, shape);
    if (!tensor) return;
    if (info.container == Container::tensor) inputs.emplace_back(*tensor);
    if (info.container == Container::sequence) inputs.emplace_back(std::vector(free_size, *tensor));
    if (info.container == Container::map)
      inputs.emplace_back(TensorMap{make_tensor(info.key_type, shape).value_or(Tensor()), *tensor});
  }
  engine.run_values(inputs);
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
