// Engine::jacobian: one run of the differentiated model for each input element of a sample.
#include "engine/state.hpp"
#include "tensor/scalar.hpp"
#include "tensor/strided.hpp"

namespace tenon {
namespace {

constexpr int no_axis = -1;

/// Tensors of a call, as parts of one packed vector for each sample.
class Packing {
 public:
  /// `axes` are the tensors' batch axes, or empty if the call is one sample.
  template <class View>
  Packing(const std::vector<View>& tensors, const std::vector<int>& axes) {
    for (const View& item : tensors) {
      const ConstTensorView& tensor = item;
      const int axis = axes.empty() ? no_axis : axes[parts_.size()];
      const Dims sample = axis == no_axis ? tensor.shape : with_axis(tensor.shape, axis, 1);
      parts_.push_back({tensor.shape, row_major_strides(sample), axis, size_});
      size_ += element_count(sample);
    }
  }

  int64_t size() const { return size_; }

  /// Views of vectors that start at `first`, and whose elements are `step` apart.
  std::vector<TensorView> views(const TensorView& first, int64_t step, int64_t sample_step) const {
    std::vector<TensorView> all;
    for (auto [shape, strides, axis, offset] : parts_) {
      for (int64_t& stride : strides) stride *= step;
      if (axis != no_axis) strides[axis] = sample_step;
      all.emplace_back(advanced(first, offset * step).data, first.type, shape, strides);
    }
    return all;
  }

 private:
  struct Part {
    Dims shape;
    Dims strides;
    int axis;
    int64_t offset;
  };

  std::vector<Part> parts_;
  int64_t size_ = 0;
};

/// Whether each tensor has the rank that it has in `graph`, and one sample along its axis.
template <class Tensors>
bool are_one_sample(const Tensors& tensors, const ir::Graph& graph,
                    const std::vector<ir::NodeId>& ids, const std::vector<int>& axes) {
  if (tensors.size() != ids.size()) return false;
  for (size_t i = 0; i < ids.size(); ++i) {
    const ConstTensorView tensor = tensors[i];
    if (tensor.rank() != graph[ids[i]].type.shape.size() || tensor.shape[axes[i]] != 1)
      return false;
  }
  return true;
}

/// The call's batch axes, if its samples are independent. `served` is the variant that ran the
/// call, and `usual` is the variant that was compiled at loading.
std::optional<plan::Slicing> samples_of(const engine::Variant* served, const engine::Variant* usual,
                                        const std::vector<ConstTensorView>& inputs,
                                        const std::vector<Tensor>& outputs) {
  if (served != nullptr && served->plan.slicing) return served->plan.slicing;
  // A batch of one may get a variant with no batch in it, but one sample needs no proof.
  if (usual == nullptr || usual->rest || !usual->plan.slicing) return std::nullopt;
  const auto& [symbol, input_axes, output_axes] = *usual->plan.slicing;
  const ir::Graph& graph = usual->plan.graph;
  const bool is_one = are_one_sample(inputs, graph, graph.inputs, input_axes) &&
                      are_one_sample(outputs, graph, graph.outputs, output_axes);
  return is_one ? usual->plan.slicing : std::nullopt;
}

}  // namespace

Tensor Engine::jacobian(std::span<const ConstTensorView> inputs) const {
  if (std::ranges::count(inputs, Location::device, &ConstTensorView::location) > 0)
    fail_input("{}: a Jacobian takes its inputs on the host", state_->name);
  std::vector<ConstTensorView> arguments;
  std::shared_ptr<engine::Entry> overriding;
  try {
    engine::Overridden overridden;
    sort_inputs(state_->entry.interface, inputs, arguments, overridden);
    if (!overridden.empty()) overriding = state_->overriding.entry_for(overridden);
  } catch (...) {
    engine::rethrow_for(state_->name);
  }
  engine::Entry& entry = overriding ? *overriding : state_->entry;
  engine::Caller forward(*state_, entry);
  const std::vector<Tensor> outputs = forward.run_to_tensors(arguments, {});
  const bool is_double =
      std::ranges::count(inputs, ElementType::float64, &ConstTensorView::type) > 0 ||
      std::ranges::count(outputs, ElementType::float64, &Tensor::type) > 0;
  const ElementType type = is_double ? ElementType::float64 : ElementType::float32;

  const auto samples = samples_of(forward.only_variant(), state_->first.get(), arguments, outputs);
  const plan::Slicing slicing = samples.value_or(plan::Slicing());
  const Packing columns(arguments, slicing.input_axes);
  const Packing rows(outputs, slicing.output_axes);
  Tensor result(
      type, samples ? Dims{arguments[0].shape[slicing.input_axes[0]], rows.size(), columns.size()}
                    : Dims{rows.size(), columns.size()});
  if (result.size() == 0) return result;

  engine::Caller caller(*state_, entry.differentiated());
  const Tensor direction =
      tensor_of_reals(type, {columns.size()}, std::vector(columns.size(), 0.0));
  for (const TensorView& change : columns.views(direction.view(), 1, 0))
    arguments.emplace_back(change);
  for (int64_t column = 0; column < columns.size(); ++column) {
    store(direction.view(), column, Scalar::from_real(1));
    caller.run_into(
        arguments,
        rows.views(advanced(result.view(), column), columns.size(), rows.size() * columns.size()),
        {});
    store(direction.view(), column, Scalar::from_real(0));
  }
  return result;
}

}  // namespace tenon
