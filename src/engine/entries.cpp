#include "engine/entries.hpp"

#include "lowering/ports.hpp"
#include "system/process_watch.hpp"

namespace tenon::engine {

Entry::Entry(std::shared_ptr<const onnx::Model> source,
             std::shared_ptr<const derive::Request> request, const Options& options,
             Compiler& compiler)
    : model(std::move(source)),
      derivative(std::move(request)),
      interface(*model, derivative ? derivative->outputs : model->graph.outputs, options) {
  lowering::Continuation start = lowering::begin_lowering(model, options.dims);
  if (derivative) derive::prepare(start, *derivative);
  program = std::make_unique<Program>(std::move(start), compiler, derive::Stages(derivative));
}

Entry& Entry::for_jacobian(const Options& options, Compiler& compiler) {
  std::call_once(jacobian_made_, [&] {
    auto request = std::make_shared<derive::Request>(derivative ? *derivative : derive::Request());
    derive::Step step{derive::Step::Kind::packed_jacobian};
    for (const TensorInfo& input : interface.inputs) step.names.push_back(input.name);
    for (const TensorInfo& output : interface.outputs) step.outputs.push_back(output.name);
    request->steps.push_back(std::move(step));
    request->outputs = {{}};
    jacobian_ = std::make_unique<Entry>(model, request, options, compiler);
  });
  return *jacobian_;
}

void sort_inputs(const Interface& interface, std::span<const ConstTensorView> inputs,
                 std::vector<ConstTensorView>& given, Overridden& overridden) {
  interface.check_input_count(inputs.size());
  const size_t required = interface.inputs.size();
  given.clear();
  overridden.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i >= required && inputs[i].type == ElementType::undefined) continue;
    if (i >= required) overridden.push_back(i - required);
    given.push_back(inputs[i]);
  }
}

std::shared_ptr<Entry> OverridingEntries::entry_for(const Overridden& overridden) {
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (key == overridden) return entry;
  }
  std::vector<std::string> names;
  for (const size_t position : overridden)
    names.push_back(plain_.model->graph.optional_inputs[position].declared.name);
  const auto model = std::make_shared<onnx::Model>(*plain_.model);
  lowering::override_initializers(*model, names);
  auto entry = std::make_shared<Entry>(model, plain_.derivative, options_, compiler_);
  if (entries_.size() == most_variants) entries_.pop_back();
  return entries_.emplace_front(overridden, std::move(entry)).second;
}

}  // namespace tenon::engine
