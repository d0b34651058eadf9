#include "lowering/stage_inputs.hpp"

#include <algorithm>

#include "ir/size_folding.hpp"

namespace tenon::lowering {

using namespace ir;

StageInputs::StageInputs(Builder& builder, const Call* call, FixedSizes fixed_sizes)
    : builder_(builder),
      call_(call),
      fixed_sizes_(std::move(fixed_sizes)),
      first_guard_(builder.facts().guards().size()) {}

Size StageInputs::add_symbol(const std::string& name, std::optional<int64_t> value,
                             Signature::Source source) {
  Size symbol = builder_.facts().add_symbol(name, value);
  source.symbol = symbol.as_symbol().value_or(0);
  signature_.sources.push_back(source);
  return symbol;
}

Size StageInputs::dimension(const Continuation::Fresh& input, int axis,
                            const onnx::Dimension& declared) {
  if (declared.size) return *declared.size;
  if (const auto pin = fixed_sizes_.find({input.slot, axis}); pin != fixed_sizes_.end())
    return pin->second;
  std::optional<int64_t> value;
  if (call_ != nullptr) value = call_->slots[input.slot].shape[axis];

  // Dimensions of one name, and the first axes of different inputs, usually agree. They share a
  // symbol when they do; a call where they differ fails the signature, and gets its own plan.
  for (const Shared& other : dimensions_) {
    const bool is_alike = (!declared.name.empty() && declared.name == other.name) ||
                          (axis == 0 && other.is_first_axis);
    if (is_alike && value == other.value) {
      builder_.facts().note_choice();
      return other.symbol;
    }
  }
  const std::string name = dimension_name(declared.name, input.declared.name, axis);
  dimensions_.push_back(
      {declared.name, axis == 0, value, add_symbol(name, value, {input.slot, axis, false})});
  return dimensions_.back().symbol;
}

Value StageInputs::add(const Continuation::Fresh& input) {
  const onnx::ValueInfo& declared = input.declared;
  if (call_ == nullptr && (!declared.shape || declared.type == ElementType::undefined)) {
    throw MissingFact(formatted("it needs the shape of the input {}", in_quotes(declared.name)));
  }
  TensorType type{call_ != nullptr ? call_->slots[input.slot].type : declared.type, {}};
  const size_t rank = call_ != nullptr ? call_->slots[input.slot].rank() : declared.shape->size();
  for (int axis = 0; axis < static_cast<int>(rank); ++axis) {
    type.shape.push_back(
        dimension(input, axis, declared.shape ? (*declared.shape)[axis] : onnx::Dimension{}));
  }
  signature_.tensors.push_back({input.slot, type});
  builder_.set_name(declared.name);
  return add(Continuation::Computed{input.slot, type});
}

Value StageInputs::add(const Continuation::Computed& input) {
  Value& value = values_[input.slot];
  if (!value) {
    slots_.push_back(input.slot);
    value = builder_.input(input.type);
  }
  return value;
}

std::pair<Slot, TensorView> StageInputs::look_up(const Value& value) const {
  const auto* input = value.node().as<Input>();
  if (input == nullptr || input->position < 0) throw NeedsData{};
  if (call_ == nullptr) {
    throw MissingFact(
        formatted("it needs the value of the input {}", in_quotes(value.node().name)));
  }
  for (const Size& size : value.shape()) builder_.facts().specialise(size);
  builder_.facts().note_choice();
  const Slot slot = slots_[input->position];
  return {slot, call_->slots.readable(slot)};
}

Tensor StageInputs::contents(const Value& value) {
  if (value.node().origin != Origin::data) return evaluate_now(value);
  const auto [slot, tensor] = look_up(value);
  for (int64_t position = 0; position < tensor.size(); ++position) {
    signature_.elements.push_back({slot, position, element_at(tensor, position)});
  }
  return Tensor::copy_of(tensor);
}

std::vector<Size> StageInputs::invented_sizes(const Value& value) {
  Facts& facts = builder_.facts();
  const int64_t count = facts.specialise(product(value.shape()));
  if (count > most_sizes) throw NeedsData{};
  facts.note_choice();
  std::vector<Size> sizes;
  while (std::ssize(sizes) < count)
    sizes.push_back(facts.add_symbol(value.node().name, std::nullopt));
  return sizes;
}

std::vector<Size> StageInputs::sizes(const Value& value) {
  if (const auto known = as_sizes(value)) return *known;
  if (value.node().origin != Origin::data) {
    const std::vector<int64_t> numbers = to_integers(evaluate_now(value));
    return {numbers.begin(), numbers.end()};
  }
  if (invents_sizes_) return invented_sizes(value);
  const auto [slot, tensor] = look_up(value);
  std::vector<Size>& sizes = element_sizes_[slot];
  for (int64_t position = std::ssize(sizes); position < tensor.size(); ++position) {
    const Scalar element = element_at(tensor, position);
    if (is_plain_size(element.integer()) && position < most_sizes) {
      sizes.push_back(add_symbol(value.node().name, element.integer(), {slot, position, true}));
    } else {
      signature_.elements.push_back({slot, position, element});
      sizes.emplace_back(element.integer());
    }
  }
  return sizes;
}

Signature StageInputs::signature() const {
  Signature signature = signature_;
  signature.symbol_count = builder_.facts().symbol_count();
  const std::vector<Condition>& guards = builder_.facts().guards();
  signature.guards.assign(guards.begin() + static_cast<int64_t>(first_guard_), guards.end());
  return signature;
}

StageInputs::FixedSizes StageInputs::implied_fixed_sizes(size_t first_guard) const {
  FixedSizes fixed_sizes;
  const std::span<const Condition> guards = builder_.facts().guards();
  for (const auto& [value, test] : guards.subspan(std::max(first_guard, first_guard_))) {
    const auto summands = value.summands();
    if (test != Condition::Test::zero || summands.size() != 1) continue;
    const auto& [coefficient, factor] = summands[0];
    const auto source = std::ranges::find(signature_.sources, factor.as_symbol().value_or(-1),
                                          &Signature::Source::symbol);
    if (source == signature_.sources.end() || source->is_element) continue;
    if (value.constant_term() % coefficient != 0) continue;
    // The symbol may stand for the same size in several inputs.
    for (const auto& [slot, type] : signature_.tensors) {
      for (int64_t axis = 0; axis < std::ssize(type.shape); ++axis) {
        if (type.shape[axis] == factor)
          fixed_sizes[{slot, axis}] = -value.constant_term() / coefficient;
      }
    }
  }
  return fixed_sizes;
}

Size condition_of(const ops::Branch& branch, StageInputs& inputs) {
  const ElementType type = branch.condition.type();
  if (is_float(type)) fail_invalid("input 0 holds {}, not integers", type);
  const std::vector<Size> values = inputs.sizes(branch.condition);
  if (values.size() != 1) fail_invalid("input 0 has {} values, not one", values.size());
  return values[0];
}

}  // namespace tenon::lowering
