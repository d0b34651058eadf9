// Engine::jacobian: one run of the model with one more step of differentiation.
#include "engine/state.hpp"

namespace tenon {
namespace {

/// A batch of one may get a variant with no batch in it, but one sample needs no proof. `usual` is
/// the variant that was compiled at loading.
bool is_one_sample(const engine::Variant* usual, const std::vector<ConstTensorView>& inputs) {
  if (usual == nullptr || usual->rest || !usual->plan.slicing) return false;
  const ir::Graph& graph = usual->plan.graph;
  if (inputs.size() != graph.inputs.size()) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].rank() != graph[graph.inputs[i]].type.shape.size() ||
        inputs[i].shape[usual->plan.slicing->input_axes[i]] != 1) {
      return false;
    }
  }
  return true;
}

}  // namespace

Tensor Engine::jacobian(std::span<const ConstTensorView> inputs) const {
  if (std::ranges::count(inputs, Location::device, &ConstTensorView::location) > 0)
    fail_input("{}: a Jacobian takes its inputs on the host", state_->name);
  std::vector<ConstTensorView> arguments;
  std::shared_ptr<engine::Entry> overriding;
  engine::Entry* entry = nullptr;
  try {
    engine::Overridden overridden;
    sort_inputs(state_->entry.interface, inputs, arguments, overridden);
    if (!overridden.empty()) overriding = state_->overriding.entry_for(overridden);
    entry =
        &(overriding ? *overriding : state_->entry).for_jacobian(state_->options, state_->compiler);
  } catch (...) {
    engine::rethrow_for(state_->name);
  }
  Tensor result = engine::Caller(*state_, *entry).run_to_tensors(arguments, {})[0];
  if (result.shape().size() == 3 || !is_one_sample(state_->first.get(), arguments)) return result;
  return Tensor::copy_of({result.data(), result.type(), {1, result.shape()[0], result.shape()[1]}});
}

}  // namespace tenon
