#include "engine/entries.hpp"

#include "lowering/ports.hpp"
#include "system/process_watch.hpp"

namespace tenon::engine {

Entry::Entry(const std::shared_ptr<const onnx::Model>& model, const Options& options,
             Compiler& compiler)
    : interface(*model, options),
      program(std::make_unique<Program>(lowering::begin_lowering(model, options.dims), compiler)) {}

Entry& Entry::differentiated() {
  std::call_once(derivative_made_, [this] {
    Interface with_changes = interface;
    with_changes.optional_inputs.clear();
    for (const TensorInfo& input : interface.inputs) with_changes.inputs.push_back({input.name});
    derivative_ = std::make_unique<Entry>(std::move(with_changes), program->differentiated());
  });
  return *derivative_;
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
    names.push_back(model_->graph.optional_inputs[position].declared.name);
  const auto model = std::make_shared<onnx::Model>(*model_);
  lowering::override_initializers(*model, names);
  auto entry = std::make_shared<Entry>(model, options_, compiler_);
  if (entries_.size() == most_variants) entries_.pop_back();
  return entries_.emplace_front(overridden, std::move(entry)).second;
}

}  // namespace tenon::engine
