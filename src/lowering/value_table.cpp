#include "lowering/value_table.hpp"

#include "ir/quantised.hpp"
#include "lowering/limit_checks.hpp"
#include "ops/narrow_types.hpp"

namespace tenon::lowering {

using namespace ir;

Value codes_for(const ops::Operator& row, const onnx::Initializer* stored, Builder& builder) {
  if (stored == nullptr || !row.takes(ops::Kind::codes) || !stored->tensor->codes() ||
      format_of(stored->tensor->type()) == nullptr)
    return {};
  builder.set_name(stored->name);
  return decoded(builder, *stored->tensor);
}

Value ValueTable::tensor(Key key) {
  if (const Value* known = find(key)) return *known;
  if (state_.sequences.contains(key)) throw NeedsHandle{key};
  if (const auto binding = state_.bindings.find(key); binding != state_.bindings.end()) {
    const auto copy = [&](const Continuation::Fixed& fixed) {
      return builder_.copy(*fixed.graph, fixed.id);
    };
    const auto add_input = [&](const auto& input) { return inputs_.add(input); };
    return tensors_[key] = match(binding->second, copy, add_input);
  }
  for (const Continuation::Frame& frame : state_.frames) {
    if (const onnx::Initializer* initializer = frame.scope->initializer_of(key)) {
      builder_.set_name(initializer->name);
      return tensors_[key] = ops::stored_value(builder_, initializer->tensor);
    }
  }
  return {};
}

ops::NodeInput ValueTable::input_for(const ops::Operator& row, Key key) {
  for (size_t i = 0; row.takes(ops::Kind::codes) && i < state_.frames.size(); ++i) {
    if (const Value codes = codes_for(row, state_.frames[i].scope->initializer_of(key), builder_))
      return codes;
  }
  const auto found = state_.sequences.find(key);
  if (found == state_.sequences.end() || !row.takes(ops::Kind::sequence)) return tensor(key);
  const std::vector<Key>& items = found->second;
  return ops::SequenceOperand{std::ssize(items),
                              [this, &items](int64_t position) { return tensor(items[position]); }};
}

bool ValueTable::pass(Key source, Key target) {
  if (const auto list = state_.sequences.find(source); list != state_.sequences.end()) {
    state_.sequences[target] = list->second;
    return true;
  }
  const Value value = tensor(source);
  if (value) set(target, value);
  return bool(value);
}

Values ValueTable::outputs_of(const Scope& scope) {
  Values outputs;
  for (const auto& output : scope.graph().outputs)
    outputs.push_back(tensor(scope.key_of(output.name)));
  return outputs;
}

void ValueTable::bind(const std::vector<Key>& outputs, const Values& values) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == unwanted) continue;
    if (i >= values.size() || !values[i]) fail_invalid("it has no output {}", i);
    check_rank(state_.model->limits, "its result", values[i].rank());
    set(outputs[i], values[i]);
  }
}

void ValueTable::bind(const std::vector<Key>& outputs, const ops::Sequence& sequence) {
  std::vector<Key>& items = new_sequence(outputs);
  for (const Value& item : sequence.items) items.push_back(new_item(item));
}

// The last reader of a sequence takes its list, so that a chain of edits copies nothing.
void ValueTable::bind(const std::vector<Key>& outputs, Key source, const ops::SequenceEdit& edit) {
  std::vector<Key>& items = new_sequence(outputs);
  if (state_.is_still_needed(source)) {
    items = state_.sequences.at(source);
  } else {
    items = std::move(state_.sequences.extract(source).mapped());
  }
  const auto place = items.begin() + edit.position;
  edit.item ? items.insert(place, new_item(edit.item)) : items.erase(place);
}

const Value* ValueTable::find(Key key) const {
  const auto found = tensors_.find(key);
  return found == tensors_.end() ? nullptr : &found->second;
}

std::set<Key> ValueTable::keys_still_needed() const {
  std::set<Key> keys;
  for (const auto& [key, value] : tensors_) {
    if (value && state_.is_still_needed(key)) keys.insert(key);
  }
  for (const auto& [key, binding] : state_.bindings) {
    if (state_.is_still_needed(key)) keys.insert(key);
  }
  for (const auto& [key, items] : state_.sequences) {
    if (state_.is_still_needed(key)) keys.insert(items.begin(), items.end());
  }
  return keys;
}

std::vector<Key>& ValueTable::new_sequence(const std::vector<Key>& outputs) {
  if (outputs.size() != 1 || outputs[0] == unwanted) fail_invalid("it needs one output");
  state_.check_key_count();
  return state_.sequences[outputs[0]];
}

Key ValueTable::new_item(const Value& value) {
  set(state_.key_count, value);
  return state_.key_count++;
}

}  // namespace tenon::lowering
