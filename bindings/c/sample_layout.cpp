#include "sample_layout.hpp"

#include <cstring>

#include "base/text.hpp"
#include "boundary.hpp"
#include "tensor/strided.hpp"

namespace tenon::c {
namespace {

/// Nothing if the rank is unknown, or several sizes are free.
std::optional<SamplePort> port_of(const char* role, const TensorInfo& info) {
  if (!info.shape || info.type == ElementType::undefined) return std::nullopt;
  SamplePort port{formatted("{} {}", role, in_quotes(info.name)), numeric_type(info.type)};
  for (const Dimension& axis : *info.shape) {
    if (!axis.size && port.batch_axis) return std::nullopt;
    if (!axis.size) port.batch_axis = port.shape.size();
    if (axis.size.value_or(1) != 1) port.feature_axes.push_back(std::ssize(port.shape));
    port.shape.push_back(axis.size.value_or(1));
  }
  return port;
}

std::vector<Tensor> run_on_zeros(const Engine& engine, const SampleLayout& layout, int64_t batch) {
  std::vector<Tensor> inputs;
  for (const SamplePort& port : std::span(layout.ports).first(layout.input_count)) {
    const Tensor& zeros = inputs.emplace_back(
        port.type, port.batch_axis ? with_axis(port.shape, *port.batch_axis, batch) : port.shape);
    if (zeros.size() > 0) std::memset(zeros.data(), 0, zeros.byte_size());
  }
  return engine.run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()));
}

/// The outputs as two trial runs show them, for a model that declares too little.
std::vector<TensorInfo> observe_outputs(const Engine& engine, const SampleLayout& layout) {
  const std::vector<Tensor> two = run_on_zeros(engine, layout, 2);
  const std::vector<Tensor> three = run_on_zeros(engine, layout, 3);
  std::vector<TensorInfo> outputs = engine.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Dims& shape = two[i].shape();
    outputs[i].type = two[i].type();
    std::vector<Dimension>& sizes = outputs[i].shape.emplace();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_batch = shape[axis] == 2 && three[i].shape() == with_axis(shape, axis, 3);
      sizes.push_back(is_batch ? Dimension() : Dimension{shape[axis]});
    }
  }
  return outputs;
}

/// Whether the Engine has proven the samples independent, along the axes that the layout has.
bool is_independent(const PlanSummary& plan, const SampleLayout& layout) {
  if (!plan.samples) return false;
  std::vector<size_t> axes = plan.samples->inputs;
  axes.insert(axes.end(), plan.samples->outputs.begin(), plan.samples->outputs.end());
  return std::ranges::equal(layout.ports, axes, {}, &SamplePort::batch_axis);
}

[[noreturn]] void refuse(const SampleLayout& layout, const char* role, const TensorInfo& info) {
  fail_unsupported(
      "{}: {} {} is {}, which is not a batch of samples of one size; fix the other dimensions, or "
      "pass whole tensors",
      layout.model_name, role, in_quotes(info.name), info);
}

}  // namespace

SampleLayout find_sample_layout(const Engine& engine, const std::string& model_name) {
  SampleLayout layout{.model_name = model_name, .input_count = engine.inputs().size()};
  for (const TensorInfo& input : engine.inputs()) {
    const std::optional<SamplePort> port = port_of("input", input);
    if (!port) refuse(layout, "input", input);
    layout.takes_batch |= port->batch_axis.has_value();
    layout.ports.push_back(*port);
  }
  for (SamplePort& port : layout.ports) port.is_shared = layout.takes_batch && !port.batch_axis;

  const auto is_usable = [&](const TensorInfo& output) {
    const std::optional<SamplePort> port = port_of("output", output);
    return port && port->batch_axis.has_value() == layout.takes_batch;
  };
  const bool is_declared = std::ranges::all_of(engine.outputs(), is_usable);
  for (const TensorInfo& output :
       is_declared ? engine.outputs() : observe_outputs(engine, layout)) {
    if (!is_usable(output)) refuse(layout, "output", output);
    layout.ports.push_back(*port_of("output", output));
  }
  layout.may_split = !layout.takes_batch || is_independent(engine.plan(), layout);
  return layout;
}

}  // namespace tenon::c
